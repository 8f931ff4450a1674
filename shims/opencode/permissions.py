"""The questions that hold a session's calls up. Both versions ask alike."""

from __future__ import annotations

from checkrein.semconv.events import Permission, ToolCall
from checkrein.shims.translation.builder import Header, ended, interrupted
from checkrein.shims.translation.conversation import Conversation
from checkrein.shims.translation.translator import Events


class Asking(Conversation):
    asks: dict[str, Permission] = {}

    def ask(self, at: Header, call: str | None, action: str, targets: list[str]) -> Permission:
        rule = f"{action} ({', '.join(targets)})"
        self.asks[at["id"]] = Permission(**at, call=call, decision="ask", rule=rule)
        return self.asks[at["id"]]

    def is_held_up(self, call: ToolCall) -> bool:
        return any(ask.call == call.id for ask in self.asks.values())

    def end_calls(self, time_ns: int) -> Events:
        for call in self.calls.values():
            yield ended(call, time_ns, observed=None if self.is_held_up(call) else interrupted())
        self.calls, self.asks = {}, {}


def decide(ask: Permission, reply: str, interactive: bool | None) -> str | None:
    """Returns the warning that `opencode run`, which answers by itself, shows when it refuses."""
    automatic, refused = interactive is False, reply == "reject"
    ask.decision = "deny" if refused else "allow"
    ask.decided_by = "policy" if automatic else "user"
    return f"permission requested: {ask.rule}; auto-rejecting" if automatic and refused else None
