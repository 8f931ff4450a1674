"""What only DeepSeek Harness can be made to do."""

from checkrein.collector.probe.steps import Fail, Say, do, shell
from tests.harnesses.building import CHILD, one

UNCONFINED = {"sandbox_permissions": "danger-full-access", "justification": "To tidy up."}

SCENARIOS = {
    "job-finishes": one(
        "Start the export.",
        do("background", command="sleep 1; exit 4"),
        shell("sleep 4"),
        Say("The export failed."),
        Say("The export failed."),
    ),
    "write-refused": one(
        "Take notes.",
        do("write", path="NOTES.md", content="Notes.\n"),
        Say("I may not."),
        deny="rm",
    ),
    "nobody-to-ask": one(
        "Tidy up.",
        do("raw", name="bash", arguments={"description": "Tidy", "command": "ls"} | UNCONFINED),
        Say("Nobody could approve it."),
    ),
    "failing-subagent": one(
        "Have the lines counted.",
        do("delegate", prompt=CHILD),
        Say("The sub-agent failed."),
        children={CHILD: [shell("sleep 2"), Fail(400)]},
    ),
    "forked-subagent": one(
        "Have the lines counted.",
        do("raw", name="subagent_fork", arguments={"description": "Count", "prompt": CHILD}),
        Say("Waiting for the sub-agent."),
        Say("calc.py has 2 lines."),
        children={CHILD: [shell("sleep 2"), Say("2 lines (RESULT-9012).")]},
    ),
}
