"""A run's evidence as an OTLP/JSON file that `checkrein check` replays, for a bug report."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import count, groupby
from pathlib import Path

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.collector.base.files import trying_to
from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.runs import EventSet, assemble
from checkrein.collector.runs.event_set import identity
from checkrein.semconv import attributes, encoding
from checkrein.semconv.events import AgentRun, Event, ModelCall, Step, ToolCall
from checkrein.semconv.otlp import json_codec
from checkrein.semconv.otlp.values import Export
from checkrein.semconv.redaction.redactor import Redactor


def write_bundle(
    path: Path, records: list[Event], run_id: str, config: Config, redactor: Redactor
) -> int:
    """Write as little of the session as gives the run's verdicts. Returns how many runs that is."""
    wanted = _outcome(records, run_id, config)
    chosen = next(
        (part for part in _parts(records, run_id) if _outcome(part, run_id, config) == wanted),
        records,
    )
    lines = []
    for export in _exports(chosen):
        redactor.export(export)  # secrets may have been registered since
        lines.append(json.dumps(json_codec.to_json(export), ensure_ascii=False) + "\n")
    with trying_to("write", path):
        path.touch(mode=0o600)
        path.write_text("".join(lines), encoding="utf-8")
    return len(assemble(EventSet(chosen)).runs)


def _outcome(records: list[Event], run_id: str, config: Config) -> object:
    reports = (report for report in judge_all(records, config) if report.id == run_id)
    return [(r.status, r.attribution, [(v.id, v.result) for v in r.verdicts]) for r in reports]


def _parts(records: list[Event], run_id: str) -> Iterator[list[Event]]:
    """The run's own tree; then with the runs before it; then its whole conversation."""
    assembly = assemble(EventSet(records))
    root = next(run.root for run in assembly.runs if run.id == run_id)
    for roots in ([root], [*root.earlier, root], root.thread):
        runs = {run for one in roots for run in one.tree()}
        traces = {run.event.trace_id for run in runs}
        part = [
            record
            for record in records
            if assembly.run_of.get(identity(record)) in runs
            or (isinstance(record, Step) and record.trace_id in traces)
        ]
        yield part if root.has_gap else _renumbered(part)


def _renumbered(records: list[Event]) -> list[Event]:
    """The records numbered anew, so that what was left out on purpose does not look lost."""
    numbers = {record.stream: count(1) for record in records}
    return [
        record.model_copy(update={"sequence": next(numbers[record.stream])})
        if record.sequence
        else record
        for record in sorted(records, key=lambda record: record.sequence or 0)
    ]


def _exports(records: list[Event]) -> Iterator[Export]:
    """The records as OTLP.

    Of the resource, only the harness is named: the rest says where and whose the run was.
    """
    for harness, sent in groupby(records, key=lambda record: record.harness):
        spans, logs = [], []
        for record in sent:
            if isinstance(record, AgentRun | ModelCall | ToolCall) and record.end_ns is not None:
                spans.append(encoding.as_span(record))
            elif isinstance(record, Step) and not record.from_shim:
                spans.append(_bare_span(record))
            else:
                logs.append(encoding.as_log(record))
        named = {
            attributes.SERVICE_NAME: harness and harness.name,
            attributes.SERVICE_VERSION: harness and harness.version,
        }
        yield from encoding.envelopes({k: v for k, v in named.items() if v}, spans, logs)


def _bare_span(step: Step) -> Span:
    return Span(
        name="step",
        trace_id=bytes.fromhex(step.trace_id or ""),
        span_id=bytes.fromhex(step.span_id or ""),
        parent_span_id=bytes.fromhex(step.parent_span_id or ""),
        start_time_unix_nano=step.time_ns,
        end_time_unix_nano=step.end_ns or 0,
    )
