"""The journal as an exporter is to see it: without deleted sessions, which Kafka still has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from checkrein.collector.journal import Entry
from checkrein.collector.processor.deleted_entries import without_deleted
from checkrein.exporters.delivery import Source
from checkrein.shims.tombstones import Tombstones


@dataclass(frozen=True)
class FilteredJournal:
    journal: Source[Entry]
    tombstones: Tombstones

    def __getattr__(self, name: str) -> Any:
        return getattr(self.journal, name)

    def cursor(self, name: str) -> int | None:
        return self.journal.cursor(name)

    def advance(self, name: str, offset: int) -> None:
        self.journal.advance(name, offset)

    def read(self, after: int) -> Sequence[Entry]:
        return without_deleted(self.tombstones, self.journal.read(after))
