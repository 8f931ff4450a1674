"""An agent that emits only the standard spans, as OTLP/JSON. It needs nothing but Python.

python agent.py COMMAND ANSWER [STATUS]
"""

import json
import os
import secrets
import subprocess
import sys
import time
import urllib.request

command, answer, *status = sys.argv[1:]
trace, root = secrets.token_hex(16), secrets.token_hex(8)


def span(operation, began, attributes):
    attributes = {"gen_ai.operation.name": operation, **attributes}
    is_root = operation == "invoke_agent"
    return {
        "traceId": trace,
        "spanId": root if is_root else secrets.token_hex(8),
        "parentSpanId": "" if is_root else root,
        "name": operation,
        "startTimeUnixNano": str(began),
        "endTimeUnixNano": str(time.time_ns()),
        "attributes": [
            {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": value}}
            for key, value in attributes.items()
        ],
    }


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


began = time.time_ns()
done = subprocess.run(command, shell=True, stdout=subprocess.DEVNULL)
tool = {
    "gen_ai.tool.name": "bash",
    "gen_ai.tool.call.id": "call1",
    "gen_ai.tool.call.arguments": json.dumps({"command": command}),
    "process.exit.code": done.returncode,
}
run = {
    "gen_ai.input.messages": said("user", "Do the work."),
    "gen_ai.output.messages": said("assistant", answer),
}
spans = [span("execute_tool", began, tool), span("invoke_agent", began, run)]
resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "in-house"}}]}
request = urllib.request.Request(
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces",
    json.dumps(
        {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
    ).encode(),
    {"Content-Type": "application/json"},
)
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
print(answer)
sys.exit(int(*status))
