"""OpenCode's plugin spools no system prompt, so only a little prose has to go."""

PLACEHOLDERS = {
    "The task is working in the background.": "(Advice on background tasks.)",
    "<system-reminder>": "<system-reminder>(A mode's instructions.)</system-reminder>",
    "Continue if you have next steps": "(An instruction to continue.)",
}


def scrub(recording, replacements):
    for process in recording.processes:
        for event in process.events:
            for message in event.body.get("messages", ()):
                for part in message["parts"]:
                    _scrub_part(part)


def _scrub_part(part):
    if part.get("synthetic"):
        for opening, placeholder in PLACEHOLDERS.items():
            if part["text"].startswith(opening):
                part["text"] = placeholder
    output = part.get("output", "")
    for opening, placeholder in PLACEHOLDERS.items():
        if part.get("tool") == "task" and opening in output:
            part["output"] = f"{output.partition(opening)[0]}{placeholder}\n</task_result>\n</task>"
