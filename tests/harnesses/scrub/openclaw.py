"""OpenClaw's plugin spools no system prompt, so only a little prose has to go."""

import re

PLACEHOLDERS = {
    r"\[Queued user message from[^\]]*\]": "[(A note on a queued message.)]",
    r"Continue the current task from the existing transcript.*": "(An instruction to continue.)",
    r"The command was terminated, but external.*": "(Advice on a command that was stopped.)",
    r"Use process \(list/.*": "(Advice on following it up.)",
    r"OpenClaw selected its Linux OOM-score wrapper.*": "(Advice on this signal.)",
}


def scrub(recording, replacements):
    for process in recording.processes:
        for event in process.events:
            event.body = _scrubbed(event.body)


def _scrubbed(value):
    if isinstance(value, dict):
        return {key: _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    if isinstance(value, str):
        for pattern, placeholder in PLACEHOLDERS.items():
            value = re.sub(pattern, placeholder, value, flags=re.DOTALL)
    return value
