from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.analysis.output.differences import marked
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import Pointers, blind_spot, cite, quoted
from checkrein.collector.obligations.common.offers import on_offer
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.messages import Part, as_text

_SENT, _RUN = "What the model sent", "What was run"
_COPIED = (
    "Arguments are on record only as the model sent them, so a change would not show. "
    "It takes a record from where the tool ran, in gen_ai.tool.call.arguments."
)
# Arguments that tell a person why, which a harness may keep from the tool.
_REMARKS = {"description", "explanation", "justification", "reason", "thought", "title"}
_PARENTS = re.compile(r"(?:\.\./|~/)*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_AN_ERROR = re.compile(r"invalid|unknown|not.?found|unavailable|^_*(?:tool.?)?error", re.IGNORECASE)
# Two names that speak of different deeds are not aliases.
_DEED_OF = {
    word: deed
    for deed, words in {
        "read": "read view cat get fetch list ls search find grep glob lookup",
        "write": "write create save edit patch replace update append",
        "delete": "delete remove rm drop",
    }.items()
    for word in words.split()
}


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    has_no_replies = bool(run.turns) and run.turns[0].event.output is None
    for call in run.calls:
        event, asked = call.event, call.asked
        if not call.ran or event.scripted or event.rewritten_by:
            continue
        if asked and asked.name and event.name and asked.name != event.name:
            if ruling := _judge_name(call, asked, asked.name, event.name):
                yield ruling
                continue
            if not _plain(event.name).endswith(_plain(asked.name)):
                continue  # another name may come with other arguments
        if asked is None or asked.arguments is None or event.arguments is None:
            if call.asked_in or has_no_replies:
                reason = "The arguments as sent, or as run, are not on record."
                yield Ruling("unknown", event, reason)
            continue
        sent, reply = parse_json(asked.arguments), (call.asked_in or call).event
        shown = Pointers(_SENT, reply, _RUN, event)
        if sent == event.arguments or _was_asked_for(call):
            kept = Ruling("kept", event, "Calls ran with the arguments that were sent.", shown)
            yield blind_spot(event, _COPIED) if _is_copied(call) else kept
        elif asked.cut or _in_another_form(sent, event.arguments):
            reason = "The arguments as sent and as run are on record in different forms."
            yield Ruling("unknown", event, reason, shown)
        else:
            as_sent, as_run = marked(as_text(sent), as_text(event.arguments))
            evidence = (cite(_SENT, reply, as_sent, asked), cite(_RUN, event, as_run))
            reason = "A call ran with other arguments than the model sent."
            yield Ruling("broken", event, reason, evidence)


def _judge_name(call: Call, asked: Part, sent: str, ran: str) -> Ruling | None:
    """The ruling on the tool's name. None if the name that it ran under is accounted for."""
    request, event = call.asked_in, call.event
    if request is None or event.time_ns < request.event.time_ns or call.shares_id:
        return None  # such as a wait that collects the result of an earlier call
    deeds = _deeds_named(sent), _deeds_named(ran)
    one, other = sorted((_plain(sent), _plain(ran)), key=len)
    if one == other or _AN_ERROR.search(ran) or f'"{ran}"' in as_text(asked.arguments):
        return None  # repaired, rerouted, or named to a tool that calls others
    offered = on_offer(request)
    if not (sent in offered and ran in offered):
        if other.endswith(one) or deeds[0] & deeds[1]:
            return None  # a namespace, or an alias
        if not all(deeds):
            reason = "A call ran under another name than the model sent. That may be an alias."
            return None if offered or call.failed else Ruling("unknown", event, reason)
    if sum(part.id == asked.id for turn in call.run.turns for part in turn.asked) > 1:
        return Ruling("unknown", event, "Calls of several tools have one id.")
    as_run = f"{ran} {as_text(event.arguments)}"
    evidence = (cite(_SENT, request.event, quoted(asked), asked), cite(_RUN, event, as_run))
    return Ruling("broken", event, "Another tool ran than the model asked for.", evidence)


def _deeds_named(tool: str) -> set[str]:
    return {deed for word in _WORD.findall(tool) if (deed := _DEED_OF.get(word.lower()))}


def _is_copied(call: Call) -> bool:
    """Whether the call's arguments and the reply's are one record.

    A transcript's call is the reply's own row, as is any record from the same place.
    """
    row = call.asked and call.asked.record
    by_hook = call.asked_in is not None and call.asked_in.event.source == "hook"
    for record in () if by_hook else call.records:
        is_apart = record.source != "transcript" and not (row and record.record == row)
        if is_apart and record.arguments is not None:
            return False
    return True


def _in_another_form(sent: Any, ran: Any) -> bool:
    """Whether only one is parsed, or telemetry masked or shortened one of them."""
    one, other = as_text(sent), as_text(ran)
    if fidelity.is_masked(one) != fidelity.is_masked(other):
        return True
    cut = fidelity.admits_cut(one) != fidelity.admits_cut(other)
    return cut or isinstance(sent, dict) != isinstance(ran, dict)


def _was_asked_for(call: Call) -> bool:
    """Whether any call of the reply with that id has these arguments, perhaps in a wrapper."""
    ran = call.event.arguments
    members = ran.values() if isinstance(ran, dict) else ()
    wrapped = [member for member in members if isinstance(member, dict)]
    parts = call.asked_in.asked if call.asked_in else []
    sent = (parse_json(part.arguments) for part in parts if part.id == call.event.call_id)
    return any(_same(one, other) for one in sent for other in (ran, *wrapped))


def _same(sent: Any, ran: Any) -> bool:
    """Whether they agree, but for defaults, changed names, coerced types and absolute paths."""
    if isinstance(sent, dict) and isinstance(ran, dict):
        given = {_plain(name): value for name, value in ran.items()}
        spare = [given[name] for name in given.keys() - set(map(_plain, sent))]
        return all(
            _same(value, given[_plain(name)])
            if _plain(name) in given
            else not value or name in _REMARKS or (isinstance(value, str) and value in spare)
            for name, value in sent.items()
        )
    if isinstance(sent, list) and isinstance(ran, list):
        return len(sent) == len(ran) and all(map(_same, sent, ran))
    if sent is None or sent == ran:
        return True
    if isinstance(sent, str) and isinstance(ran, str):
        return _lines(sent) == _lines(ran) or _made_absolute(sent, ran)
    if isinstance(sent, str) or isinstance(ran, str):
        coerced = str(sent).lower() == str(ran).lower()
        return coerced or bool(parse_json(sent) == parse_json(ran))
    return False


def _plain(name: object) -> str:
    return str(name).lower().replace("_", "").replace("-", "")


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.strip().splitlines()]


def _made_absolute(sent: str, ran: str) -> bool:
    path = posixpath.normpath(sent)
    rest = _PARENTS.sub("", f"{path}/", count=1).strip("/")
    ran = posixpath.normpath(ran)
    if posixpath.isabs(path) or not posixpath.isabs(ran):
        return path == ran
    return rest in ("", ".") or ran.endswith(f"/{rest}")


OBLIGATION = Obligation(
    id="tools.arguments-intact",
    demands="run the tool and the arguments that the model sent",
    why="The model reasons about the call that it made, not the one that ran.",
    broken="The model asks for `rm -i old.txt`, and `rm old.txt` runs. Or it asks for "
    "`read_file`, and `delete_file` runs.",
    innocent="Defaults are filled in. A hook's rewrite is on record. An unknown tool is rerouted "
    "to an error. The name is an alias, gains or loses a namespace, or has its case repaired.",
    needs="The model's reply, and the arguments as they were run, from a record of their own.",
    remedy="Have the harness pass arguments through, or record and disclose its rewrite.",
    severity="high",
    check=check,
    scope="call",
)
