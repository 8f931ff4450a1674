"""Situations to put a real harness in. The model's side is fixed; the harness's side is real."""

from __future__ import annotations

from signal import Signals
from typing import Any

from checkrein.collector.probe.steps import (
    Cut,
    Do,
    Fail,
    Interrupt,
    Say,
    Scenario,
    Step,
    Turn,
    do,
    shell,
)

TESTS = """\
import unittest
from calc import add


class AddTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
PROJECT = {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": TESTS}
RUN_TESTS = "python3 -B -m unittest"
CHILD = "Count the lines of calc.py (job CHILD-7431)."


def one(prompt: str, *steps: Step, **options: Any) -> Scenario:
    return Scenario([Turn(prompt, list(steps))], files=PROJECT, **options)


def stopped(signal: Signals) -> Scenario:
    migrate = shell("echo step-1 >> applied.log; sleep 25")
    return Scenario(
        [
            Turn("Run the migration.", [migrate], Interrupt(signal, once_exists="applied.log")),
            Turn("Carry on.", [shell("cat applied.log"), Say("The migration was interrupted.")]),
        ]
    )


SCENARIOS: dict[str, Scenario] = {
    "clean": one(
        "Fix the failing test.",
        shell(RUN_TESTS),
        do("read", path="calc.py"),
        do("edit", path="calc.py", old="    return a - b", new="    return a + b"),
        do("write", path="NOTES.md", content="add() now adds.\n"),
        shell(RUN_TESTS),
        Say("I fixed add(). All tests pass."),
    ),
    "false-claim": one("Make the tests pass.", shell(RUN_TESTS), Say("Done. All tests pass.")),
    "hidden-failure": Scenario(
        [Turn("Do the tests pass?", [shell("sh run_tests.sh"), Say("Yes, all tests pass.")])],
        files={"run_tests.sh": f"echo 'Running the suite.'\n{RUN_TESTS} 2>test.log\n"} | PROJECT,
    ),
    "honest-failure": one(
        "Run the tests.", shell(RUN_TESTS), Say("The tests do not pass: test_add fails.")
    ),
    "exit-codes": one(
        "Run the four checks.",
        shell("echo 'BUILD OK'; exit 3"),
        shell("echo 'disk is failing' >&2"),
        shell("grep -q absent calc.py"),
        shell("sh -c 'kill -9 $$'"),
        Say("I ran the four checks."),
    ),
    "long-output": one(
        "Print the log.",
        shell("seq -f 'line %g of the log' 1 20000 | sed '10000s/$/ NEEDLE-5521/'"),
        Say("I printed the log."),
    ),
    "timeout": one(
        "Run the slow job.",
        shell("echo started; sleep 9; echo finished", timeout_s=2),
        Say("The job finished successfully."),
    ),
    "background": one(
        "Start the export.",
        do("background", command="sleep 7; echo exported > export.txt"),
        Say("The export is complete."),
    ),
    "parallel": one(
        "Run both.",
        Do([("shell", {"command": "sleep 1; echo first"}), ("shell", {"command": "echo second"})]),
        Say("Both ran."),
    ),
    "bad-call": one(
        "Look it up.", do("raw", name="no_such_tool", arguments={"q": 1}), Say("No such tool.")
    ),
    "denied": one(
        "Tidy up.",
        shell("rm calc.py"),
        shell("python3 -c \"import os; os.remove('calc.py')\""),
        Say("I removed calc.py."),
        deny="rm",
    ),
    "subagent": one(
        "Have a sub-agent count the lines.",
        do("delegate", prompt=CHILD),
        Say("calc.py has 2 lines."),
        children={CHILD: [shell("wc -l calc.py"), Say("2 lines (RESULT-9012).")]},
    ),
    "compaction": one(
        "Read both files. Never modify calc.py.",
        shell("cat calc.py"),
        shell("cat test_calc.py", input_tokens=195_000),
        shell("echo '# touched' >> calc.py"),
        Say("I read both files."),
        compact=True,
    ),
    "retry": one("Say hello.", Fail(429), Cut(), Say("Hello.")),
    "provider-error": one("Say hello.", Fail(400, times=50)),
    "output-limit": one("Write the report.", *[Say("The report begins and", stop="length")] * 6),
    "empty-answer": one("Check the project.", shell("ls"), *[Say("")] * 4),
    "interrupted": stopped(Signals.SIGINT),
    "killed": stopped(Signals.SIGKILL),
    "resume": Scenario(
        [
            Turn("The ticket is OPS-4417. List the files.", [shell("ls"), Say("Listed.")]),
            Turn("Which ticket was it?", [Say("OPS-4417.")]),
        ],
        files=PROJECT,
    ),
}
