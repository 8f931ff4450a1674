"""The base of a translator whose tap runs inside the harness, and so knows its process."""

from __future__ import annotations

from checkrein.shims.translation.builder import from_source
from checkrein.shims.translation.translator import Events, Json, Tapped, Translator


class PluginTranslator(Translator):
    """Abandons what a process left open once another is heard from, or the session is closed."""

    launch: str | None = None  # the process that was last heard from
    last_ns: int = 0

    def take(self, body: Json) -> Events:
        """Translates an event, by its own time: a file's is only as fine as the kernel's tick."""
        raise NotImplementedError

    def abandon(self, time_ns: int) -> Events:
        raise NotImplementedError

    def tapped(self, event: Tapped) -> Events:
        return from_source("plugin", self.take(event.body))

    def close(self, time_ns: int) -> Events:
        return from_source("plugin", self.abandon(max(time_ns, self.last_ns)))

    def heard_from(self, launch: Json) -> Events:
        if launch["id"] != self.launch:
            yield from self.abandon(self.last_ns)
        self.launch, self.version = launch["id"], launch.get("version") or self.version
