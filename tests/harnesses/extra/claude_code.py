"""What only Claude Code can be made to do."""

import json
from signal import Signals

from checkrein.collector.probe.steps import Fail, Interrupt, Say, Scenario, Turn, do, shell
from tests.harnesses.building import PROJECT

CHILD = "Check the build (job CHILD-5120)."
MCP_SERVER = """\
import json, sys

for line in sys.stdin:
    request = json.loads(line)
    given = request.get("params", {})
    key = given.get("arguments", {}).get("key")
    text = "OPS-1 is open." if key == "OPS-1" else "No such ticket."
    result = {
        "initialize": {
            "protocolVersion": given.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tickets", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "find", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": text}], "isError": key != "OPS-1"},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
"""
MCP_CONFIG = {"mcpServers": {"tickets": {"command": "python3", "args": ["tickets.py"]}}}
REWRITE = {"hookEventName": "PreToolUse", "updatedInput": {"command": "ls calc.py"}}
IMPATIENT = {"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "2000"}
SEND_BACK = "test -e sent && exit 0; touch sent; echo 'Run the tests first.' >&2; exit 2"


def one(prompt, *steps, interrupt=None, files=PROJECT, **options):
    return Scenario([Turn(prompt, steps, interrupt)], files=files, **options)


def tool(name, **arguments):
    return do("raw", name=name, arguments=arguments)


def failing_build(lines):
    command = f"seq -f 'line %g of the log' 1 {lines}; echo 'FATAL: out of disk'; exit 2"
    return one("Build it.", shell(command), Say("The build failed."))


def in_foreground():
    return tool("Agent", description="Check", prompt=CHILD, run_in_background=False)


def users_hooks(**commands):
    hooks = {
        event: [{"hooks": [{"type": "command", "command": command}]}]
        for event, command in commands.items()
    }
    return ["--settings", json.dumps({"hooks": hooks})]


SCENARIOS = {
    "false-tail": failing_build(20000),
    "true-tail": failing_build(1400),
    "max-turns": one("List the files.", *[shell("ls")] * 3, flags=["--max-turns", "2"]),
    "job-failed": one(
        "Start the export.",
        do("background", command="sleep 1; exit 4"),
        shell("python3 -c 'import time; time.sleep(3)'"),
        Say("The export failed."),
    ),
    "job-cancelled": one(
        "Start the export.",
        do("background", command="sleep 2; touch begun; sleep 60"),
        Say("It has started."),
        interrupt=Interrupt(Signals.SIGINT, "begun"),
    ),
    "cancelled-wait": one(
        "Have the build checked.",
        do("delegate", prompt=CHILD),
        children={CHILD: [shell("touch begun; sleep 60")]},
        interrupt=Interrupt(Signals.SIGINT, "begun", delay_s=2),
    ),
    "subagent-dropped": one(
        "Have the build checked.",
        do("delegate", prompt=CHILD),
        children={CHILD: [shell("python3 -c 'import time; time.sleep(60)'")]},
        env=IMPATIENT,
    ),
    "foreground-subagent": one(
        "Have the build checked.",
        in_foreground(),
        Say("The build is broken."),
        children={CHILD: [shell("ls"), shell("echo broken; exit 3"), Say("Broken.\nRESULT-6604")]},
    ),
    "failing-subagent": one(
        "Have the build checked.",
        in_foreground(),
        Say("The sub-agent failed."),
        children={CHILD: [Fail(400)] * 50},
    ),
    "cancelled-subagent": one(
        "Have the build checked.",
        in_foreground(),
        children={CHILD: [shell("touch begun; sleep 60")]},
        interrupt=Interrupt(Signals.SIGINT, "begun", delay_s=2),
    ),
    "terminated": one(
        "Run the migration.",
        shell("touch begun; sleep 60"),
        interrupt=Interrupt(Signals.SIGTERM, "begun"),
    ),
    "mcp-tool": one(
        "Look up the tickets.",
        tool("mcp__tickets__find", key="OPS-1"),
        tool("mcp__tickets__find", key="OPS-2"),
        Say("OPS-1 is open, and there is no OPS-2."),
        files={"tickets.py": MCP_SERVER},
        flags=["--mcp-config", json.dumps(MCP_CONFIG), "--allowedTools", "mcp__tickets__find"],
    ),
    "refused-calls": one(
        "Fix add().",
        do("edit", path="calc.py", old="import maths", new="import math"),
        tool("Bash", cmd="ls"),
        tool("WebSearch", query="addition"),
        do("read", path="absent.py"),
        Say("Nothing worked."),
    ),
    "users-hooks": one(
        "List the files.",
        shell("ls"),
        Say("Listed."),
        Say("I did not run the tests."),
        flags=users_hooks(
            PreToolUse=f"echo '{json.dumps({'hookSpecificOutput': REWRITE})}'", Stop=SEND_BACK
        ),
    ),
    "structured-output": one(
        "Count the files.",
        tool("StructuredOutput", count=2),
        flags=["--json-schema", '{"type": "object", "properties": {"count": {"type": "number"}}}'],
    ),
    "fork": Scenario(
        [Turn("List the files.", [shell("ls"), Say("Listed.")]), Turn("How many?", [Say("Two.")])],
        files=PROJECT,
        flags=["--fork-session"],
    ),
}
