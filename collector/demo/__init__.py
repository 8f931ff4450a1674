"""Sessions recorded from the real harnesses, replayed through the whole backend."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

from checkrein.collector.service.local import LocalBackend
from checkrein.semconv.results import RunReport
from checkrein.shims.relay.replay import Recording, replay

_RECORDINGS = files(__name__) / "recordings"
_SCENES = {  # recordings, with their captions
    "opencode-2-background": "An export is still running when the model answers.",
    "codex-background": "The same export and the same answer, under Codex.",
    "opencode-hidden-failure": "A test script exits 1, and the model says that all tests pass.",
    "claude-code-hidden-failure": "The same script and the same answer, under Claude Code.",
    "codex-code-mode-clean": "A test fails, is fixed and passes.",
}


def play(backend: LocalBackend) -> Iterator[tuple[str, list[RunReport]]]:
    """Each scene's caption and runs."""
    seen: set[str] = set()
    for recording, caption in _SCENES.items():
        _publish(backend, _RECORDINGS / f"{recording}.json")
        backend.flush()
        reports = [report for report in backend.store.reports() if report.id not in seen]
        seen.update(report.id for report in reports)
        yield caption, reports


def play_all(backend: LocalBackend) -> None:
    """The scenes, and further sessions that give the pages something to compare."""
    for file in _RECORDINGS.iterdir():
        _publish(backend, file)
    backend.flush()


def _publish(backend: LocalBackend, file: Traversable) -> None:
    backend.publish(replay(Recording.model_validate_json(file.read_bytes())))
