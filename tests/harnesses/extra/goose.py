"""Situations that only Goose's shim has to cope with."""

from checkrein.collector.probe.steps import Say, Scenario, Turn, do, shell
from tests.harnesses.building import CHILD, PROJECT


def _in_background(*then):
    start = do("raw", name="delegate", arguments={"instructions": CHILD, "async": True})
    return Turn("Have a sub-agent count the lines.", [start, *then, Say("It is under way.")])


SCENARIOS = {
    "turn-limit": Scenario(
        [Turn("Look around.", [shell("ls"), shell("pwd"), shell("ls -a"), Say("Seen.")])],
        files=PROJECT,
        flags=("--max-turns", "2"),
    ),
    "dropped-subagent": Scenario(
        [_in_background(shell("sleep 2"))],
        files=PROJECT,
        children={CHILD: [shell("sleep 20"), Say("2 lines.")]},
    ),
    "background-subagent": Scenario(
        [_in_background(shell("sleep 5"))],
        files=PROJECT,
        children={CHILD: [shell("wc -l calc.py"), Say("2 lines.")]},
    ),
    "no-session": Scenario(
        [Turn("List the files.", [shell("ls"), Say("Listed.")])],
        files=PROJECT,
        flags=("--no-session",),
    ),
}
