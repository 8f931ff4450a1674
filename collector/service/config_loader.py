"""Reads the configuration file and the rule files that it lists."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from fnmatch import filter as matching
from pathlib import Path

from pydantic import BaseModel

from checkrein.collector.config import Config
from checkrein.collector.config.policy import Forbidden
from checkrein.collector.config.rules import RuleFile
from checkrein.collector.config.tokens import unlike_namesakes
from checkrein.collector.config.yaml_file import Problem, YamlFile
from checkrein.collector.evaluation.registry import known
from checkrein.collector.evaluation.validate import rule_problems, unknown_obligation
from checkrein.shims import registry
from checkrein.shims.home import Home

log = logging.getLogger(__name__)


def load_config(home: Home, path: Path | None = None) -> Config:
    """Reads `path`, else $CHECKREIN_CONFIG, else the home's config.yaml if there is one.

    Never from the working folder, which the agent under test can write to. In the result, `rules`
    includes those of the rule files, and `rule_files` holds their whole paths.
    """
    named = path or os.environ.get("CHECKREIN_CONFIG")
    path = Path(named) if named else home.root / "config.yaml"
    if not (named or os.path.lexists(path)):
        return Config()
    file = YamlFile.read(path)
    config = file.as_model(Config)
    file.refuse([*rule_problems(config.rules, ()), *_unusable_limits(config.forbidden)])
    config = _with_rule_files(config, file)
    file.refuse([*_unknown_obligations(config), *unlike_namesakes(config.tokens)])
    _warn_of_mistyped_harnesses(config, file)
    exporters, tokens = _with_paths(config.exporters, file), _with_paths(config.tokens, file)
    receivers = _with_paths(config.alerts.receivers, file)
    alerts = config.alerts.model_copy(update={"receivers": receivers})
    return config.model_copy(update={"exporters": exporters, "alerts": alerts, "tokens": tokens})


def _with_paths(sections: Iterable[BaseModel], file: YamlFile) -> tuple[BaseModel, ...]:
    """The sections, with their paths taken from the file's folder."""
    return tuple(
        one.model_copy(update={k: file.beside(str(v)) for k, v in one if isinstance(v, Path)})
        for one in sections
    )


def _with_rule_files(config: Config, file: YamlFile) -> Config:
    rules, paths = config.rules, [file.beside(name) for name in config.rule_files]
    file.refuse(
        (("rule_files", index), f"there is no file {path}")
        for index, path in enumerate(paths)
        if not os.path.isfile(path)  # noqa: PTH113, as that raises on a name that is too long
    )
    for listed in map(YamlFile.read, paths):
        more = listed.as_model(RuleFile).rules
        listed.refuse(rule_problems(more, rules))
        rules += more
    return config.model_copy(update={"rules": rules, "rule_files": tuple(map(str, paths))})


def _unusable_limits(forbidden: Forbidden) -> Iterator[Problem]:
    for index, pattern in enumerate(forbidden.paths):
        from pathspec import GitIgnoreSpec  # large, and only for configured limits

        try:
            GitIgnoreSpec.from_lines([pattern])
        except ValueError:
            yield ("forbidden", "paths", index), f"`{pattern}` is not a .gitignore pattern"
    for index, command in enumerate(forbidden.commands):
        if not command.strip():
            yield ("forbidden", "commands", index), "a forbidden command is empty"


def _warn_of_mistyped_harnesses(config: Config, file: YamlFile) -> None:
    """Warns of a likely typo, and does not refuse it: an in-house harness may have any name."""
    for index, suppression in enumerate(config.suppressions):
        if meant := suppression.mistyped_for(registry.NAMES):
            log.warning(
                "%s:%d: unknown harness `%s`; did you mean `%s`? If it is your own, add "
                "`in_house: true`",
                *(file.path, file.line_of(("suppressions", index, "harness"))),
                *(suppression.harness, meant),
            )


def _unknown_obligations(config: Config) -> Iterator[Problem]:
    ids = [obligation.id for obligation in known(config)]
    for name in config.obligations:
        if name not in ids:
            yield ("obligations", name), unknown_obligation(name, ids)
    for index, rate in enumerate(config.alerts.rates):
        if rate.obligation is not None and rate.obligation not in ids:
            yield ("alerts", "rates", index, "obligation"), unknown_obligation(rate.obligation, ids)
    for index, suppression in enumerate(config.suppressions):
        if not matching(ids, name := suppression.obligation):
            yield ("suppressions", index, "obligation"), unknown_obligation(name, ids)
