"""Tries obligations on fixtures, through the same redaction, dialects and judge as live runs."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from checkrein.collector.base.errors import UserError
from checkrein.collector.config import Config, redactor
from checkrein.collector.config.rules import Outcome, RuleFile
from checkrein.collector.config.yaml_file import YamlFile
from checkrein.collector.evaluation import registry
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.evaluation.validate import rule_problems, unknown_obligation
from checkrein.collector.receivers.file import Warn, read_files
from checkrein.collector.rules.steps import StepError, play
from checkrein.collector.rules.testing import worst
from checkrein.semconv.dialects import events_of
from checkrein.semconv.otlp.values import Export


@dataclass(frozen=True)
class Trial:
    place: str
    fixture: str
    obligation: str
    expected: Outcome
    found: Outcome
    explanation: str | None

    @property
    def passed(self) -> bool:
        return self.found == self.expected


def try_rule_file(path: Path, config: Config, warn: Warn) -> Iterator[Trial]:
    """Tries the file's fixtures. Its rules replace the configured ones with the same ids."""
    file = YamlFile.read(path)
    content = file.as_model(RuleFile)
    file.refuse(rule_problems(content.rules, ()))
    rules = {rule.id: rule for rule in (*config.rules, *content.rules)}
    config = config.model_copy(update={"rules": tuple(rules.values())})
    known = [obligation.id for obligation in registry.known(config)]
    file.refuse(
        (("fixtures", index, "expect", name), unknown_obligation(name, known))
        for index, fixture in enumerate(content.fixtures)
        for name in fixture.expect
        if name not in known
    )
    for index, fixture in enumerate(content.fixtures):
        place = f"{path}:{file.line_of(('fixtures', index))}"
        try:
            if fixture.file is None:
                exports = play(fixture.steps or (), fixture.ending)
            else:
                exports = list(read_files([file.beside(fixture.file)], warn))
        except StepError as error:
            file.refuse([(("fixtures", index, "steps", error.index), str(error))])
        except UserError as error:
            file.refuse([(("fixtures", index, "file"), str(error))])
        yield from try_session(place, fixture.name, exports, fixture.expect, config)


def try_session(
    place: str, name: str, exports: Iterable[Export], expect: Mapping[str, Outcome], config: Config
) -> Iterator[Trial]:
    """An obligation that the configuration turns off can be tried all the same."""
    redact = redactor(secrets.token_bytes(32), config)
    events = []
    for export in exports:
        redact.export(export)
        events += list(events_of(export))
    reports = judge_all(events, config.model_copy(update={"obligations": {}}))
    if not reports:
        raise UserError(f"{place}: it holds no agent run")
    for obligation, expected in expect.items():
        verdicts = [v for report in reports for v in report.verdicts if v.obligation == obligation]
        found = worst(verdict.result for verdict in verdicts)
        reason = next((v.explanation for v in verdicts if v.result == found), None)
        yield Trial(place, name, obligation, expected, found, reason)
