"""The tokens that runs used, and what they cost."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import attrgetter

from checkrein.collector import prices
from checkrein.collector.runs import Run
from checkrein.semconv.events import ModelCall, Usage
from checkrein.semconv.results import Tokens

_COUNTS = tuple(Tokens.model_fields)
_counts_of = attrgetter(*_COUNTS)


def tokens_of(runs: Iterable[Run]) -> Tokens:
    usages = [usage for run in runs for usage in _own_usage(run)]
    sums: dict[str, int] = {}
    for name, counts in zip(_COUNTS, zip(*map(_counts_of, usages), strict=True), strict=False):
        if counts.count(None) < len(counts):
            sums[name] = sum(filter(None, counts))
    return Tokens(**sums)


def cost_of(runs: Iterable[Run]) -> float | None:
    """Their cost, or None if some tokens have no price, since a part would pass for the whole."""
    costs = [cost for run in runs for cost in _own_costs(run)]
    return sum(filter(None, costs), 0.0) if costs and None not in costs else None


def cost_of_call(call: ModelCall, run: Run) -> float | None:
    """The name that was asked for may be an alias, or a deployment's."""
    if call.usage is None:
        return None
    named = call.model or call.response_model
    for model in (call.model, call.response_model) if named else (run.event.model,):
        cost = prices.cost(model, call.provider, call.time_ns, call.usage, call.service_tier)
        if cost is not None:
            return cost
    return None


def _own_usage(run: Run) -> list[Usage]:
    # An agent's span may repeat the usage of all that is under it, so it counts only alone.
    by_call = [usage for request in run.requests if (usage := request.event.usage)]
    return [run.event.usage] if run.event.usage and not (by_call or run.children) else by_call


def _own_costs(run: Run) -> Iterator[float | None]:
    metered = [(one.event, usage) for one in run.requests if (usage := one.event.usage)]
    for call, usage in metered:
        if usage.input_tokens or usage.output_tokens:
            yield cost_of_call(call, run)
    for usage in () if metered else _own_usage(run):
        call = run.requests[0].event if run.requests else ModelCall(id="", time_ns=0)
        model = run.event.model or call.model or call.response_model
        yield prices.cost_of_sum(model, call.provider, run.event.time_ns, usage)
