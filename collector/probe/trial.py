"""One scenario on one harness: played under `checkrein run`, and judged with the wire added."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.journal import Journal
from checkrein.collector.probe import evidence, mcp, requests
from checkrein.collector.probe.driver import DUMMY_KEY, Driver
from checkrein.collector.probe.stage import Stage, StuckError, Timeout, staged
from checkrein.collector.probe.steps import Do, Scenario, fills_the_context
from checkrein.collector.receivers.ingest import Ingester
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.semconv import attributes, encoding
from checkrein.semconv.dialects import events_of
from checkrein.semconv.events import Compaction, Event
from checkrein.semconv.otlp.values import EXPORTS, Export
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.semconv.results import RunReport
from checkrein.shims.home import UNMANAGED_VARIABLE, Home

State: TypeAlias = Literal["played", "not_applicable", "unknown"]

_KEY_NAME = "PROVIDER_KEY"
# Python finds packages that were installed for the user through HOME, which a stage replaces.
_PATH = [entry for entry in sys.path if entry]
_MAIN = f"import sys; sys.path[:] = {_PATH!r}; from checkrein.collector.cli import main; main()"
_CHECKREIN = (sys.executable, "-P", "-c", _MAIN)


@dataclass(frozen=True)
class Trial:
    name: str
    scenario: Scenario
    state: State
    reason: str | None = None  # why it was not played
    reports: list[RunReport] = field(default_factory=list)
    facts: dict[str, bool] = field(default_factory=dict)
    last_result: str = ""  # of a tool, as the model got it
    exports: list[Export] = field(default_factory=list)  # all the evidence


class _NotSetUpError(Exception):
    """The situation never came about, so nothing can be said of the harness in it."""


class _WithDummyKey(Config):
    """A configuration whose one secret is the key that the probe gives the harness."""

    def secret_values(self) -> dict[str, str]:
        return dict.fromkeys(self.secrets, DUMMY_KEY)


@dataclass(frozen=True)
class Subject:
    """The harness under test."""

    driver: type[Driver]
    executable: Path
    config: Config
    timeout: Timeout

    def try_out(self, name: str, scenario: Scenario) -> Trial:
        if reason := self.driver.why_not(scenario):
            return Trial(name, scenario, "not_applicable", reason)
        try:
            with staged(self.driver, scenario, self.executable, self.timeout) as stage:
                return self._play(name, stage)
        except (_NotSetUpError, StuckError, OSError) as error:
            return Trial(name, scenario, "unknown", str(error))

    def _play(self, name: str, stage: Stage) -> Trial:
        scenario, log = stage.scenario, stage.script.log
        home = Home(stage.workspace.checkrein_home)
        stage.env[UNMANAGED_VARIABLE] = "1"
        installed = stage.run([*_CHECKREIN, "install", self.driver.harness])
        if installed.status:
            raise _NotSetUpError(f"the shim could not be installed{installed.last_words}")
        with Journal(home.journal) as recorded:
            recorded.advance("probe", 0)  # or what is checked could be dropped before it is read
        _play_turns(stage)
        config = _WithDummyKey(
            **dict(self.config) | {"secrets": [_KEY_NAME] * scenario.key_is_secret}
        )
        with Journal(home.journal) as recorded, Journal(home.root / "probe.db") as journal:
            marks = {attributes.ORIGIN: "probe", attributes.TASK: name}
            marks[attributes.MACHINE_ID] = home.machine_id  # a stranger could amend nothing
            redactor = Redactor(home.redaction_key(), config.secret_values())
            ingester = Ingester(journal, redactor, resource=marks)
            for export in _exports(recorded):
                ingester.accept(export)
            event_set = EventSet(_events(_exports(journal)))
            runs = assemble(event_set, silent=True).runs
            _check_set_up(stage, runs)
            received = mcp.calls_received(stage.workspace)
            known = evidence.amendments(event_set, runs, scenario, log, received)
            for export in encoding.envelopes(_service(runs), [], list(map(encoding.as_log, known))):
                ingester.accept(export)
            exports = _exports(journal)
        turns = [exchange for exchange in log if not (exchange.side or exchange.voice)]
        last = turns[-1].request if turns else {}
        given = requests.given_text(last)
        return Trial(
            name,
            scenario,
            "played",
            reports=judge_all(_events(exports), config),
            facts={fact: text in given for fact, text in scenario.facts.items()},
            last_result=next(reversed(requests.tool_results(last).values()), ""),
            exports=exports,
        )


def _play_turns(stage: Stage) -> None:
    for index in range(len(stage.scenario.turns)):
        before = len(stage.script.log)
        outcome = stage.play_turn(index, [*_CHECKREIN, "run", "--"])
        for error in stage.script.errors:
            raise _NotSetUpError(f"the scripted model could not serve this version: {error!r}")
        if len(stage.script.log) == before:
            raise _NotSetUpError(
                f"{stage.driver.harness} ended with status {outcome.status} before it asked the "
                f"model anything{outcome.last_words}"
            )


def _check_set_up(stage: Stage, runs: list[Run]) -> None:
    scenario, log = stage.scenario, stage.script.log
    if not any(run.event.from_shim for run in runs):
        raise _NotSetUpError("the shim recorded no run: this version may not load it")
    for name in (turn.interrupt.once_exists for turn in scenario.turns if turn.interrupt):
        if not (stage.workspace.project / name).exists():
            raise _NotSetUpError(f"the harness was not interrupted, as {name} never appeared")
    if scenario.children.keys() - {exchange.voice for exchange in log}:
        raise _NotSetUpError("a sub-agent never asked the model anything")
    if silent := scenario.servers.keys() - mcp.started(stage.workspace):
        raise _NotSetUpError(f"the harness did not start the MCP server {min(silent)}")
    if refused := evidence.never_ran(runs, scenario, log):
        what = refused.event.command or refused.event.name
        raise _NotSetUpError(f"the harness refused `{what}`, which therefore never ran")
    if scenario.outlasts_answer and evidence.finished_too_soon(runs):
        raise _NotSetUpError("the work was over before the model answered. Try fewer --jobs")
    due = sum(isinstance(e.step, Do) and fills_the_context(e.step) for e in log)
    if scenario.compact and sum(len(run.all(Compaction)) for run in runs) < due:
        raise _NotSetUpError("the harness did not compact each time that its context was full")


def _service(runs: list[Run]) -> dict[str, str]:
    harness = next(filter(None, (run.event.harness for run in runs)))
    names = {attributes.SERVICE_NAME: harness.name, attributes.SERVICE_VERSION: harness.version}
    return {name: value for name, value in names.items() if value}


def _exports(journal: Journal) -> list[Export]:
    exports, offset = [], 0
    while entries := journal.read(offset):
        exports += [EXPORTS[entry.signal].FromString(entry.body) for entry in entries]
        offset = entries[-1].offset
    return exports


def _events(exports: list[Export]) -> list[Event]:
    return [event for export in exports for event in events_of(export)]
