"""Claude Code's hook events and transcript rows, as events."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.semconv.events import Event
from checkrein.shims.translator import Json, Tapped, Translator


class ClaudeCodeTranslator(Translator):
    @classmethod
    def session_of(cls, body: Json) -> str | None:
        return body.get("session_id") or body.get("sessionId")

    def tapped(self, event: Tapped) -> Iterator[Event]:
        for key in ("transcript_path", "agent_transcript_path"):
            if (path := event.body.get(key)) and path not in self.transcripts:
                self.transcripts.append(path)
        yield from ()
