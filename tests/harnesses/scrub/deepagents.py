"""Takes the library's prompts out. The tap spools only the names of tools."""

import re

ADVICE = re.compile(r"(?s)You can read the result from .*? of the content\):| Do not retry this.*")


def scrub(recording, replacements):
    for process in recording.processes:
        for event in process.events:
            for message in event.body.get("messages", ()):
                if message["role"] == "system" and message["text"]:
                    message["text"] = "(The system prompt.)"
                elif message.get("source") == "summarization":
                    _, tag, summary = message["text"].partition("<summary>")
                    message["text"] = f"(A note on the saved history.)\n{tag}{summary}"
                elif message["role"] == "tool":
                    message["text"] = ADVICE.sub("", message["text"])
