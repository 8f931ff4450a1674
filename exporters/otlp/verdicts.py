"""Verdicts and attributions as OTLP: each is an evaluation event, and a span in the run's trace."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, SeverityNumber
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from checkrein.semconv import attributes, encoding, ids
from checkrein.semconv.content import is_content
from checkrein.semconv.otlp import Export, write_attributes
from checkrein.semconv.results import Change, RunReport, Verdict

ATTRIBUTION = "checkrein.attribution"
NAME = "gen_ai.evaluation.name"
LABEL = "gen_ai.evaluation.score.label"
SCORE = "gen_ai.evaluation.score.value"
EXPLANATION = "gen_ai.evaluation.explanation"
_SCORES = {"kept": 1.0, "broken": 0.0}
_WITHDRAWN = "Later evidence, or a change of the configuration, overturned this finding."


@dataclass(frozen=True, slots=True)
class _Evaluation:
    own_id: str  # the same whenever it is sent, and another for each revision
    trace_id: str | None
    span_id: str | None  # what it judges
    time_ns: int
    carried: dict[str, Any]
    alarming: bool = False


@dataclass(frozen=True, slots=True)
class VerdictEncoder:
    collector_id: str
    content: bool = False
    only_broken: bool = False
    as_spans: bool = True
    as_events: bool = True

    def exports(self, change: Change, decided_ns: int) -> list[Export]:
        spans, events = [], []
        for one in self._evaluations(change):
            known = {name: value for name, value in one.carried.items() if value is not None}
            carried = write_attributes(known)
            if self.as_events:
                events.append(_as_event(one, decided_ns))
                events[-1].attributes.extend(carried)
            if self.as_spans and one.trace_id:
                spans.append(_as_span(one))
                spans[-1].attributes.extend(carried)
        return encoding.envelopes(self._resource(change.report), spans, events)

    def _evaluations(self, change: Change) -> Iterator[_Evaluation]:
        report, news = change.report, {*change.final, *change.found}
        for verdict in report.verdicts:
            if verdict.id in news and (verdict.result == "broken" or not self.only_broken):
                yield self._of_verdict(verdict, report, verdict.result)
        for verdict in change.withdrawn:
            withdrawn = verdict.model_copy(update={"explanation": _WITHDRAWN, "evidence": []})
            yield self._of_verdict(withdrawn, report, "withdrawn")
        if report.settled and all(verdict.final for verdict in report.verdicts):
            yield _attribution(report)

    def _of_verdict(self, verdict: Verdict, report: RunReport, label: str) -> _Evaluation:
        cited = verdict.evidence if label == "broken" else []
        excerpts = [f"{one.label}: {one.excerpt}" for one in cited if one.excerpt and self.content]
        carried = _about(report) | {
            NAME: verdict.obligation,
            LABEL: label,
            SCORE: _SCORES.get(label),
            EXPLANATION: verdict.explanation,
            attributes.VERDICT_ID: verdict.id,
            "checkrein.verdict.revision": verdict.revision,
            "checkrein.verdict.layer": verdict.layer,
            "checkrein.verdict.severity": verdict.severity,
            "checkrein.verdict.heuristic": verdict.heuristic or None,
            "checkrein.verdict.suppressed": verdict.suppressed,
            "checkrein.verdict.evidence": [one.span_id for one in cited if one.span_id] or None,
            attributes.VERDICT_EXCERPTS: excerpts or None,
        }
        judged = verdict if verdict.trace_id and verdict.span_id else report
        return _Evaluation(
            ids.digest(8, "verdict", verdict.id, str(verdict.revision), label),
            judged.trace_id,
            judged.span_id,
            verdict.time_ns,
            carried,
            alarming=label == "broken" and verdict.is_finding,
        )

    def _resource(self, report: RunReport) -> Mapping[str, str]:
        """The harness's own, so that a backend shows the verdicts under its name."""
        resource = {
            **{k: v for k, v in report.resource.items() if self.content or not is_content(k)},
            attributes.SERVICE_NAME: report.harness.name,
            attributes.SERVICE_VERSION: report.harness.version,
            attributes.COLLECTOR_ID: self.collector_id,
        }
        return {name: value for name, value in resource.items() if value is not None}


def _about(report: RunReport) -> dict[str, Any]:
    # Where a run has no session, its trace id stands in, which the conventions do not allow here.
    session = report.session_id if report.session_id not in (report.trace_id, report.id) else None
    return {"checkrein.verdict.run": report.id, attributes.CONVERSATION_ID: session}


def _attribution(report: RunReport) -> _Evaluation:
    carried = _about(report) | {
        NAME: ATTRIBUTION,
        LABEL: report.attribution,
        EXPLANATION: report.attribution_reason,
        attributes.VERDICT_ID: ids.digest(8, ATTRIBUTION, report.id),
        "checkrein.run.status": report.status,
        "checkrein.run.valid_completion": report.valid_completion,
    }
    grounds = sorted(f"{one.id}.{one.revision}.{one.is_finding}" for one in report.verdicts)
    return _Evaluation(
        ids.digest(8, ATTRIBUTION, report.id, report.attribution, *grounds),
        report.trace_id,
        report.span_id,
        report.ended_ns or report.started_ns,
        carried,
    )


def _as_event(one: _Evaluation, decided_ns: int) -> LogRecord:
    warning, info = SeverityNumber.SEVERITY_NUMBER_WARN, SeverityNumber.SEVERITY_NUMBER_INFO
    return LogRecord(
        event_name=attributes.EVALUATION_EVENT,
        time_unix_nano=one.time_ns,
        observed_time_unix_nano=decided_ns,
        severity_number=warning if one.alarming else info,
        trace_id=bytes.fromhex(one.trace_id or ""),
        span_id=bytes.fromhex(one.span_id or ""),
    )


def _as_span(one: _Evaluation) -> Span:
    failed = Status(code=Status.STATUS_CODE_ERROR, message=one.carried[EXPLANATION])
    return Span(
        trace_id=bytes.fromhex(one.trace_id or ""),
        span_id=bytes.fromhex(one.own_id),
        parent_span_id=bytes.fromhex(one.span_id or ""),
        name=f"{one.carried[LABEL]} {one.carried[NAME]}",
        kind=Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=one.time_ns,
        end_time_unix_nano=one.time_ns,
        status=failed if one.alarming else None,
    )
