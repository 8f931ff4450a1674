"""Whose records a session holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from checkrein.collector.runs import EventSet
from checkrein.collector.runs.authors import Author, Authors, may_share
from checkrein.semconv import attributes
from checkrein.semconv.events import AgentRun, Event
from checkrein.semconv.results import RunReport


@dataclass
class Membership:
    authors: Authors = field(default_factory=dict)
    unsaved: Authors = field(default_factory=dict)
    is_guessed: bool = False  # none was stored, so they are read off its runs

    @classmethod
    def guessed(cls, events: EventSet, reports: Iterable[RunReport]) -> Membership:
        """The likely membership of a session that `scan` or an earlier release stored."""
        runs = [one for one in events.events.values() if type(one) is AgentRun]
        live = [run for run in runs if attributes.ORIGIN not in (run.resource or {})]
        found = [Author.of(run.resource or {}).having_sent([run]) for run in live]
        found += [Author.of(one.resource) for one in reports if one.origin == "live"]
        return cls({one: {} for one in found if one.machine} or {Author(): {}}, is_guessed=True)

    def add(self, author: Author, resource: dict[str, str]) -> None:
        if self.is_guessed:
            self.is_guessed, self.unsaved = False, dict(self.authors)
        if author not in self.authors:
            self.authors[author] = self.unsaved[author] = resource if author.token else {}

    def absorb(self, other: Membership) -> None:
        """The store moves what it has of the other."""
        for side in (self, other):
            self.unsaved |= side.authors if side.is_guessed else side.unsaved
        self.authors, self.is_guessed = other.authors | self.authors, False

    def may_be_upgraded_to(self, author: Author) -> bool:
        """Whether they may be what an earlier release knew of the author."""
        has_no_id = not any(one.machine_id for one in self.authors)
        is_its_token = all(one.token == author.token for one in self.authors)
        return self.is_guessed or bool(author.machine_id and has_no_id and is_its_token)

    def claim(
        self, author: Author, resource: dict[str, str], events: EventSet, records: Sequence[Event]
    ) -> None:
        """Gives the session to the program that goes on with it after an upgrade.

        Its token or its host may have another name by now. A shim's stream, being random, tells.
        """
        shared = set(map(_program, events.events.values())) & set(map(_program, records))
        nameless = [author._replace(token=None)]
        is_there = self.is_guessed and may_share(self.authors, nameless)
        if any(stream or is_there for _, stream in shared):
            if self.is_guessed and author.token:
                self.authors = {one._replace(token=author.token): resource for one in self.authors}
            self.add(author, resource)

    def has_only(self, author: Author) -> bool:
        names = author.token, author.machine_id, author.host
        return all((one.token, one.machine_id, one.host) == names for one in self.authors)

    def lend_resource(self, reports: Iterable[RunReport]) -> None:
        """Gives runs with no resource what all authors share, such as what a token pins."""
        known = [resource.items() for resource in self.authors.values() if resource]
        for report in reports if known else ():
            if not report.resource:
                report.resource = {k: v for k, v in known[0] if all((k, v) in one for one in known)}
                report.resource_inferred = True


def _program(event: Event) -> tuple[str | None, str | None]:
    return event.harness.name if event.harness else None, event.stream
