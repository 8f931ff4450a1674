"""Metrics of live runs: how they ended, their verdicts, their tokens and their durations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from checkrein.collector.evaluation.lifecycle import Update
from checkrein.collector.metrics.meters import OTHER, Limit, Meters, label
from checkrein.collector.metrics.series import Counter, Histogram, Labels
from checkrein.collector.metrics.tokens import TokenUsage
from checkrein.semconv import attributes
from checkrein.semconv.events import Event, Harness, ModelCall, ToolCall
from checkrein.semconv.model import given
from checkrein.semconv.results import RunReport, Tokens

HARNESSES = 20
SETUPS = 200  # combinations of harness, version and model
GROUPS = 100  # combinations of the values of chosen attributes
LABELLED_SETUPS = 1000  # combinations of both
OBLIGATIONS = 500  # a machine that judges for itself may have its own
CALLS = 400  # combinations of a call's labels, in each histogram of calls
_CALL_BUCKETS = [0.01 * 2**power for power in range(17)]  # the conventions' 14, and three more
_RUN_BUCKETS = [0.1 * 2**power for power in range(17)]
_MODEL_LABELS = ("gen_ai.provider.name", "gen_ai.request.model", "version")
_TOKEN_LABELS = (*_MODEL_LABELS, "gen_ai.response.model")
_TOOL_LABELS = ("gen_ai.tool.name", "version")
_NO_HARNESS = Harness(name="")


class AgentMetrics:
    def __init__(self, meters: Meters, chosen: Sequence[str] = ()) -> None:
        # `chosen` are the resource attributes that label the metrics of runs.

        def count(name: str, unit: str, description: str) -> Counter:
            meters.instruments.append(counter := Counter(name, unit, description))
            return counter

        def duration(name: str, description: str, buckets: list[float]) -> Histogram:
            meters.instruments.append(histogram := Histogram(name, "s", description, buckets))
            return histogram

        self._runs = count("checkrein.runs", "{run}", "Runs that have ended.")
        self._valid = count("checkrein.valid_completions", "{run}", "Runs with a whole answer.")
        self._attributions = count("checkrein.attributions", "{run}", "Runs by who is to blame.")
        self._verdicts = count("checkrein.verdicts", "{verdict}", "Final verdicts.")
        self._withdrawn = count("checkrein.withdrawn", "{verdict}", "Findings later overturned.")
        self._tokens = {
            name: count(f"checkrein.{name}", "{token}", f"The runs' own {name.replace('_', ' ')}.")
            for name in Tokens.model_fields
        }
        self._dollars = count("checkrein.cost_usd", "{USD}", "What the tokens cost at list prices.")
        self._unpriced = count("checkrein.unpriced_runs", "{run}", "Runs left out of the cost.")
        self._avoidable = count("checkrein.avoidable_cost_usd", "{USD}", "That cost, if avoidable.")
        self._wasted = count("checkrein.avoidable_tokens", "{token}", "The tokens behind it.")
        self._run_time = duration("gen_ai.invoke_agent.duration", "Of runs.", _RUN_BUCKETS)
        self._model_time = duration(
            "gen_ai.client.inference.duration", "Of model calls.", _CALL_BUCKETS
        )
        self._tool_time = duration("gen_ai.execute_tool.duration", "Of tool calls.", _CALL_BUCKETS)
        self._chosen, self._groups = chosen, Limit(GROUPS)
        self._harnesses, self._obligations = Limit(HARNESSES), Limit(OBLIGATIONS)
        self._setups = Limit(LABELLED_SETUPS if chosen else SETUPS)
        self._token_usage = TokenUsage()
        meters.instruments += [self._token_usage.histogram, *self._token_usage.counters.values()]
        of_calls = self._model_time, self._tool_time, self._token_usage.histogram
        self._calls = {histogram: Limit(CALLS) for histogram in of_calls}

    def on_update(self, update: Update) -> None:
        report = update.report
        if report.origin != "live" or not (update.final or update.withdrawn or update.settled):
            return
        setup = self._setup(report)
        for verdict in update.final:
            labels = (
                ("obligation", self._obligation(verdict.obligation)),
                ("layer", verdict.layer),
                ("result", "suppressed" if verdict.suppressed else verdict.result),
                ("heuristic", "true" if verdict.heuristic else "false"),
                ("severity", verdict.severity or "none"),
            )
            self._verdicts.add(1, setup + labels)
        for verdict in (one for one in update.withdrawn if not one.suppressed):
            self._withdrawn.add(1, (*setup, ("obligation", self._obligation(verdict.obligation))))
        if update.settled:
            self._count_run(report, setup)
            self._count_usage(report, setup)

    def on_ended(self, events: Iterable[Event]) -> None:
        alike: dict[tuple[str | None, ...], list[float]] = defaultdict(list)
        metered: dict[tuple[str | None, ...], list[ModelCall]] = defaultdict(list)
        for event in events:
            about: tuple[str | None, ...]
            harness = event.harness or _NO_HARNESS
            if type(event) is ModelCall:
                about = event.error_type, event.provider, event.model or event.response_model
                if event.usage:
                    key = harness.name, *about[1:], harness.version, event.response_model
                    metered[key].append(event)
            elif type(event) is ToolCall and event.observed:
                about = event.observed.error_type, event.name
            else:
                continue
            if event.end_ns and event.end_ns > event.time_ns:  # or only one time is known
                seconds = (event.end_ns - event.time_ns) / 1e9
                alike[event.kind, harness.name, harness.version, *about].append(seconds)
        for about, durations in alike.items():
            self._time_calls(durations, *about)
        for (name, *subject), calls in metered.items():
            sent = {k: label(v) for k, v in zip(_TOKEN_LABELS, subject, strict=True)}
            labels = self._bounded(self._token_usage.histogram, name, sent)
            self._token_usage.record(calls, (*labels, (attributes.OPERATION, "chat")))

    def _count_run(self, report: RunReport, setup: Labels) -> None:
        labels = (*setup, ("kind", "child" if report.parent_id else "root"))
        cause = report.failure.cause if report.failure else "none"
        self._runs.add(1, (*labels, ("status", report.status), ("failure", cause)))
        if report.status == "cancelled":  # left out of every rate
            return
        self._valid.add(int(report.valid_completion), labels)
        self._attributions.add(1, (*labels, ("attribution", report.attribution)))
        if report.ended_ns and report.ended_ns > report.started_ns:
            self._run_time.record([(report.ended_ns - report.started_ns) / 1e9], labels)

    def _count_usage(self, report: RunReport, setup: Labels) -> None:
        for name, tokens in given(report.usage).items():
            if tokens:
                self._tokens[name].add(tokens, setup)
        if report.cost_usd is not None:
            self._dollars.add(report.cost_usd, setup)
        elif report.model_calls or report.usage.total:
            self._unpriced.add(1, setup)
        for waste in report.waste or ():
            labels = (*setup, ("cause", waste.cause))
            if waste.tokens:
                self._wasted.add(waste.tokens, labels)
            if waste.cost_usd and report.cost_usd is not None:
                self._avoidable.add(waste.cost_usd, labels)

    def _time_calls(self, durations: list[float], *key: str | None) -> None:
        kind, name, version, error_type, *subject = key
        histogram = self._model_time if kind == "model_call" else self._tool_time
        names = _MODEL_LABELS if kind == "model_call" else _TOOL_LABELS
        labels = dict(zip(names, map(label, [*subject, version]), strict=True))
        if error_type:
            labels[attributes.ERROR_TYPE] = label(error_type)
        histogram.record(durations, self._bounded(histogram, name, labels))

    def _bounded(self, histogram: Histogram, name: str | None, labels: dict[str, str]) -> Labels:
        harness = self._harness(name)
        if harness == OTHER or not self._calls[histogram].admits((harness, *labels.values())):
            labels = dict.fromkeys(labels, OTHER)
        return (*labels.items(), ("harness", harness))

    def _harness(self, name: str | None) -> str:
        name = label(name)
        return name if self._harnesses.admits(name) else OTHER

    def _obligation(self, name: str) -> str:
        return name if self._obligations.admits(name) else OTHER

    def _setup(self, report: RunReport) -> Labels:
        harness = self._harness(report.harness.name)
        version, model = label(report.harness.version), label(report.model)
        group = tuple((name, label(report.resource.get(name))) for name in self._chosen)
        if not self._groups.admits(group):
            group = tuple((name, OTHER) for name in self._chosen)
        if harness == OTHER or not self._setups.admits((harness, version, model, group)):
            version = model = OTHER
        return ("harness", harness), ("version", version), ("model", model), *group
