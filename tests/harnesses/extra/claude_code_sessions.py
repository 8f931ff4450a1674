"""Records the sessions of Claude Code that a fixed list of steps cannot describe.

python -m tests.harnesses.extra.claude_code_sessions
"""

import json
import re
import time
from contextlib import closing
from unittest.mock import patch

from checkrein.collector.probe.drivers.claude_code import ClaudeCode
from checkrein.collector.probe.stage import Outcome, staged
from checkrein.collector.probe.steps import Fail, Say, do, shell
from tests.harnesses import interactive, pinned, record
from tests.harnesses.extra.claude_code import one
from tests.harnesses.terminal import Terminal

ESCAPE, ENTER, UP, CLEAR_LINE = "\x1b", "\r", "\x1b[A", "\x15"
JOB_STOPPED = one(
    "Start the server, then stop it.",
    do("background", command="sleep 60"),
    do("stop"),
    Say("I stopped it."),
)


class StopsJobs(ClaudeCode):
    def native_call(self, kind, given, request):
        if kind == "stop":
            return "TaskStop", {"task_id": re.findall(r"ID: (\w+)", json.dumps(request))[-1]}
        return super().native_call(kind, given, request)


def pause(seconds):
    return shell(f"python3 -c 'import time; time.sleep({seconds})'")


def at_the_keyboard(stage):
    asking = {"permissions": {"ask": ["Bash(touch *)"], "defaultMode": "acceptEdits"}}
    argv = [stage.driver.program, "--settings", json.dumps(asking)]
    with closing(Terminal(argv, stage.workspace.project, stage.env)) as terminal:

        def enter(line, *steps, until=""):
            if steps:
                stage.script.load(steps)
            interactive.enter(terminal, line)
            terminal.wait_for(until)
            terminal.watch(2)

        def press(*keys):
            for key in keys:
                terminal.press(key)
                terminal.watch(1.5)

        terminal.wait_for(interactive.READY["claude-code"])
        enter("Take your time.", pause(6), Say("Both noted."))
        enter("And keep it short.", until="Both noted.")
        enter("Take longer.", pause(60))
        press(ESCAPE)
        enter("Make two files.", shell("touch a"), shell("touch b"), until="Do you want")
        press(ENTER)
        terminal.wait_for("Do you want")
        press(ESCAPE)
        press("!")
        enter("echo hi", Say("You said hi."), until="You said hi.")
        enter("Never mind this.", *[Fail(429)] * 9)
        press(ESCAPE, CLEAR_LINE)
        export = do("background", command="sleep 9")
        enter("Start the export.", export, Say("It has started."), until="It has started.")
        enter("Say hello.", Say("Hello."), Say("The export ended."), until="The export ended.")
        enter("Undo this.", Say("As you wish."), until="As you wish.")
        enter("/rewind")
        press(UP, ENTER, ENTER, CLEAR_LINE)
        enter("This instead.", Say("Very well."), until="Very well.")
        enter("/compact", until="Compacted")
        assert "hook" not in terminal.text.lower(), terminal.text
        assert "tap" not in terminal.text.lower(), terminal.text
        server = do("background", command="sleep 300")
        enter("Start the server.", server, Say("It is up."), until="It is up.")
        enter("/exit", until="Exit and stop")
        press(ENTER)
        return Outcome(terminal.wait_for_exit(), terminal.text, "", time.time_ns())


def save(name, scenario, *, in_terminal=False):
    with staged(StopsJobs, scenario, pinned.executable(ClaudeCode)) as stage:
        recording = record.record(stage, in_terminal=in_terminal)
    requests = json.dumps([exchange.request for exchange in stage.script.log])
    assert "checkrein" not in requests.lower()
    path = record.RECORDINGS / "claude-code" / f"{name}.json"
    record.save(path, record.publishable(recording, stage))


if __name__ == "__main__":
    save("job-stopped", JOB_STOPPED)
    with patch.object(interactive, "converse", at_the_keyboard):
        save("keyboard", one(""), in_terminal=True)
