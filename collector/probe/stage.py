"""Plays a scenario: one harness, one workspace, one scripted model."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from checkrein.collector.probe import model, workspace
from checkrein.collector.probe.driver import Driver
from checkrein.collector.probe.script import Script
from checkrein.collector.probe.steps import Interrupt, Scenario

TURN_LIMIT_S = 120


class StuckError(RuntimeError):
    """A turn outlasted its limit. The message holds what the harness printed."""


@dataclass(frozen=True)
class Outcome:
    """How one process of the harness ended."""

    status: int  # minus the signal's number, if it died of one
    stdout: str
    stderr: str
    ended_ns: int
    steps_left: int


@dataclass(frozen=True)
class Stage:
    driver: Driver
    scenario: Scenario
    script: Script
    workspace: workspace.Workspace
    env: dict[str, str]  # the harness's whole environment

    def play(self, wrap: Sequence[str] = ()) -> list[Outcome]:
        """Every turn, headless, under the command `wrap` if there is one."""
        return [self.play_turn(index, wrap) for index in range(len(self.scenario.turns))]

    def play_turn(self, index: int, wrap: Sequence[str] = ()) -> Outcome:
        turn = self.scenario.turns[index]
        self.script.load(turn.steps)
        arguments = self.driver.arguments(turn.prompt, self.scenario.flags, resume=index > 0)
        # Files, because a process that outlives the harness would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                [*wrap, self.driver.program, *arguments],
                cwd=self.workspace.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            ended = self._await(process, turn.interrupt)
            ended_ns = time.time_ns()
            out.seek(0)
            err.seek(0)
            stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
        if not ended:
            raise StuckError(f"{self.driver.name} ran for over {TURN_LIMIT_S} s:\n{stdout}{stderr}")
        return Outcome(process.returncode, stdout, stderr, ended_ns, len(self.script.steps))

    def _await(self, process: subprocess.Popen[bytes], interrupt: Interrupt | None) -> bool:
        deadline = time.monotonic() + TURN_LIMIT_S
        while process.poll() is None:
            if time.monotonic() > deadline:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                return False
            if interrupt and (self.workspace.project / interrupt.once_exists).exists():
                time.sleep(interrupt.delay_s)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, interrupt.signal)
                interrupt = None
            time.sleep(0.01)
        return True


@contextlib.contextmanager
def staged(kind: type[Driver], scenario: Scenario, executable: Path) -> Iterator[Stage]:
    """On leaving, no file and no process of the harness remains."""
    with workspace.throwaway(scenario.files, {kind.program: executable}) as space:
        driver = kind(space)
        script = Script(driver, scenario.children)
        with model.serving(script) as url:
            env = space.environment() | _confined_to(url) | driver.configure(scenario, url)
            yield Stage(driver, scenario, script, space, env | dict(scenario.env))


def _confined_to(model_url: str) -> dict[str, str]:
    """As a proxy the model refuses everything, so update checks and the like stay on loopback."""
    return {"HTTP_PROXY": model_url, "HTTPS_PROXY": model_url, "NO_PROXY": "127.0.0.1,localhost"}
