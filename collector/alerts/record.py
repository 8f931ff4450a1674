"""Keeps the store's record of incidents, which the pages show, up with the alerter's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from checkrein.collector.store import Store, incidents
from checkrein.collector.store.writer import Writer
from checkrein.exporters.alerts.notification import Incident


class Record:
    """Changes to the record of incidents. Truthy while there is something to write."""

    def __init__(self) -> None:
        self._written: dict[str, str] = {}  # by open incident
        self._incidents: list[tuple[Incident, str]] = []
        self._runs: dict[str, dict[str, bool]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._incidents or self._runs)

    def note(self, incident: Incident, list_of_runs: str) -> None:
        if self._written.pop(incident.id, None) != (packed := incidents.pack(incident)):
            self._incidents.append((incident, list_of_runs))
        if not incident.resolved_at:
            self._written[incident.id] = packed

    def note_runs(self, list_of_runs: str, run_ids: Iterable[str], *, count: bool = True) -> None:
        for run_id in run_ids:
            self._runs[list_of_runs][run_id] = count

    def note_all_runs(self, store: Store, list_of_runs: str, run_ids: set[str]) -> None:
        """Records these as all of an incident's runs, in place of any others."""
        before = incidents.counting(store, list_of_runs)
        self.note_runs(list_of_runs, run_ids - before)
        self.note_runs(list_of_runs, before - run_ids, count=False)

    def write(self, writer: Writer, attributes: Collection[str], now_ns: int) -> None:
        for name, runs in self._runs.items():
            incidents.put_runs(writer, name, runs, attributes)
        incidents.put(writer, self._incidents, now_ns)
        self._incidents.clear()
        self._runs.clear()
