"""Situations that are particular to OpenClaw."""

from checkrein.collector.probe.steps import Say, do, shell
from tests.harnesses.building import one

PATCH = "*** Begin Patch\n*** Add File: NOTES.md\n+add() subtracts.\n*** End Patch"

SCENARIOS = {
    "other-tools": one(
        "Take notes.",
        do("background", command="sleep 1; exit 4"),
        do("background", command="true"),
        shell("sleep 6; echo DB_PASSWORD=correct-horse-battery"),
        do("raw", name="process", arguments={"action": "list"}),
        do("raw", name="apply_patch", arguments={"input": PATCH}),
        do("raw", name="tool_call", arguments={"id": "get_goal", "args": {}}),
        do("raw", name="edit", arguments={"path": 7}),
        do("read", path="absent.py"),
        Say("I took notes."),
    ),
}
