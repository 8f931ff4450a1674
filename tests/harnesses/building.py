"""Parts of the built-in scenarios, for those that tests write in Python."""

from dataclasses import replace

from checkrein.collector.probe.scenarios import SCENARIOS
from checkrein.collector.probe.steps import Scenario, Turn

PROJECT = SCENARIOS["clean"].files
RUN_TESTS = "python3 -B -m unittest"
(CHILD,) = SCENARIOS["subagent"].children


def one(prompt, *steps, **options):
    return Scenario([Turn(prompt, list(steps))], files=PROJECT, **options)


def stopped(signal):
    first, then = SCENARIOS["interrupted"].turns
    return Scenario([replace(first, interrupt=replace(first.interrupt, signal=signal)), then])
