"""One `checkrein run`, from before the agent starts until its runs are stored."""

from __future__ import annotations

import logging
import os
import secrets
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import psutil

from checkrein.collector.base.worker import repeating
from checkrein.collector.config import Config
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.collector.service.known_secrets import known_secrets
from checkrein.collector.wrapper.child import Ending, run_child
from checkrein.collector.wrapper.observers import Observers, RunOptions, about, last_of_each_session
from checkrein.collector.wrapper.sidecar import Sidecar
from checkrein.semconv.events import Event, Interruption, ProcessExit
from checkrein.semconv.otlp.variables import PREFIX, Variables, grpc_target
from checkrein.semconv.results import RunReport
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.identity.resource import Identity
from checkrein.shims.shim import Shim
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import Tap

_ENDPOINT_VARIABLE = "OTEL_EXPORTER_OTLP_ENDPOINT"
# The exit status of one of these says little about a harness that it ran.
_GO_BETWEENS = {"sh", "bash", "dash", "zsh", "fish", "make", "just", "xargs", "timeout", "script"}
_LOOK_SECONDS = 1


def _has_an_endpoint(warn: Callable[[str], None]) -> bool:
    variables = Variables(os.environ, warn)
    names = (name for name in os.environ if name.startswith(PREFIX) and name.endswith("ENDPOINT"))
    return any(variables.get(name, grpc_target) for name in names)


class Invocation:
    def __init__(
        self,
        command: Sequence[str],
        home: Home,
        config: Config,
        warn: Callable[[str], None],
        options: RunOptions,
        *,
        listen: bool | None = None,
    ) -> None:
        self.id = secrets.token_hex(8)
        self.command = command
        self.began_ns = time.time_ns()
        self._program = Path(command[0]).name
        self._home = home
        self._config = config
        self._warn = warn
        self._task = options.task
        self.observers = Observers(self.id, options, warn)
        self.shim: Shim | None = next(
            (shim for shim in registry.shims() if self._program in shim.executables), None
        )
        # The variable would switch a harness's own telemetry on, and displace a user's endpoint.
        wanted = self.shim is None or self.shim.needs_native_spans
        self._listen = wanted and not _has_an_endpoint(warn) if listen is None else listen
        self._sidecar: Sidecar | None = None
        self.is_left_out = False

    def run(self) -> Ending:
        """Run the agent, whether or not Checkrein is able to record it."""
        environment = _as_given() | {spool.INVOCATION_VARIABLE: self.id}
        try:
            self.is_left_out = Identity(self._home).leaves_out_folder(os.path.realpath("."))
            if not self.is_left_out:
                self._begin_recording(environment)
        except Exception as error:  # noqa: BLE001 - never disturb the agent
            self._warn(f"cannot record this run: {error}")
        logging.disable()  # the terminal is the agent's
        try:
            with repeating(self.observers.census.look, _LOOK_SECONDS):
                return run_child(self.command, environment)
        finally:
            self.observers.stop()
            logging.disable(logging.NOTSET)

    def _begin_recording(self, environment: dict[str, str]) -> None:
        spool.renew_lease(self._home)
        for shim in registry.shims():
            environment.update(shim.attach(Tap(self._home)))
        self._sidecar = Sidecar(self._home, self._config, self.id, self._warn, listen=self._listen)
        if self._sidecar.url:
            environment[_ENDPOINT_VARIABLE] = self._sidecar.url
        self.observers.start(self._home.root)

    def conclude(self, ending: Ending) -> list[RunReport] | None:
        """Store and return the runs. None if Checkrein itself failed."""
        if self._sidecar is None:
            return [] if self.is_left_out else None
        try:
            with closing(self._sidecar) as sidecar:
                reports, cases = sidecar.call("gather", ending.ended_ns)
                if roots := _roots(reports, cases):
                    reports = sidecar.call("add", list(self._facts(roots, ending)))
                sidecar.call("deliver")
                return list(reports)
        except Exception as error:  # noqa: BLE001 - the agent's status must get through
            self._warn(f"could not store this run: {error}")
            return None

    def _facts(self, roots: list[Run], ending: Ending) -> Iterator[Event]:
        """What was seen from outside, as events.

        The exit comes last, since it tells the processor that nothing more is on its way.
        """
        yield from self.observers.facts(roots, ending.ended_ns)
        # Whoever stopped the command is not waiting for a test suite. A harness may take one
        # Ctrl-C as a cancel and go on, so that alone does not count.
        stopped = ending.status != 0 and bool(ending.signals)
        redact = known_secrets(self._home, self._config).redactor.text
        yield from self.observers.evaluation(roots, ending.ended_ns, redact, stopped=stopped)
        yield from self._exit_facts(last_of_each_session(roots), ending)

    def _exit_facts(self, last_runs: list[Run], ending: Ending) -> Iterator[Event]:
        for run in last_runs:
            harness = run.event.harness and run.event.harness.name
            if self.shim:
                direct = harness == self.shim.name
            else:
                direct = harness not in registry.NAMES and self._program not in _GO_BETWEENS
            direct &= len(last_runs) == 1
            yield ProcessExit(
                **about(run, self.id, ending.ended_ns),
                exit_code=ending.status if ending.status >= 0 else None,
                signal=ending.signal_name,
                direct=direct,
                task=self._task,
            )
            for time_ns, number in ending.signals[:1]:
                during = run.event.time_ns <= time_ns <= (run.event.end_ns or time_ns)
                if direct and during and number in (signal.SIGINT, signal.SIGTERM):
                    yield Interruption(**about(run, self.id, time_ns), how=number.name)


def _as_given() -> dict[str, str]:
    """Our environment, without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = dict(os.environ)
    with suppress(psutil.Error):
        given = psutil.Process().environ()
        environment.pop("LC_CTYPE", None)
        environment |= {name: value for name, value in given.items() if name == "LC_CTYPE"}
    return environment


def _roots(reports: list[RunReport], cases: list[Sequence[Event]]) -> list[Run]:
    """The root runs behind the reports, in the same order."""
    runs = {run.id: run for records in cases for run in assemble(EventSet(records)).runs}
    return [runs[one.id] for one in reports if one.parent_id is None and one.id in runs]
