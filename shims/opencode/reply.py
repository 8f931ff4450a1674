"""One assistant message: its attempts at a model request, and what the model said."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.semconv.events import ModelCall, Usage
from checkrein.semconv.messages import Part
from checkrein.shims.translation.parts import model_output
from checkrein.shims.translation.providers import finish_reasons, unless_zero, usage_from
from checkrein.shims.translation.translator import Json, State


class Reply(State):
    id: str
    is_summary: bool = False
    attempts: int = 0
    request: ModelCall | None = None  # the attempt under way
    parts: dict[str, Part] = {}
    last_part_ns: int | None = None

    @property
    def texts(self) -> list[str]:
        return [part.text for part in self.parts.values() if part.type == "text" and part.text]

    @property
    def tools_called(self) -> list[str | None]:
        return [part.name for part in self.parts.values() if part.type == "tool_call"]

    def hear(self, part_id: str, part: Part, time_ns: int) -> None:
        self.parts[part_id], self.last_part_ns = part, time_ns

    def end_attempt(
        self, time_ns: int, ended: Json | None = None, error: Json | None = None
    ) -> Iterator[ModelCall]:
        call, self.request = self.request, None
        if call is None:
            return
        finish: str = (ended or {}).get("finish") or ""
        # OpenCode closes a message only once its tools have run, long after the model has finished.
        call.end_ns = self.last_part_ns if self.tools_called else time_ns
        said = [part for part in self.parts.values() if part.type != "text" or part.text]
        if said or finish:
            call.output = model_output(said)
        if ended and finish:
            call.finish_reasons = finish_reasons(finish)
            call.usage = usage_of(ended.get("tokens") or {})
        if error and finish in ("", "error"):
            call.error_type, call.error = type_of(error), error.get("message")
            call.finish_reasons = ["error"]
        yield call


def type_of(error: Json) -> str:
    """The error's type. Whatever a provider answers is an `APIError`, so its status says more."""
    return str(error.get("statusCode") or error["name"])


def usage_of(tokens: Json) -> Usage | None:
    """The tokens as a usage. OpenCode counts reasoning tokens apart."""
    cache, reasoning = tokens.get("cache", {}), tokens.get("reasoning", 0)
    fresh, output = tokens.get("input", 0), tokens.get("output", 0) + reasoning
    read, written = cache.get("read", 0), cache.get("write", 0)
    return unless_zero(usage_from(fresh, read, written, output, reasoning))
