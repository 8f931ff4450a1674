"""The instructions files that a harness records as loaded, for one conversation."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.semconv.events import Instructions, ModelCall
from checkrein.semconv.ids import digest
from checkrein.shims.translation.translator import State


class Loads(State):
    """A change waits for the next request, since its row may come before the run has begun."""

    digests: dict[str, str] = {}  # of the files that stay loaded, by path
    waiting: list[Instructions] = []

    def load(self, file: Instructions) -> None:
        if not file.on_demand:
            path, mark = file.path or "", digest(6, file.text or "")
            if self.digests.get(path) == mark:
                self.waiting = [f for f in self.waiting if not (f.in_doubt and f.path == path)]
                return
            self.digests[path] = mark
        self._wait(file)

    def remove(self, path: str, name: str, record: str | None) -> None:
        if self.digests.pop(path, None):
            self._wait(Instructions(id=name, time_ns=0, record=record, path=path, removed=True))

    def due_in(self, request: ModelCall, *, off_record: bool = False) -> Iterator[Instructions]:
        waiting, self.waiting = self.waiting, []
        for file in waiting:
            file.run_id, file.time_ns, file.source = request.run_id, request.time_ns, "transcript"
            file.off_record = off_record or None
            yield file

    def compacted(self) -> None:
        self.waiting = [file for file in self.waiting if not file.on_demand]

    def doubt_all(self, name: str, record: str | None) -> None:
        """Doubts each file until it is reloaded: a harness may record nothing if none is left."""
        for number, path in enumerate(sorted(self.digests.keys() - {f.path for f in self.waiting})):
            event = f"{name}.doubt-{number}"
            self._wait(Instructions(id=event, time_ns=0, record=record, path=path, in_doubt=True))

    def _wait(self, file: Instructions) -> None:
        self.waiting = [*(one for one in self.waiting if one.path != file.path), file]
