"""How OpenCode turns its stored messages into a request, and what is new in each request."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.semconv.events import ModelCall
from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.parts import call_part, tool_result
from checkrein.shims.translation.request_diff import Sent
from checkrein.shims.translation.translator import Json

ABORTED = "MessageAbortedError"
# The SDKs that put an error flag on the wire. Chat Completions and Responses have none.
_FLAGGING_PROTOCOLS = ("@ai-sdk/anthropic", "@ai-sdk/google-vertex/anthropic")
_CLEARED = "[Old tool result content cleared]"
_UNSETTLED = "[Tool execution was interrupted]"
_STAND_INS = {
    "compaction": "What did we do so far?",
    "subtask": "The following tool was executed by the user",
}
# These reach the model as text parts of their own.
_INLINED_FILES = ("text/plain", "application/x-directory")
# Only the opening of what OpenCode appends, as the assistant, once an agent's `steps` are used up.
_STEP_LIMIT = Message(
    role="assistant",
    parts=[Part(type="text", content="CRITICAL - MAXIMUM STEPS REACHED", cut=True)],
    harness_made=True,
)


class History(Sent):
    """What one session's last request held. A group is the messages made from a stored one."""

    launch: str | None = None
    protocol: str | None = None

    def fill_in(self, call: ModelCall, request: Json, *, out_of_steps: bool) -> None:
        """Fills in the request's input. It stays empty if it builds on one that was not seen."""
        launch, protocol = request["launch"], request.get("protocol")
        made = [_messages_of(stored, protocol) for stored in request["messages"]]
        made += [[_STEP_LIMIT]] if out_of_steps else []
        reason, self.broken = self._reason(request), launch["id"] != self.launch
        rewritten = self.advance(call, request["kept"], made)
        if self.broken:
            self.launch = None
            return
        call.history_note = reason if rewritten else None
        call.history_assumed = launch.get("past")
        call.compacted = call.history_note == "compaction" or None
        # Only another plugin can rewrite the history with nothing to record it.
        unexplained = rewritten and reason is None and launch.get("otherPlugins")
        call.grade = "approximate" if unexplained else "reconstructed"
        self.launch, self.protocol = launch["id"], protocol
        self.note = "step_limit" if out_of_steps else None

    def _reason(self, request: Json) -> str | None:
        parts = [part for stored in request["messages"] for part in stored["parts"]]
        if has_compaction(request["messages"]) and self.note != "rewind":
            return "compaction"
        if any(part.get("cleared") for part in parts):
            return self.note or "pruned"
        return self.note or (
            "provider_changed" if request.get("protocol") != self.protocol else None
        )


def has_compaction(messages: list[Json]) -> bool:
    return any(part["type"] == "compaction" for stored in messages for part in stored["parts"])


def is_harness_made(stored: Json) -> bool:
    return all(part.get("synthetic") or part["type"] == "compaction" for part in stored["parts"])


def prompt_text(stored: Json) -> str:
    """What the prompt's author wrote, without the files that OpenCode read into it."""
    made = is_harness_made(stored)
    texts = (part for part in stored["parts"] if _is_sent_text(part))
    return "\n".join(part["text"] for part in texts if made or not part.get("synthetic"))


def _messages_of(stored: Json, protocol: str | None) -> list[Message]:
    if stored["role"] == "user":
        parts = list(_user_parts(stored))
        made = is_harness_made(stored) or None
        return [Message(role="user", parts=parts, harness_made=made)] if parts else []
    if stored.get("error") not in (None, ABORTED):
        return []
    return [message for step in _steps(stored) for message in _step_messages(step, protocol)]


def _user_parts(stored: Json) -> Iterator[Part]:
    for part in stored["parts"]:
        if _is_sent_text(part):
            yield Part(type="text", content=part["text"])
        elif part["type"] in _STAND_INS:
            yield Part(type="text", content=_STAND_INS[part["type"]])
        elif part["type"] == "file" and (mime := part.get("mime", "")) not in _INLINED_FILES:
            yield Part(type="image" if mime.startswith("image/") else "file")


def _is_sent_text(part: Json) -> bool:
    # A mode's reminder is left out: it is a system prompt, and moves on with the last message.
    if part["type"] != "text" or part.get("ignored") or not part.get("text"):
        return False
    return not (part.get("synthetic") and part["text"].lstrip().startswith("<system-reminder>"))


def _steps(stored: Json) -> list[list[Json]]:
    steps: list[list[Json]] = [[]]
    for part in stored["parts"]:
        if part["type"] == "step-start":
            steps.append([])
        else:
            steps[-1].append(part)
    return steps


def _step_messages(step: list[Json], protocol: str | None) -> list[Message]:
    said, results = [], []
    for part in step:
        if part["type"] == "text" and part.get("text"):
            said.append(Part(type="text", content=part["text"]))
        elif part["type"] == "tool":
            said.append(call_part(part["callID"], part["tool"], part.get("input")))
            text, failed = _told(part)
            flag = failed if protocol in _FLAGGING_PROTOCOLS else None
            results.append(tool_result(part["callID"], text, flag))
    return [Message(role="assistant", parts=said), *results] if said else []


def _told(tool: Json) -> tuple[str, bool]:
    """A tool's result as the model gets it, and whether it is sent as an error."""
    if tool["status"] == "completed":
        return _CLEARED if tool.get("cleared") else tool.get("output", ""), False
    if tool["status"] != "error":
        return _UNSETTLED, True
    if isinstance(tool.get("partial"), str):
        return tool["partial"], False
    return tool.get("error", ""), True
