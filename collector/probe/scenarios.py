"""The built-in scenarios, and the choice among them and a user's own."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import filter as matching
from pathlib import Path

from checkrein.collector.base.errors import UserError
from checkrein.collector.config.yaml_file import nearest
from checkrein.collector.probe.scenario_file import read_scenarios
from checkrein.collector.probe.steps import Scenario

SCENARIOS = read_scenarios(Path(__file__).with_suffix(".yaml"))


def choose(files: Sequence[Path], only: Sequence[str]) -> dict[str, Scenario]:
    """The scenarios that match a pattern of `only`, or all."""
    known = dict(SCENARIOS)
    for path in files:
        known |= read_scenarios(path, taken=list(known))
    patterns = [pattern.strip() for listed in only for pattern in listed.split(",")]
    for pattern in patterns:
        if not matching(known, pattern):
            raise UserError(f"unknown scenario `{pattern}`; {nearest(pattern, known)}")
    chosen = {name for pattern in patterns or ["*"] for name in matching(known, pattern)}
    return {name: scenario for name, scenario in known.items() if name in chosen}
