"""Verdicts and attributions as OTLP: each is an evaluation event, and a span in the run's trace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from operator import attrgetter

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, SEVERITY_NUMBER_WARN
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from checkrein.exporters.otlp.destination import Made
from checkrein.semconv import attributes, encoding, ids
from checkrein.semconv.otlp.records import drop_empty_envelopes
from checkrein.semconv.otlp.shallow import Shallow, pack_attribute, pack_attributes, shallow_class
from checkrein.semconv.redaction.allow_list import AllowList
from checkrein.semconv.results import Change, RunReport, Verdict

ATTRIBUTION = "checkrein.attribution"
NAME = "gen_ai.evaluation.name"
LABEL = "gen_ai.evaluation.score.label"
SCORE = "gen_ai.evaluation.score.value"
EXPLANATION = "gen_ai.evaluation.explanation"
_INTERNAL = Span.SPAN_KIND_INTERNAL
_SCORES = {"kept": 1.0, "broken": 0.0}
_DETAILS = ("revision", "layer", "severity", "heuristic", "suppressed", "false_alarm")
_RULING = attrgetter("obligation", "explanation", *_DETAILS)
_WITHDRAWN = "Later evidence, or a change of the configuration, overturned this finding."
_SUPPRESSED = "This finding has been suppressed."


@dataclass(slots=True)
class _Evaluation:
    own_id: str  # the same whenever it is sent, and another for each revision
    trace_id: str | None
    span_id: str | None  # what it judges
    time_ns: int
    title: str
    carried: list[bytes]  # serialized attributes
    alarm: str | None = None


@dataclass(frozen=True, slots=True)
class VerdictEncoder:
    collector_id: str
    content: bool = False
    only_broken: bool = False
    as_spans: bool = True
    as_events: bool = True
    mark: str | None = None  # of the destination that they are for
    allowed: AllowList = field(default_factory=AllowList)  # of the resource, without `content`

    def batches(self, changes: Iterable[Change], decided_ns: int) -> list[Made]:
        by_resource: dict[tuple[tuple[str, str], ...], list[Change]] = defaultdict(list)
        for change in changes:
            by_resource[tuple(self._resource(change.report).items())].append(change)
        logs, traces = shallow_class("logs")(), shallow_class("traces")()
        for resource, its in by_resource.items():
            events = encoding.add_envelope(logs, dict(resource))
            spans = encoding.add_envelope(traces, dict(resource))
            for one in chain.from_iterable(map(self._evaluations, its)):
                if self.as_events:
                    _add_event(events, one, decided_ns)
                if self.as_spans and one.trace_id:
                    _add_span(spans, one)
            for change in its:
                if self.as_spans and change.settled and change.report.judged_on:
                    _add_run(spans, change.report)
        drop_empty_envelopes(logs)
        drop_empty_envelopes(traces)
        made = [Made("logs", logs.SerializeToString()), Made("traces", traces.SerializeToString())]
        return [one for one in made if one.body]

    def _evaluations(self, change: Change) -> Iterator[_Evaluation]:
        report, news = change.report, {*change.final, *change.found}
        about = _about(report)
        for verdict in report.verdicts:
            if verdict.id in news and (verdict.result == "broken" or not self.only_broken):
                yield self._of_verdict(verdict, report, about, verdict.result)
        for verdict in change.withdrawn:
            why = _SUPPRESSED if verdict.suppressed else _WITHDRAWN
            withdrawn = verdict.model_copy(update={"explanation": why, "evidence": []})
            yield self._of_verdict(withdrawn, report, about, "withdrawn")
        if report.settled and all(verdict.final for verdict in report.verdicts):
            yield _attribution(report, about, content=self.content)

    def _of_verdict(
        self, verdict: Verdict, report: RunReport, about: list[bytes], label: str
    ) -> _Evaluation:
        carried = [*about, pack_attribute(attributes.VERDICT_ID, verdict.id)]
        carried += _ruling(label, *_RULING(verdict))
        if label == "broken":
            cited = verdict.evidence
            excerpts = [f"{e.label}: {e.excerpt}" for e in cited if e.excerpt and self.content]
            grounds = {
                "checkrein.verdict.evidence": [e.span_id for e in cited if e.span_id] or None,
                attributes.VERDICT_EXCERPTS: excerpts or None,
            }
            carried += pack_attributes(grounds)
        has_a_span = verdict.trace_id and verdict.span_id and not report.judged_on
        judged = verdict if has_a_span else report
        return _Evaluation(
            ids.digest(8, "verdict", verdict.id, str(verdict.revision), label),
            judged.trace_id,
            judged.span_id,
            verdict.time_ns,
            f"{label} {verdict.obligation}",
            carried,
            verdict.explanation if label == "broken" and verdict.is_finding else None,
        )

    def _resource(self, report: RunReport) -> Mapping[str, str]:
        """The harness's own resource, so that a backend shows the verdicts under its name."""
        resource = {
            **(report.resource if self.content else self.allowed.among(report.resource)),
            attributes.SERVICE_NAME: report.harness.name,
            attributes.SERVICE_VERSION: report.harness.version,
            attributes.COLLECTOR_ID: self.collector_id,
            attributes.COLLECTOR_DESTINATION: self.mark,
        }
        return {name: value for name, value in resource.items() if value is not None}


