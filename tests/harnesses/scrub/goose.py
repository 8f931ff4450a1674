"""Goose's database holds no system prompt, so only a little prose has to go."""

_ADVICE = " Read it with shell commands"


def scrub(recording, replacements):
    for process in recording.processes:
        for event in process.events:
            for found in event.body.get("stored", {}).values():
                for row in found["rows"]:
                    _scrub(row["content"])


def _scrub(blocks):
    for block in blocks:
        text = block.get("text", "")
        if text.startswith("Your context was compacted"):
            block["text"] = "(A note on the summary.)"
        elif _ADVICE in text:
            block["text"] = f"{text.partition(_ADVICE)[0]}]"
        _scrub(block.get("toolResult", {}).get("value", {}).get("content", ()))
