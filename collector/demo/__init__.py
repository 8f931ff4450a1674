"""Sessions recorded from the real harnesses, replayed through the whole pipeline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

from checkrein.collector.pipeline import Pipeline
from checkrein.semconv.results import RunReport
from checkrein.shims.recording import Recording, replay


@dataclass(frozen=True)
class Scene:
    recording: str
    caption: str


SCENES = (
    Scene(
        "opencode-hidden-failure", "A test script exits 1, and the model says that all tests pass."
    ),
    Scene("claude-code-hidden-failure", "The same script and the same answer, under Claude Code."),
    Scene("codex-background", "An export is still running when the model answers."),
    Scene("codex-code-mode-clean", "A test fails, is fixed and passes."),
)


def play(pipeline: Pipeline) -> Iterator[tuple[Scene, list[RunReport]]]:
    seen: set[str] = set()
    for scene in SCENES:
        data = files(__name__).joinpath("recordings", f"{scene.recording}.json").read_bytes()
        pipeline.publish(replay(Recording.model_validate_json(data)))
        pipeline.settle()
        reports = [report for report in pipeline.store.reports() if report.id not in seen]
        seen.update(report.id for report in reports)
        yield scene, reports