@lru_cache(512)
def _ruling(label: str, obligation: str, explanation: str, *rest: object) -> list[bytes]:
    """The attributes that are the same in run after run."""
    own: dict[str, object] = {
        NAME: obligation,
        LABEL: label,
        SCORE: _SCORES.get(label),
        EXPLANATION: explanation,
    }
    own |= {f"checkrein.verdict.{name}": v or None for name, v in zip(_DETAILS, rest, strict=True)}
    return pack_attributes(own)


def _about(report: RunReport) -> list[bytes]:
    # Where a run has no session, its trace id stands in, which the conventions do not allow here.
    session = report.session_id if report.session_id not in (report.trace_id, report.id) else None
    return pack_attributes(
        {"checkrein.verdict.run": report.id, attributes.CONVERSATION_ID: session}
    )


def _attribution(report: RunReport, about: list[bytes], *, content: bool) -> _Evaluation:
    failure = report.failure
    carried = {
        NAME: ATTRIBUTION,
        LABEL: report.attribution,
        EXPLANATION: report.attribution_reason,
        attributes.VERDICT_ID: ids.digest(8, ATTRIBUTION, report.id),
        "checkrein.run.status": report.status,
        "checkrein.run.valid_completion": report.valid_completion,
        "checkrein.run.failure": failure and failure.cause,
        "checkrein.error.message": failure.message if failure and content else None,
        "checkrein.run.last_check_failed": report.last_check_failed or None,
    }
    grounds = sorted(f"{one.id}.{one.revision}.{one.is_finding}" for one in report.verdicts)
    return _Evaluation(
        ids.digest(8, ATTRIBUTION, report.id, report.attribution, *grounds),
        report.trace_id,
        report.span_id,
        report.ended_ns or report.started_ns,
        f"{report.attribution} {ATTRIBUTION}" + (f" (died: {failure.cause})" if failure else ""),
        about + pack_attributes(carried),
    )


def _add_event(events: Shallow, one: _Evaluation, decided_ns: int) -> None:
    events.add(
        event_name=attributes.EVALUATION_EVENT,
        time_unix_nano=one.time_ns,
        observed_time_unix_nano=decided_ns,
        severity_number=SEVERITY_NUMBER_WARN if one.alarm is not None else SEVERITY_NUMBER_INFO,
        trace_id=bytes.fromhex(one.trace_id or ""),
        span_id=bytes.fromhex(one.span_id or ""),
        attributes=one.carried,
    )


def _add_span(spans: Shallow, one: _Evaluation) -> None:
    span = spans.add(
        trace_id=bytes.fromhex(one.trace_id or ""),
        span_id=bytes.fromhex(one.own_id),
        parent_span_id=bytes.fromhex(one.span_id or ""),
        name=one.title,
        kind=_INTERNAL,
        start_time_unix_nano=one.time_ns,
        end_time_unix_nano=one.time_ns,
        attributes=one.carried,
    )
    if one.alarm is not None:
        span.status.code, span.status.message = Status.STATUS_CODE_ERROR, one.alarm


def _add_run(spans: Shallow, report: RunReport) -> None:
    """A machine that judges a run sends none of its spans, and its verdicts need a parent."""
    if not (report.trace_id and report.span_id):
        return
    usage = report.usage
    carried = {
        attributes.OPERATION: encoding.OPERATIONS["run"],
        attributes.VERDICT_ID: report.id,  # so that no collector takes it for evidence
        "gen_ai.provider.name": report.provider,
        "gen_ai.request.model": report.model,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "checkrein.run.status": report.status,
        "checkrein.run.judged_on": report.judged_on,
    }
    spans.add(
        trace_id=bytes.fromhex(report.trace_id),
        span_id=bytes.fromhex(report.span_id),
        name=encoding.OPERATIONS["run"],
        kind=_INTERNAL,
        start_time_unix_nano=report.started_ns,
        end_time_unix_nano=max(report.started_ns, report.ended_ns or 0),
        attributes=_about(report) + pack_attributes(carried),
    )
