"""Joins trajectories to the files that they refer to: their continuations and sub-agents."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from checkrein.collector.base.errors import UserError
from checkrein.collector.receivers.atif.model import Agent, AtifError, Step, Trajectory, parse
from checkrein.semconv import ids

_DEEPEST = 20  # levels of sub-agents


@dataclass
class Thread:
    """One agent's steps, from all of its files."""

    agent: Agent
    steps: list[Step] = field(default_factory=list)
    # By the `id` of the result that refers to them, or of the step after which they began.
    children: dict[int, list[Thread]] = field(default_factory=dict)
    incomplete: bool = False  # a file that it refers to could not be read
    status: object = None  # of its run, and what that died of. Only our own exports say
    error: object = None


@dataclass
class Session:
    id: str
    path: Path
    thread: Thread


class Files:
    def __init__(self, read: Callable[[Path], object], warn: Callable[[str], None]) -> None:
        self._read, self._warn = read, warn
        self._given: dict[str, tuple[Path, Trajectory]] = {}  # by a digest
        self._followed: set[str] = set()

    def add(self, path: Path, document: object) -> None:
        trajectory = parse(document)
        self._given.setdefault(_digest(trajectory), (path, trajectory))

    def sessions(self) -> Iterator[Session]:
        """A file that another refers to is read as a part of that one alone."""
        found = {}
        for digest, (path, trajectory) in self._given.items():
            if digest not in self._followed:
                name = trajectory.session_id or trajectory.trajectory_id or digest
                found[digest] = Session(name, path, self._thread(path, trajectory, {digest}, 0))
        roots = {digest: one for digest, one in found.items() if digest not in self._followed}
        uses = Counter(one.id for one in roots.values())
        for digest, one in roots.items():  # unrelated trials often share an id
            yield one if uses[one.id] == 1 else Session(f"{one.id}/{digest}", one.path, one.thread)

    def _thread(self, path: Path, first: Trajectory, seen: set[str], depth: int) -> Thread:
        thread = Thread(first.agent)
        part: tuple[Path, Trajectory] | None = path, first
        while part:
            path, trajectory = part
            for number, step in enumerate(trajectory.steps, 1):
                step.record = f"{path.name}: step {step.step_id or number}"
            steps = [step for step in trajectory.steps if not step.is_copied_context]
            _take_steps(thread, steps)
            self._take_children(thread, path, trajectory, seen, depth + 1)
            thread.status, thread.error = trajectory.status, trajectory.error
            following = trajectory.continued_trajectory_ref
            part = self._follow(thread, path, following, seen) if following else None
        return thread

    def _take_children(
        self, thread: Thread, path: Path, trajectory: Trajectory, seen: set[str], depth: int
    ) -> None:
        def adopt(anchor: object, path: Path, child: Trajectory) -> None:
            if depth > _DEEPEST:
                raise UserError(f"{path}: sub-agents are nested more than {_DEEPEST} levels deep")
            child_thread = self._thread(path, child, seen, depth)
            thread.children.setdefault(id(anchor), []).append(child_thread)

        embedded = trajectory.subagent_trajectories or []
        waiting = {one.trajectory_id or str(place): one for place, one in enumerate(embedded)}
        known = set(waiting)
        own = (step for step in trajectory.steps if not step.is_copied_context)
        for result in (result for step in own for result in step.results):
            for reference in result.subagent_trajectory_ref or ():
                if reference.trajectory_id not in known:
                    if found := self._follow(thread, path, reference.trajectory_path, seen):
                        adopt(result, *found)
                elif child := waiting.pop(reference.trajectory_id or "", None):
                    adopt(result, path, child)
        for child in waiting.values() if thread.steps else ():
            adopt(_step_before(thread.steps, child.steps[0]), path, child)

    def _follow(
        self, thread: Thread, holder: Path, reference: str | None, seen: set[str]
    ) -> tuple[Path, Trajectory] | None:
        """Loads a trajectory, only from the holder's folder, since a reference may be anyone's."""
        try:
            path = _beside(holder, reference)
            trajectory = parse(self._read(path))
        except (UserError, ValueError, OSError) as error:
            thread.incomplete = True
            self._warn(f"{holder}: a trajectory that it refers to is left out: {error}")
            return None
        if (digest := _digest(trajectory)) in seen:
            return None
        seen.add(digest)
        self._followed.add(digest)
        return path, trajectory


def _beside(holder: Path, reference: str | None) -> Path:
    if not reference:
        raise AtifError("it is not embedded, and has no `trajectory_path`")
    folder = holder.parent.resolve()
    # An absolute path is usually one in the container where the agent ran.
    for path in (folder / reference, folder / Path(reference).name):
        if path.is_file() and path.resolve().is_relative_to(folder):
            return path
    raise AtifError(f"{Path(reference).name!r} is not in its folder")


def _take_steps(thread: Thread, steps: list[Step]) -> None:
    # Harbor puts the steps of Claude Code's sub-agents among their parent's.
    sidechains: dict[str, Thread] = {}
    for step in steps:
        if not (step.says("is_sidechain") and thread.steps):
            thread.steps.append(step)
            continue
        if (name := str(step.says("agent_id"))) not in sidechains:
            sidechains[name] = Thread(Agent(name="subagent", model_name=thread.agent.model_name))
            thread.children.setdefault(id(thread.steps[-1]), []).append(sidechains[name])
        sidechains[name].steps.append(step)


def _step_before(steps: list[Step], other: Step) -> Step:
    began = other.timestamp
    earlier = [step for step in steps if began and step.timestamp and step.timestamp <= began]
    return earlier[-1] if earlier else steps[0]


def _digest(trajectory: Trajectory) -> str:
    return ids.digest(8, trajectory.model_dump_json(warnings=False))
