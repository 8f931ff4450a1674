"""The cost that a run could have done without, by cause. It accuses nobody."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from checkrein.collector.evaluation.spending import cost_of, cost_of_call, tokens_of
from checkrein.collector.obligations.common.prompt_cache import reuses, usage_of
from checkrein.collector.runs import Request, Run
from checkrein.semconv.results import WASTE_CAUSES, Waste


def waste_of(runs: Iterable[Run]) -> list[Waste] | None:
    """The runs' avoidable cost. None if their usage does not show how the cache was used."""
    parts: list[Waste] = []
    for run in runs:
        if (own := _own_waste(run)) is None:
            return None
        parts += own
    by_cause = ([one for one in parts if one.cause == cause] for cause in WASTE_CAUSES)
    return [_sum(alike) for alike in by_cause if alike] if parts else []


def avoidable_usd(waste: list[Waste] | None, cost: float | None) -> float | None:
    """The avoidable cost. Like the cost, it leaves out failed requests that reported no usage."""
    if waste is None or cost is None:
        return None
    return sum((one.cost_usd or 0 for one in waste), 0.0)


def _own_waste(run: Run) -> list[Waste] | None:
    # Each token has one cause, so a failed run's is what the others leave.
    retried = [request for request in run.requests[:-1] if request.failed]
    found = list(_retries(retried))
    known = any(request.event.usage for request in run.requests) or not (
        run.requests or (run.event.usage and not run.children)
    )
    for reuse in reuses(run):
        if reuse.lost is None:
            known = False
        elif reuse.lost and reuse.request not in retried and (cause := reuse.cause()):
            extra = _over_a_read(reuse.request, reuse.lost)
            found.append(Waste(cause=cause, requests=1, tokens=reuse.lost, cost_usd=extra))
    if run.status == "failed" and (tokens := tokens_of([run]).total):
        return [*found, _rest(run, tokens, found, len(run.requests) - len(retried))]
    return found if known else None


def _retries(failed: list[Request]) -> Iterator[Waste]:
    for request in failed:
        usage, cost = usage_of(request), cost_of_call(request.event, request.run)
        tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)  # some write 0 for unknown
        yield Waste(cause="retries", requests=1, tokens=tokens or None, cost_usd=cost)


def _rest(run: Run, tokens: int, counted: list[Waste], requests: int) -> Waste:
    cost, spent = cost_of([run]), sum(one.cost_usd or 0 for one in counted)
    return Waste(
        cause="failed_run",
        requests=requests,
        tokens=tokens - sum(one.tokens or 0 for one in counted),
        cost_usd=cost and max(0.0, cost - spent),
    )


def _over_a_read(request: Request, lost: int) -> float | None:
    """What it cost, less what it would have cost had it read those tokens from the cache."""
    usage = usage_of(request)
    counts = {
        "cache_read_tokens": (usage.cache_read_tokens or 0) + lost,
        "cache_write_tokens": max(0, (usage.cache_write_tokens or 0) - lost),
        "cache_write_1h_tokens": max(0, (usage.cache_write_1h_tokens or 0) - lost),
    }
    hit = request.event.model_copy(update={"usage": usage.model_copy(update=counts)})
    paid, least = (cost_of_call(call, request.run) for call in (request.event, hit))
    return None if paid is None or least is None else max(0.0, paid - least)


def _sum(parts: list[Waste]) -> Waste:
    tokens = [one.tokens for one in parts if one.tokens is not None]
    costs = [one.cost_usd for one in parts if one.tokens]
    return Waste(
        cause=parts[0].cause,
        requests=sum(one.requests for one in parts),
        tokens=sum(tokens) if tokens else None,
        cost_usd=sum(filter(None, costs), 0.0) if tokens and None not in costs else None,
    )
