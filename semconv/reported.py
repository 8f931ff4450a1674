"""A run's report as an OTLP log record, from the machine that judged the run to a collector.

Each record has the whole report, and the one with the highest number holds. So records may come
twice, or in any order.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, SeverityNumber

from checkrein.semconv import attributes, encoding
from checkrein.semconv.dialects.records import Sender
from checkrein.semconv.events import Evaluation
from checkrein.semconv.otlp.records import contents, keep_only, record_lists
from checkrein.semconv.otlp.values import (
    EXPORTS,
    Export,
    Signal,
    read_attributes,
    read_value,
    signal_of,
    write_attributes,
    write_value,
)
from checkrein.semconv.redaction.reports import without_content
from checkrein.semconv.results import RunReport

EVENT = "checkrein.run.report"
FORMAT = 1
_FORMAT, _NUMBER = "checkrein.report.format", "checkrein.report.number"
_GONE, _RECHECKED = "checkrein.report.gone", "checkrein.report.rechecked"
_MOST_VERDICTS = 100_000
_LONGEST_TEXT = 2_000
_LONGEST_NAME = 120
_COUNTS, _TIMES = range(2**53), range(2**63)
_SHORT_ID, _TRACE_ID = re.compile("[0-9a-f]{16}"), re.compile("[0-9a-f]{32}")
_OBLIGATION = re.compile(r"[a-z]{1,40}\.[a-z0-9.-]{1,80}")
_IDS = {
    **dict.fromkeys(("obligation", "harness_obligation", "agent_obligation"), _OBLIGATION),
    **dict.fromkeys(("id", "parent_id", "span_id", "harness_verdict", "agent_verdict"), _SHORT_ID),
    "trace_id": _TRACE_ID,
}
_NEWER = "a run's report is from a newer Checkrein: upgrade this collector"


class Reported(msgspec.Struct, omit_defaults=True):
    report: RunReport
    number: int  # rises with each record that the machine makes
    gone: bool = False  # the run only stood in for one whose span had not come
    rechecked: bool = False  # `checkrein recheck` made it
    evaluations: list[Evaluation] = []  # those that the collector was sent, the last of each name


class InvalidReport(ValueError):
    """Its message quotes nothing of the record."""


def export_of(many: Iterable[Reported]) -> Export:
    """Each report goes as it is, under its own resource."""
    export = EXPORTS["logs"]()
    for one in many:
        harness = one.report.harness
        resource = {**one.report.resource, attributes.SERVICE_NAME: harness.name}
        resource |= {attributes.SERVICE_VERSION: harness.version} if harness.version else {}
        encoding.add_envelope(export, resource).append(_record(one))
    return export


def _record(one: Reported) -> LogRecord:
    report = one.report
    carried = {_FORMAT: FORMAT, _NUMBER: one.number, attributes.CONVERSATION_ID: report.session_id}
    flags = {_GONE: one.gone, _RECHECKED: one.rechecked}
    return LogRecord(
        event_name=EVENT,
        time_unix_nano=report.ended_ns or report.started_ns,
        severity_number=SeverityNumber.SEVERITY_NUMBER_INFO,
        trace_id=bytes.fromhex(report.trace_id or ""),
        span_id=bytes.fromhex(report.span_id or ""),
        attributes=write_attributes(carried | {name: True for name in flags if flags[name]}),
        body=write_value(msgspec.to_builtins(report.model_copy(update={"resource": {}}))),
    )


def holds_reports(export: Export) -> bool:
    return signal_of(export) == "logs" and any(
        record.event_name == EVENT for records in record_lists(export) for record in records
    )


def drop_reports(export: Export) -> None:
    for records in record_lists(export) if holds_reports(export) else ():
        keep_only(records, [one for one in records if one.event_name != EVENT])


def reports_in(signal: Signal, body: bytes) -> Iterator[Reported]:
    """The valid ones in a serialized export."""
    if signal != "logs" or EVENT.encode() not in body:
        return
    for envelope in contents(EXPORTS[signal].FromString(body)):
        resource = Sender.of(envelope.resource).resource
        for records in record_lists(envelope):
            for record in records:
                if record.event_name == EVENT:
                    with suppress(InvalidReport):  # a receiver has refused it, or redacted it
                        yield _read(record, resource)


def drop_invalid_reports(export: Export) -> list[str]:
    """Returns why each was dropped."""
    faults = []
    for envelope in contents(export) if holds_reports(export) else ():
        resource = Sender.of(envelope.resource).resource
        for records in record_lists(envelope):
            valid = []
            for record in records[:]:
                try:
                    if record.event_name == EVENT:
                        _read(record, resource)
                    valid.append(record)
                except InvalidReport as error:
                    faults.append(str(error))
            keep_only(records, valid)
    return faults


def why_too_new(export: Export) -> str | None:
    """A refusal, if every record is too new: their sender had best keep them until an upgrade."""
    if not holds_reports(export):
        return None
    each = (record for records in record_lists(export) for record in records)
    is_all = all(_is_newer(read_attributes(record.attributes)) for record in each)
    return _NEWER if is_all else None


def _is_newer(carried: Mapping[str, Any]) -> bool:
    return isinstance(found := carried.get(_FORMAT), int) and found > FORMAT


def _read(record: LogRecord, resource: dict[str, str]) -> Reported:
    carried = read_attributes(record.attributes)
    if _is_newer(carried):
        raise InvalidReport(_NEWER)
    if carried.get(_FORMAT) != FORMAT or type(number := carried.get(_NUMBER)) is not int:
        raise InvalidReport(f"a run's report lacks {_FORMAT} or {_NUMBER}")
    if not (machine := resource.get(attributes.MACHINE_ID)):
        raise InvalidReport(f"a run's report has no {attributes.MACHINE_ID} on its resource")
    try:
        report = without_content(msgspec.convert(read_value(record.body), RunReport))
    except msgspec.ValidationError as error:
        _, found, place = str(error).rpartition(" - at ")
        raise InvalidReport(
            f"a run's report is malformed{f' at {place}' if found else ''}"
        ) from None
    _check(msgspec.to_builtins(report))
    verdicts = report.verdicts
    if len({one.id for one in verdicts}) < len(verdicts) or report.parent_id == report.id:
        raise InvalidReport("a run's report uses one id twice")
    if carried.get(attributes.CONVERSATION_ID) != report.session_id:
        raise InvalidReport(f"a run's report is not of the session in {attributes.CONVERSATION_ID}")
    name = (resource.get(attributes.HOST_NAME) or machine)[:_LONGEST_NAME]
    report.resource, report.judged_on = resource, name
    return Reported(report, number, carried.get(_GONE) is True, carried.get(_RECHECKED) is True)


def _check(fields: dict[str, Any]) -> None:
    """The bounds that the store, the figures and the exporters rely on."""
    for name, value in fields.items():
        if type(value) is str:
            fits = (
                bool(_IDS[name].fullmatch(value)) if name in _IDS else len(value) <= _LONGEST_TEXT
            )
        elif type(value) is int:
            fits = value in (_TIMES if name.endswith("_ns") else _COUNTS)
        elif type(value) is float:
            fits = abs(value) < float("inf") if name == "score" else 0 <= value < _COUNTS.stop
        else:
            nested = value if type(value) is list else [value] if type(value) is dict else []
            if fits := len(nested) <= _MOST_VERDICTS:
                for one in nested:
                    _check(one)
        if not fits:
            raise InvalidReport(f"a run's report has an impossible `{name}`")
