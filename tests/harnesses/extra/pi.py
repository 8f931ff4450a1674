"""What only Pi can be made to do."""

from signal import Signals

from checkrein.collector.probe.steps import Do, Say, do, shell
from tests.harnesses.building import CHILD, one, stopped

OTHER = "Count the words of calc.py (job CHILD-5120)."
CHILDREN = {CHILD: [Say("2 lines (RESULT-9012).")], OTHER: [Say("7 words (RESULT-3307).")]}
CHAIN = [{"agent": "worker", "task": task} for task in CHILDREN]
SCRIPT = 'await tools.bash({command: "echo broken; exit 3"}); return "Checked."'

SCENARIOS = {
    "terminated": stopped(Signals.SIGTERM),
    "two-subagents": one(
        "Have the lines and the words counted.",
        Do([("delegate", {"prompt": task}) for task in CHILDREN]),
        Say("2 lines and 7 words."),
        children=CHILDREN,
    ),
    "chain": one(
        "Have the lines and then the words counted.",
        do("raw", name="subagent", arguments={"chain": CHAIN}),
        Say("7 words."),
        children=CHILDREN,
    ),
    "script": one(
        "Run the check.",
        do("raw", name="codemode", arguments={"code": SCRIPT}),
        Say("I ran it."),
        flags=["--tools", "bash,codemode"],
    ),
    "named-session": one(
        "List the files.", shell("ls"), Say("Listed."), flags=["--session-id", "a"]
    ),
}
