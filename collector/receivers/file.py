"""Reads the files that `checkrein check` is given: OTLP/JSON, ATIF and harnesses' transcripts."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from checkrein.collector.base.errors import UserError
from checkrein.collector.receivers.atif import events as atif_events
from checkrein.collector.receivers.atif.files import Files
from checkrein.collector.receivers.atif.model import AtifError, is_trajectory
from checkrein.collector.receivers.validation import clear_invalid_log_ids, drop_invalid_spans
from checkrein.collector.runs.coverage import losses, remarks
from checkrein.semconv.otlp import json_codec
from checkrein.semconv.otlp.values import Export
from checkrein.shims.relay import exported, transcript_files
from checkrein.shims.relay.coverage import Coverage
from checkrein.shims.translation.translator import Row

MAX_DOCUMENT_BYTES = 256 * 2**20
_HOPELESS = 1000  # problems in one file
_NEXT = re.compile(r"[^\s\ufeff]")
_WRAPPERS = ("trace", "result")  # of Tempo's v2 API, and of Jaeger's v3
# By a field that gives each away.
_OTHER_FORMATS = {
    "traces": "the result of a search, with no whole trace: fetch each trace by its id",
    "data": "not OTLP/JSON. If it is Jaeger's own JSON, fetch the trace from /api/v3/traces/ID",
    "localEndpoint": "Zipkin's JSON, which cannot be read: export the trace as OTLP/JSON",
    "trace": "a reply with no spans in its `trace`",
}
_NO_FORMAT = (
    "neither OTLP/JSON, which has `resourceSpans` or `resourceLogs`, nor an ATIF trajectory, "
    "which has `agent` and `steps`, nor a known harness's transcript"
)
Warn = Callable[[str], None]


def read_files(
    paths: Sequence[Path], warn: Warn, remark: Warn = lambda _: None
) -> Iterator[Export]:
    """Reads each file as OTLP. One that is of no use is an error.

    `warn` is told of records that could not be read, and `remark` of lesser gaps.
    """

    def counted(first: transcript_files.Transcript, coverage: Coverage) -> None:
        where = f"{first.path.name} ({first.harness} {coverage.version or 'of unknown version'})"
        for line in losses(coverage):
            warn(f"{where}: {line}")
        for line in remarks(coverage):
            remark(f"{where}: {line}")

    transcripts, trajectories = [], Files(_read_one, warn)
    sessions: list[Row] = []
    for path in paths:
        try:
            if path.is_file() and (transcript := transcript_files.identify(path)):
                transcripts.append(transcript)
            else:
                yield from _read_documents(path, warn, sessions, trajectories)
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
    yield from transcript_files.translate(transcripts, counted)
    yield from exported.translate(sessions, counted)
    for session in trajectories.sessions():
        yield from atif_events.exports_of(session)


def _read_documents(
    path: Path, warn: Warn, sessions: list[Row], trajectories: Files
) -> Iterator[Export]:
    # Exported sessions and trajectories are put aside, to be read with their sub-agents'.
    problems: list[str] = []
    usable = False
    for line, document in _documents(path, problems):
        if exported.is_export(document):
            sessions.append(Row(str(path), line, document))
            usable = True
            continue
        try:
            if is_trajectory(document):
                trajectories.add(path, document)
                usable = True
                continue
            export, rejected = _as_otlp(document)
        except (json_codec.OtlpJsonError, AtifError) as error:
            problems.append(f"{path}:{line}: {error}")
            continue
        usable = True
        problems += [f"{path}:{line}: {cause}" for cause in (*rejected, *_drop_invalid(export))]
        yield export
    if not usable:
        raise UserError(problems[0] if problems else f"{path} is empty")
    for problem in islice(problems, 10):
        warn(f"{problem}; left out")
    if len(problems) > 10:
        warn(f"{path}: {len(problems) - 10} more were left out")


def _as_otlp(document: Any) -> json_codec.Decoded:
    fields = document if isinstance(document, dict) else {}
    for candidate in (document, *map(fields.get, _WRAPPERS)):
        if signal := json_codec.signal_of_document(candidate):
            return json_codec.from_json(signal, candidate)
    causes = (cause for field, cause in _OTHER_FORMATS.items() if field in fields)
    raise json_codec.OtlpJsonError(next(causes, _NO_FORMAT))


def _read_one(path: Path) -> object:
    problems: list[str] = []
    for _, document in _documents(path, problems):
        return document
    raise UserError(problems[0] if problems else f"{path} is empty")


def _documents(path: Path, problems: list[str]) -> Iterator[tuple[int, Any]]:
    """JSON documents that follow one another, on a line each or not, with their first lines."""
    with path.open("rb") as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB: split it")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text: {error}") from None
    decoder, position, line = json.JSONDecoder(), 0, 1
    while found := _NEXT.search(text, position):
        line += text.count("\n", position, found.start())
        try:
            document, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            where = getattr(error, "lineno", line)
            cause = getattr(error, "msg", "nested too deeply")
            problems.append(f"{path}:{where}: not valid JSON: {cause.removesuffix(' starting at')}")
            following = text.find("\n{", found.start())
            position = len(text) if following < 0 or len(problems) > _HOPELESS else following
        else:
            for one in document if isinstance(document, list) else [document]:
                yield line, one
        line += text.count("\n", found.start(), position)


def _drop_invalid(export: Export) -> list[str]:
    if isinstance(export, ExportLogsServiceRequest):
        clear_invalid_log_ids(export)
    spans = drop_invalid_spans(export) if isinstance(export, ExportTraceServiceRequest) else []
    return [f"a span: {fault}" for _, fault in spans]  # its name may hold a secret
