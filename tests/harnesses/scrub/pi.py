"""Pi's extension spools no system prompt, but its session files hold one."""


def scrub(recording, replacements):
    for process in recording.processes:
        for rows in process.rows.values():
            for row in rows:
                _scrub_system(row.get("message") or row.get("systemMessage") or {})


def _scrub_system(message):
    if message.get("role") != "system":
        return
    message["content"] = ""
    message["sections"] = dict.fromkeys(message.get("sections", ()), "(Instructions.)")
    message["toolsAdded"] = [{"name": tool["name"]} for tool in message.get("toolsAdded", ())]
