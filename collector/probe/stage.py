"""Plays a scenario: one harness, one workspace, one scripted model."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from checkrein.collector.probe import model, workspace
from checkrein.collector.probe.driver import Driver
from checkrein.collector.probe.script import Script
from checkrein.collector.probe.steps import Interrupt, Scenario

_LAST_WORDS = 600  # characters
_OURS = "no run was recorded"  # what `checkrein run` adds when a harness does not start


class StuckError(RuntimeError):
    """A turn outlasted its limit, or was cancelled. The message holds what the harness printed."""


@dataclass(frozen=True)
class Timeout:
    """When to stop waiting for a process."""

    seconds: float = 120
    cancel: Event = field(default_factory=Event)


@dataclass(frozen=True)
class Outcome:
    """How one process of the harness ended."""

    status: int  # minus the signal's number, if it died of one
    stdout: str
    stderr: str
    ended_ns: int

    @property
    def last_words(self) -> str:
        """The last that it printed, as the end of a message."""
        lines = f"{self.stdout}\n{self.stderr}".splitlines()
        said = "\n".join(line for line in lines if line.strip() and _OURS not in line)
        return f". It printed:\n{said[-_LAST_WORDS:]}" if said else ""


@dataclass(frozen=True)
class Stage:
    driver: Driver
    scenario: Scenario
    script: Script
    workspace: workspace.Workspace
    env: dict[str, str]  # the harness's whole environment
    timeout: Timeout

    def play(self, wrap: Sequence[str] = ()) -> list[Outcome]:
        """Every turn, headless, under the command `wrap` if there is one."""
        return [self.play_turn(index, wrap) for index in range(len(self.scenario.turns))]

    def play_turn(self, index: int, wrap: Sequence[str] = ()) -> Outcome:
        turn, flags = self.scenario.turns[index], self.driver.flags(self.scenario)
        self.script.load(turn.steps)
        arguments = self.driver.arguments(turn.prompt, flags, resume=index > 0)
        return self.run([*wrap, self.driver.program, *arguments], turn.interrupt)

    def run(self, command: Sequence[str], interrupt: Interrupt | None = None) -> Outcome:
        # Files, because a process that outlives the harness would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                command,
                cwd=self.workspace.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            ended = self._await(process, interrupt)
            ended_ns = time.time_ns()
            out.seek(0)
            err.seek(0)
            stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
        outcome = Outcome(process.returncode, stdout, stderr, ended_ns)
        if not ended:
            stuck = f"{self.driver.harness} was still running after {self.timeout.seconds:g} s"
            raise StuckError(f"{stuck}, and was stopped{outcome.last_words}")
        return outcome

    def _await(self, process: subprocess.Popen[bytes], interrupt: Interrupt | None) -> bool:
        deadline = time.monotonic() + self.timeout.seconds
        while process.poll() is None:
            if self.timeout.cancel.is_set() or time.monotonic() > deadline:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                return False
            if interrupt and (self.workspace.project / interrupt.once_exists).exists():
                time.sleep(interrupt.delay_s)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, interrupt.signal)
                interrupt = None
            time.sleep(0.02)
        return True


@contextlib.contextmanager
def staged(
    kind: type[Driver], scenario: Scenario, executable: Path, timeout: Timeout | None = None
) -> Iterator[Stage]:
    """Sets up a throwaway harness and model. On leaving, no file or process of them remains."""
    with workspace.throwaway(scenario.files, {kind.program: executable}) as space:
        driver = kind(space)
        script = Script(driver, scenario.children, scenario.summary_keeps, caches=scenario.caches)
        with model.serving(script) as url:
            env = space.environment() | _confined_to(url) | driver.configure(scenario, url)
            yield Stage(
                driver, scenario, script, space, env | dict(scenario.env), timeout or Timeout()
            )


def _confined_to(model_url: str) -> dict[str, str]:
    """Variables that keep update checks on loopback: as a proxy, the model refuses everything."""
    return {"HTTP_PROXY": model_url, "HTTPS_PROXY": model_url, "NO_PROXY": "127.0.0.1,localhost"}
