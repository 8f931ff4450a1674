"""The live processor, which follows the journal.

Results and the journal cursor are stored in one transaction, so a crash only repeats work.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain

from checkrein.collector.config import Config
from checkrein.collector.evaluation.lifecycle import Update, VerdictState
from checkrein.collector.journal import Entry, Journal
from checkrein.collector.processor.attempts import TOO_OFTEN, Attempts
from checkrein.collector.processor.changes import Changes
from checkrein.collector.processor.core import RECHECKED_AT_ONCE, ProcessorCore
from checkrein.collector.store import Store
from checkrein.collector.store.writer import PROCESSOR, Writer, in_groups
from checkrein.shims.tombstones import HomeTombstones

RECHECKS = "rechecks"  # a cursor that tells other processes that their memory is out of date
_STEP_ENTRIES = 4096
STEP_BYTES = 3 * 2**20
_LOOK_NS = 10**9  # another process may make a session due


class Processor(ProcessorCore):
    """The processor of one machine, where one process at a time follows the one journal."""

    def __init__(
        self,
        journal: Journal,
        store: Store,
        config: Config,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        home = journal.path.parent
        super().__init__(store, config, clock, Attempts(home / "attempts"), HomeTombstones(home))
        self.step_bytes: int | None = None  # for a process that must be small
        self._journal = journal
        self._cursor: int | None = None  # None: what is in memory may differ from the store
        self._rechecks = self._now = 0
        self._idle = range(0)  # the time in which nothing falls due

    def catch_up(self) -> Iterator[Update]:
        yield from chain.from_iterable(self.steps(flush=True))
        while self.sweep():
            pass

    def sweep(self) -> bool:
        """Applies suppressions to some stored runs, after the steps. True if there may be more."""
        if found := self._sweep(lambda *_: self._store.writing()):
            self.look_now()
        return found

    def look_now(self) -> None:
        """Notes that there is work that the journal does not show."""
        self._idle = range(0)

    def steps(self, *, flush: bool = False) -> Iterator[list[Update]]:
        """Process the journal as far as it goes now, and whatever time has made due.

        `flush`: also evaluate the sessions that would wait to grow or to fall quiet.
        """
        head, self._idle = self._journal.head(), range(0)
        while True:
            yield self.step(until=head)
            is_done = (self._cursor or 0) >= head and not self.more_is_due
            if is_done and not (flush and self._store.hasten_cases()):
                break
        now, due = self._clock(), self._store.next_due_ns()
        self._idle = range(now, now + _LOOK_NS if due is None else min(due, now + _LOOK_NS))

    def is_idle(self) -> bool:
        """Steps would find nothing to do. This is far quicker to tell, and asked all day."""
        return self._clock() in self._idle and self._cursor == self._journal.head()

    def step(self, *, until: int = 0) -> list[Update]:
        """Processes the next entries. `until`: the offset up to which more steps will follow."""
        for _ in range(TOO_OFTEN + 1):  # by then, whatever does not fit has been set aside
            with suppress(MemoryError), self._attempts.step():
                return self._step(until)
        with self._attempts.step():
            return self._step(until)

    def _step(self, until: int) -> list[Update]:
        position, rechecks = self._store.cursor(), self._store.cursor(RECHECKS)
        if (position, rechecks) != (self._cursor, self._rechecks):  # another process has worked
            self.invalidate()
        self._cursor, self._rechecks = None, rechecks
        entries, end = self._read_on(position, until)
        changes, storing = self._take(entries), partial(self._moving_to, end)
        del entries  # which may be large
        updates = self._process(
            changes, self._now, storing, moved=end != position, more_follows=end < until
        )
        self._cursor = end
        return updates

    def _read_on(self, position: int, until: int) -> tuple[list[Entry], int]:
        """The next entries, and the offset that they reach. Moves the time on.

        While more is due, the time stands still, so that there is an end to it. A backlog waits for
        that end, but live records do not, since they may hold a finding.
        """
        if self.more_is_due and position < until:
            return [], position
        head = self._journal.head()
        entries = self._journal.read(
            position if position <= head else 0,
            _STEP_ENTRIES,
            max_bytes=self.step_bytes or STEP_BYTES,
        )
        end = entries[-1].offset if entries else head
        if not self.more_is_due:
            # With a backlog, the time is the journal's: what has not been read yet is not late.
            self._now = entries[-1].received_ns if end < head else self._clock()
        return entries, end

    def recheck(self) -> Iterator[Update]:
        """Read the journal with today's dialects, and evaluate all with today's obligations."""
        self.invalidate()
        end, position = self._store.cursor(), 0
        storing = partial(self._moving_to, end)
        with self._store.writing() as writer:
            writer.move_cursor(RECHECKS, self._clock())
        while entries := [e for e in self._journal.read(position) if e.offset <= end]:
            self._read_again(entries, storing)
            position = entries[-1].offset
        for session_ids in in_groups(self._store.case_ids(), RECHECKED_AT_ONCE):
            yield from self._evaluate_again(session_ids, self._clock(), storing)

    @contextmanager
    def _moving_to(self, end: int, _: Set[VerdictState], __: Changes) -> Iterator[Writer]:
        with self._store.writing() as writer:
            yield writer
            writer.move_cursor(PROCESSOR, end)
