"""What a request changed of the one before it: its tools, its instructions or a message."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from checkrein.collector.analysis.output.differences import shared_start
from checkrein.collector.obligations.common.evidence import quoted
from checkrein.collector.obligations.common.prompt_cache import ancestors
from checkrein.collector.runs import Request
from checkrein.semconv.events import Prefix
from checkrein.semconv.messages import Message, Part, as_text

_BEFORE, _AFTER = 100, 300  # characters that are quoted around a difference


class Change(NamedTuple):
    request: Request
    what: Prefix
    was: str | None = None  # around the first difference. None: only hashes show it
    now: str | None = None


def change_in(request: Request) -> Change | None:
    """The first that is proved, in the order in which a provider reads a request."""
    previous, hashed = request.previous, request.event.prefix_changes or ()
    shown = None
    if previous and _is_seen(request) and _is_seen(previous):
        shown = _of_tools(request) or _of_system(request) or _of_messages(request, previous)
    return Change(request, hashed[0]) if hashed and not (shown and shown.what in hashed) else shown


def is_all_seen(request: Request) -> bool:
    """Whether any change in it would have shown."""
    event = request.event
    if event.prefix_changes is not None:
        return True
    if not _is_seen(request) or request.dropped != [] or event.tools is None:
        return False
    whole = (message.role == "system" for message in event.input or () if not event.base)
    return event.system is not None or any(whole)


def _is_seen(request: Request) -> bool:
    return request.exact and not request.assumed


def _last_sent(request: Request, field: str) -> Any:
    """A request that lacks the field has it as before."""
    sent = (getattr(earlier.event, field) for earlier in ancestors(request))
    return next((value for value in sent if value is not None), None)


def _of_tools(request: Request) -> Change | None:
    if (now := request.event.tools) is None or (was := _last_sent(request, "tools")) is None:
        return None
    # A deferred tool is no part of the prefix, and a marker for the cache may move.
    loaded = (
        [_unmarked(tool) for tool in tools if not tool.get("defer_loading")] for tools in (was, now)
    )
    for one, other in zip_longest(*loaded):
        if one != other:
            return Change(request, "tools", *_from_the_difference(as_text(one), as_text(other)))
    return None


def _unmarked(tool: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in tool.items() if name != "cache_control"}


def _of_system(request: Request) -> Change | None:
    if (now := request.event.system) is None or (was := _last_sent(request, "system")) is None:
        return None
    return _first_difference(request, "system", zip_longest(was, now))


def _of_messages(request: Request, previous: Request) -> Change | None:
    dropped, added = request.dropped, request.added or []
    if dropped is None or len(added) < sum(not message.harness_made for message in dropped):
        return None  # a shorter history is a rewind or a summary, even if nothing says so
    if not (request.event.base or previous.event.base):  # their arguments are not yet compared
        dropped, added = previous.event.input or [], request.event.input or []
    is_system = bool(request.dropped) and not request.kept and dropped[0].role == "system"
    pairs = zip(_parts(dropped), _parts(added), strict=False)
    return _first_difference(request, "system" if is_system else "messages", pairs)


def _parts(messages: list[Message]) -> Iterator[Part]:
    # A provider may itself leave out the reasoning of earlier turns.
    return (part for message in messages for part in message.parts if part.type != "reasoning")


def _first_difference(
    request: Request, what: Prefix, pairs: Iterable[tuple[Part | None, Part | None]]
) -> Change | None:
    for was, now in pairs:
        if was and now and (was.cut or now.cut) and (was.type, was.id) == (now.type, now.id):
            continue
        if not (was and now) or _substance(was) != _substance(now):
            texts = (quoted(part) if part else "" for part in (was, now))
            return Change(request, what, *_from_the_difference(*texts))
    return None


def _from_the_difference(was: str, now: str) -> list[str]:
    same = shared_start(was, now)
    lead = "…" * (same > _BEFORE) + was[max(0, same - _BEFORE) : same]
    rests = (text[same : same + _AFTER] + "…" * (len(text) > same + _AFTER) for text in (was, now))
    return [f"{lead}⟦{rest}⟧" for rest in rests]


def _substance(part: Part) -> tuple[object, ...]:
    return part.type, part.id, part.name, part.arguments, part.text
