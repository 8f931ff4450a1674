"""Decides under which keys records are filed, so that none joins a stranger's case.

A token has keys of its own. Within them an id belongs to whoever used it first, and a machine that
may not share that case gets the same key in a scope of its own.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from checkrein.collector.processor.cache import SessionCache
from checkrein.collector.processor.session import SessionState
from checkrein.collector.runs.authors import Author, is_a_remark, is_of_a_harness, may_share
from checkrein.collector.runs.correlation import keys_of, scoped
from checkrein.collector.store import Store
from checkrein.semconv.dialects.records import Sender, SpanStub
from checkrein.semconv.events import Event

Received: TypeAlias = tuple[Event | SpanStub, int]  # with its time of receipt
Batch: TypeAlias = tuple[Sender, list[Event | SpanStub], int]  # the same, of one resource

_ANY_MACHINE = "*"  # the scope of services, in a trace that a harness's machine came to first


@dataclass(slots=True)
class RecordGroup:
    """One author's records that name the same session and trace."""

    author: Author
    resource: dict[str, str]
    keys: list[str]  # in no scope
    records: list[Received]

    def __post_init__(self) -> None:
        records = [one for one, _ in self.records]
        self.author = self.author.having_sent(records)
        if not self.are_remarks and (machine := self.author.machine):
            stays = self.author.stays
            for one in records:
                if not (isinstance(one, SpanStub) or (stays and is_of_a_harness(one))):
                    one.machine = machine

    @property
    def are_remarks(self) -> bool:
        return is_a_remark(self.records[0][0])

    @property
    def member(self) -> Author:
        """The author, as a case sees it."""
        return Author(self.author.token) if self.are_remarks else self.author

    def scopes_of(self, key: str) -> list[str]:
        """The keys that it might be filed under, the widest first."""
        token, machine = self.author.token, self.author.machine or ""
        shared = [] if self.author.stays else [scoped(key, token, _ANY_MACHINE)]
        return [scoped(key, token), *shared, scoped(key, token, machine)]


def group_records(batches: Iterable[Batch]) -> list[RecordGroup]:
    """Groups records by author, session and trace, in the order in which each began to come."""
    alike: dict[Hashable, tuple[Author, Sender, list[Received]]] = {}
    for sender, records, received_ns in batches:
        author = Author.of(sender.resource)
        for one in records:
            if (key := (one.session_id, one.trace_id, author, is_a_remark(one))) not in alike:
                alike[key] = author, sender, []
            alike[key][2].append((one, received_ns))
    return [
        RecordGroup(author, sender.resource, keys, received)
        for author, sender, received in alike.values()
        if (keys := keys_of(received[0][0]))
    ]


class Admission:
    """Chooses the keys of one step's records."""

    def __init__(self, store: Store, cache: SessionCache, groups: Sequence[RecordGroup]) -> None:
        self._cache, self._known = cache, cache.by_key
        wanted = {key for one in groups for key in self._worth_asking(one)}
        self._stored = store.cases_of(wanted - self._known.keys())

    def _worth_asking(self, group: RecordGroup) -> Iterator[str]:
        for key in group.keys:
            if not self._is_at_home(group, key):
                yield from (key, *group.scopes_of(key))

    def _is_at_home(self, group: RecordGroup, key: str) -> bool:
        """Whether the session is in memory and has had no other author, as nearly all are."""
        session = self._known.get(scoped(key, group.author.token))
        return session is not None and session.members.has_only(group.author)

    def keys_for(self, group: RecordGroup) -> list[str]:
        """The keys to file the group under. Their cases are in memory, and may all be joined."""
        if all(self._is_at_home(group, key) for key in group.keys):
            return [scoped(key, group.author.token) for key in group.keys]
        keys, joined = list[str](), list[SessionState]()
        for key in group.keys:
            for name in self._choices(group, key):
                if (session := self._case(name)) is None:
                    keys.append(name)
                    break
                if self._takes(session, group, joined):
                    keys.append(name)
                    joined.append(session)
                    break
        return keys

    def _choices(self, group: RecordGroup, key: str) -> list[str]:
        """The keys in use, the narrowest first, and then those that are free."""
        names = group.scopes_of(key)
        used = [name for name in reversed(names) if self._case(name)]
        if group.author.token and self._case(key):  # it may be from before tokens had names
            used.append(key)
        if group.are_remarks and len(used) > 1:
            used.sort(key=lambda name: not self._has_the_subject(name, group))
        return [*used, *(name for name in names if name not in used)]

    def _case(self, key: str) -> SessionState | None:
        if key not in self._known and key in self._stored:
            self._cache.get(self._stored[key])
        return self._known.get(key)

    def _has_the_subject(self, key: str, group: RecordGroup) -> bool:
        self._cache.make_whole(session := self._known[key])
        spans = {one.span_id for one, _ in group.records} - {None}
        return any(event.span_id in spans for event in session.event_set.events.values())

    def _takes(self, session: SessionState, group: RecordGroup, joined: list[SessionState]) -> bool:
        if session in joined:
            return True
        author, members = group.member, session.members
        records = [one for one, _ in group.records if not isinstance(one, SpanStub)]
        if members.may_be_upgraded_to(author) and not (joined or group.are_remarks):
            self._cache.make_whole(session)
            members.claim(author, group.resource, session.event_set, records)
        sides = [[author], *(other.members.authors for other in joined)]
        if not all(may_share(members.authors, side) for side in sides):
            return False
        if not session.has_machines:
            return True
        for other in joined:
            self._cache.make_whole(other)
            records += other.event_set.events.values()
        if any(map(session.may_conflict_with, records)):
            self._cache.make_whole(session)
        return not any(map(session.event_set.conflicts_with, records))
