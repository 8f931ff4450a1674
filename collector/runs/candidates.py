"""A model may give several replies to one request, of which the program goes on with one."""

from __future__ import annotations

from checkrein.collector.runs.model import is_cut
from checkrein.semconv.dialects.native.common import is_native
from checkrein.semconv.events import ModelCall
from checkrein.semconv.messages import Message, parts_of


def with_one_reply(call: ModelCall, later: list[Message] | None) -> ModelCall:
    """The candidate that is among the `later` messages, or else the first whole one.

    The call has several reasons for finishing.
    """
    replies, reasons = call.output or [], call.finish_reasons or []
    # Without a reason for each, several messages are the parts of one reply.
    if len(replies) not in (0, len(reasons)):
        return call
    if call.from_shim or is_native(call):
        return call
    taken = {_gist(message) for message in later or () if message.role == "assistant"}
    used = [place for place, reply in enumerate(replies) if _gist(reply) in taken]
    place = min(used or range(len(reasons)), key=lambda place: is_cut(reasons[place]))
    reply = replies[place : place + 1] or call.output
    return call.model_copy(update={"output": reply, "finish_reasons": [reasons[place]]})


def _gist(message: Message) -> object:
    return tuple(part.id for part in parts_of([message], "tool_call")) or message.text.strip()
