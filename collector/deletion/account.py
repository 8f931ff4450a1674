"""What `checkrein delete` says: what goes, what remains, and what it cannot reach."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from operator import attrgetter
from urllib.parse import urlsplit

from pydantic import BaseModel

from checkrein.collector.base.text import SHORT_ID, counted, in_one_line
from checkrein.collector.deletion.lookup import find
from checkrein.collector.render.terminal.text import local_time
from checkrein.collector.service.backend import Backend
from checkrein.collector.service.endpoint import Endpoint
from checkrein.collector.store.writer import in_groups
from checkrein.semconv import attributes
from checkrein.semconv.results import RunReport

_LISTED, _NAMED = 30, 5
_IN_A_CLUSTER = (
    "Bytes on the disks of Kafka and PostgreSQL, for a time. Kafka can drop only the start of a "
    "partition, so other sessions' earlier messages there would go too, once they have been read."
)


class Session(BaseModel):
    session_id: str
    harness: str
    host: str | None
    started_ns: int
    runs: list[str]


class Account(BaseModel):
    dry_run: bool
    sessions: list[Session]
    remains: list[str] = []
    out_of_reach: list[str]

    @classmethod
    def of(cls, backend: Backend, run_ids: Collection[str], *, dry_run: bool) -> Account:
        sessions: dict[tuple[str, str], Session] = {}
        seen: set[str] = set()
        elsewhere: set[str] = set()
        for group in in_groups(run_ids):
            found = find(backend.store, set(group) - seen)
            seen |= found.run_ids
            for case_id, case in found.cases.items():
                for report in sorted(case.reports, key=attrgetter("started_ns", "id")):
                    key = case_id, report.session_id
                    sessions.setdefault(key, _session_of(report)).runs.append(report.id)
                    elsewhere.update(filter(None, [_other_machine(report, backend)]))
        return cls(
            dry_run=dry_run,
            sessions=sorted(sessions.values(), key=attrgetter("started_ns", "runs")),
            remains=[_IN_A_CLUSTER] if dry_run and sessions and backend.config.cluster else [],
            out_of_reach=list(_out_of_reach(backend, elsewhere)) if sessions else [],
        )

    def choice(self) -> Iterator[str]:
        if not self.sessions:
            yield "No stored run matches."
        for one in self.sessions[-_LISTED:]:
            about = (one.runs[0][:SHORT_ID], local_time(one.started_ns), one.harness)
            extent = (counted(len(one.runs), "run"), f"session {one.session_id}", one.host)
            yield "  ".join(map(in_one_line, filter(None, (*about, *extent))))
        if len(self.sessions) > _LISTED:
            yield f"And {len(self.sessions) - _LISTED:,} earlier ones, which --json lists."

    def outcome(self) -> Iterator[str]:
        if self.sessions:
            runs = counted(sum(len(one.runs) for one in self.sessions), "run")
            verb = "Would delete" if self.dry_run else "Deleted"
            yield f"{verb} {counted(len(self.sessions), 'session')}, with {runs}."
        for title, lines in (("What remains:", self.remains), ("Out of reach:", self.out_of_reach)):
            if lines:
                yield from (title, *(f"  - {in_one_line(line)}" for line in lines))


def _session_of(report: RunReport) -> Session:
    return Session(
        session_id=report.session_id,
        harness=report.harness.name,
        host=report.resource.get(attributes.HOST_NAME),
        started_ns=report.started_ns,
        runs=[],
    )


def _other_machine(report: RunReport, backend: Backend) -> str | None:
    """The name of another machine that relayed the run, and so has a copy."""
    machine = report.resource.get(attributes.MACHINE_ID)
    if machine and (backend.config.cluster or machine != backend.home.machine_id):
        return report.judged_on or report.resource.get(attributes.HOST_NAME) or machine
    return report.judged_on


def _out_of_reach(backend: Backend, machines: set[str]) -> Iterator[str]:
    home, cluster = backend.home, backend.config.cluster
    yield "The harness's own transcripts and logs."
    yield "What exporters and receivers of alerts were already sent; bundles, exports and backups."
    if machines:
        more = f" and {len(machines) - _NAMED:,} more" * (len(machines) > _NAMED)
        names = ", ".join(sorted(machines)[:_NAMED])
        yield f"The copy on {names}{more}. Run `checkrein delete` there too."
    if not cluster and (endpoint := Endpoint.load(home)):
        address = urlsplit(endpoint.url).netloc.rpartition("@")[2]
        yield f"What the collector at {address} was already sent. Run `checkrein delete` there too."
    if cluster and cluster.ingest:
        yield f"The topics that feed the cluster: {', '.join(sorted(cluster.ingest.values()))}."
    if cluster and home.store.exists():
        yield f"The store in {home.root}. Run `checkrein delete` without `cluster` too."
    if (corrupt := home.root / "corrupt").exists():
        yield f"The corrupt databases that were moved to {corrupt}."
