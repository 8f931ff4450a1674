"""Checks files in one go, and stores nothing."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from pathlib import Path

from checkrein.collector.config import Config, redactor
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.receivers.file import Warn, read_files
from checkrein.semconv.dialects import events_of
from checkrein.semconv.events import Event
from checkrein.semconv.otlp.values import signal_of
from checkrein.semconv.results import RunReport

_SPANS_ALONE = (
    "these files have a shim's spans without its log records, which Tempo and Jaeger do not keep, "
    "so findings may be missed. Name a file with the logs too"
)


def check_files(
    paths: Sequence[Path], config: Config, warn: Warn, remark: Warn = lambda _: None
) -> list[RunReport]:
    redact = redactor(secrets.token_bytes(32), config)
    events: list[Event] = []
    signals = set()
    for export in read_files(paths, warn, remark):
        redact.export(export)
        events += events_of(export)
        signals.add(signal_of(export))
    numbers = {event.sequence for event in events if event.sequence}
    if "logs" not in signals and len(numbers) < max(numbers, default=0):
        remark(_SPANS_ALONE)
    return judge_all(events, config)
