"""Takes dsh's own prose out of its records, and the chunks that repeat each reply."""

PLACEHOLDERS = {
    "Current runtime context.": "(The runtime context.)",
    "Your parent agent id is": "(How to report to the parent.)",
    "This is an automatically generated checkpoint": "(A checkpoint follows.)",
}
ADVICE = ("\nThe command keeps running", " Decide whether to retry", "[sandbox: escalation")


def scrub(recording, replacements):
    for process in recording.processes:
        for event in process.events:
            _scrub(event.body)
        for rows in process.rows.values():
            for row in rows:
                _scrub_row(row)
                _scrub(row)


def _scrub_row(row):
    data = row.get("data", {})
    if row["type"] == "system/message":
        data["message"]["content"] = [{"type": "text", "text": "(Instructions.)"}]
    elif row["type"] == "session/title-llm-request":
        data.clear()
    elif row["type"] == "request/header":
        data["header"]["tools"] = [{"name": tool["name"]} for tool in data["header"]["tools"]]
    if "stream" in data:
        data["stream"] = data["stream"][-1:]


def _scrub(value):
    if isinstance(value, dict):
        value.pop("sections", None)
        for key, text in value.items():
            if isinstance(text, str):
                value[key] = _without_prose(text)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _scrub(item)


def _without_prose(text):
    for opening, placeholder in PLACEHOLDERS.items():
        if text.startswith(opening):
            return placeholder
    for advice in ADVICE:
        before, found, after = text.partition(advice)
        if found:
            text = before.rstrip() + "".join(after.partition("\n")[1:])
    return text
