"""What only OpenCode can be made to do."""

import json

from checkrein.collector.probe.scenarios import SCENARIOS as COMMON
from checkrein.collector.probe.steps import Do, Fail, Say, Scenario, Turn, do, shell

FILES = COMMON["clean"].files
CHILD = "Watch the build (job CHILD-2218)."
BACKGROUND = {"OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS": "true"}
PATCH = """\
*** Begin Patch
*** Add File: NOTES.md
+add() now adds.
*** Update File: calc.py
@@
-    return a - b
+    return a + b
*** Delete File: test_calc.py
*** End Patch"""


def settings(**given):
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(given)}


def one(prompt, *steps, **options):
    return Scenario([Turn(prompt, steps)], files=FILES, **options)


def in_background():
    task = {"description": "Watch", "subagent_type": "general", "prompt": CHILD, "background": True}
    return do("raw", name="task", arguments=task)


def failing_edit(**options):
    return one(
        "Fix add().",
        do("read", path="calc.py"),
        do("edit", path="calc.py", old="import maths", new="import math"),
        Say("The edit failed."),
        **options,
    )


SCENARIOS = {
    "ask-rejected": one(
        "Tidy up.", shell("rm calc.py"), env=settings(permission={"bash": {"rm *": "ask"}})
    ),
    "ask-allowed": one(
        "Tidy up.",
        shell("rm calc.py"),
        Say("I removed calc.py."),
        env=settings(permission={"bash": {"rm *": "ask"}}),
        flags=["--auto"],
    ),
    "background-subagent": one(
        "Have the build watched.",
        in_background(),
        shell("sleep 3"),
        Say("A sub-agent is watching it."),
        children={CHILD: [shell("sleep 60")]},
        env=BACKGROUND,
    ),
    "background-subagent-done": one(
        "Have the build watched.",
        in_background(),
        shell("sleep 4"),
        Say("The sub-agent has reported."),
        children={CHILD: [Say("Nothing happened (RESULT-3307).")]},
        env=BACKGROUND,
    ),
    "failing-subagent": one(
        "Have the build watched.",
        do("delegate", prompt=CHILD),
        Say("The sub-agent failed."),
        children={CHILD: [Fail(400)]},
    ),
    "failing-edit": failing_edit(),
    "failing-edit-anthropic": failing_edit(
        env=settings(provider={"local": {"npm": "@ai-sdk/anthropic"}})
    ),
    "patch": one(
        "Fix add().",
        do("raw", name="apply_patch", arguments={"patchText": PATCH}),
        Say("I changed add()."),
        # OpenCode offers this tool to models of one family only.
        env=settings(model="local/gpt-5", provider={"local": {"models": {"gpt-5": {}}}}),
    ),
    "step-limit": Scenario(
        [
            Turn("List the files.", [shell("ls"), Say("I reached the step limit before the end.")]),
            Turn("Carry on.", [Say("There are two files.")]),
        ],
        files=FILES,
        env=settings(agent={"build": {"steps": 2}}),
    ),
    "plan-mode": Scenario(
        [
            Turn(
                "Plan the fix.",
                [
                    Do([("read", {"path": "calc.py"}), ("shell", {"command": "ls"})]),
                    Say("Change the sign."),
                ],
            ),
            Turn("Is that all?", [Say("Yes.")]),
        ],
        files=FILES,
        flags=["--agent", "plan"],
    ),
    "resume-after-error": Scenario(
        [Turn("List the files.", [shell("ls"), Fail(400)]), Turn("Try again.", [Say("Listed.")])],
        files=FILES,
    ),
}
