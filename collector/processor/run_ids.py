"""Keeps a run from taking the place of another sender's that has the same id."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from checkrein.collector.runs.authors import Author
from checkrein.collector.runs.correlation import PART
from checkrein.collector.store import Store
from checkrein.collector.store.authors import holders_of


class RunIds:
    """One step's claims to runs' ids. An id belongs to whoever had a run stored under it first."""

    def __init__(self, store: Store) -> None:
        self.new: set[str] = set()  # those that this step is the first to store
        self._store = store
        self._claims: dict[str, tuple[str, Collection[Author]]] = {}
        self._expected: set[str] = set()
        self._free: set[str] = set()  # as far as the store knows

    def expect(self, run_ids: Iterable[str]) -> None:
        """Notes ids to look up with the next claim, since a query costs far more than an id."""
        self._expected.update(run_ids)

    def claim(self, case_id: str, authors: Collection[Author], run_ids: set[str]) -> set[str]:
        """Returns those that are a stranger's. If there are none, all are now the case's."""
        held = {} if run_ids <= self._free else self._look_up(run_ids)
        held |= {run_id: self._claims[run_id] for run_id in run_ids & self._claims.keys()}
        # A run may move between one sender's cases, as when a scanned sub-agent's parent goes on.
        taken = {
            run_id
            for run_id, (other, its_authors) in held.items()
            if other.partition(PART)[0] != case_id.partition(PART)[0]
            and not all(any(map(one.is_one_with, authors)) for one in its_authors)
        }
        if not taken:
            self.new |= run_ids - held.keys()
            self._claims |= dict.fromkeys(run_ids, (case_id, authors))
        return taken

    def _look_up(self, run_ids: set[str]) -> dict[str, tuple[str, Collection[Author]]]:
        asked, self._expected = (run_ids | self._expected) - self._free, set()
        held = holders_of(self._store, asked)
        self._free |= asked - held.keys()
        return {run_id: held[run_id] for run_id in run_ids & held.keys()}

    def claim_free(self, case_id: str, author: Author, run_id: str) -> None:
        """Claims an id that the caller has found no stored run to have."""
        self.new.add(run_id)
        self._claims[run_id] = case_id, [author]

    def claimant(self, run_id: str) -> Author | None:
        return next(iter(self._claims[run_id][1])) if run_id in self._claims else None
