"""Pairs each tool call of one thread with the model's asking for it and being told of it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from typing import TypeAlias

from checkrein.collector.runs.lineage import MOST_ALIKE
from checkrein.collector.runs.model import Call, Request, Told
from checkrein.semconv.dialects.native.common import is_native
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.messages import Part, as_text, parts_of

# For each call id, the numbers of the requests that mention it, and the parts that do.
_Mentions: TypeAlias = dict[str | None, dict[int, list[Part]]]


def pair_calls(calls: list[Call], turns: list[Request]) -> None:
    times = [request.event.time_ns for request in turns]
    if None in [call.event.call_id for call in calls]:
        _find_ids(calls, turns, times)
    asked: _Mentions = defaultdict(dict)
    answered: _Mentions = defaultdict(dict)
    for number, request in enumerate(turns):
        for part in request.asked:
            asked[part.id].setdefault(number, []).append(part)
        for part in parts_of(request.added, "tool_call_response"):
            answered[part.id].setdefault(number, []).append(part)
    uses = Counter([call.event.call_id for call in calls if not call.event.scripted])
    places: dict[tuple[str | None, int], int] = defaultdict(int)

    for call in calls:
        name = call.event.call_id
        following = bisect_right(times, call.event.time_ns)
        if not (name and (name in asked or name in answered)):
            call.next_request = turns[following] if following < len(turns) else None
            continue
        askings = list(asked.get(name, ()))
        # Some providers number each reply's calls from zero. Then only time tells them apart.
        asking = max(0, bisect_left(askings, following) - 1)
        alike = asked[name][askings[asking]] if askings else []
        following = askings[asking] + 1 if askings else following
        # Others give several calls of one reply the same id. Then their order does.
        place = 0 if call.event.scripted else places[name, following]
        places[name, following] += 1
        if alike:
            call.shares_id = len(alike) > 1
            place = _place_among(alike, call, min(place, len(alike) - 1)) if call.shares_id else 0
            call.asked_in, call.asked = turns[following - 1], alike[place]
        if name in answered:
            answers = list(answered[name])
            reused = uses[name] > 1 or len(askings) > 1 or call.shares_id
            index = bisect_left(answers, following if reused else 0)
            asked_again = askings[asking + 1] if asking + 1 < len(askings) else len(turns)
            if index < len(answers) and (number := answers[index]) <= asked_again:
                parts = answered[name][number]
                if not reused:
                    call.told = Told(parts[-1], turns[number], len(parts))
                elif result := _result_among(parts[-len(alike) :], call, place):
                    call.told = Told(result, turns[number], 1)
                following = min(following, number)
        call.next_request = turns[following] if following < len(turns) else None
        if call.observed.structured is not None and call.told:
            _take_the_form_told(call, call.told.text)


def _find_ids(calls: list[Call], turns: list[Request], times: list[int]) -> None:
    """A span with no id gets that of the call in the reply before it, if only one can be meant."""
    unnamed: dict[tuple[int, str | None], list[Call]] = defaultdict(list)
    taken = set()
    for call in calls:
        event = call.event
        if event.from_shim or is_native(event):
            continue
        number = bisect_right(times, event.time_ns) - 1
        taken.add((number, event.call_id))
        if event.call_id is None and number >= 0 and turns[number].run is call.run:
            unnamed[number, event.name].append(call)
    for (number, name), alike in unnamed.items():
        free = (part for part in turns[number].asked if (number, part.id) not in taken)
        parts = [part for part in free if part.name == name and part.id]
        if len(alike) > MOST_ALIKE or len(parts) > MOST_ALIKE:
            continue
        fitting = {call: [part.id for part in parts if _fits(part, call)] for call in alike}
        for call, names in fitting.items():
            rivals = [one for one in alike if not set(fitting[one]).isdisjoint(names)]
            # Equal calls may have run in any order, which is no matter if they ended alike.
            same = all(fitting[one] == names and one.observed == call.observed for one in rivals)
            if names and same and len(rivals) == len(names):
                call.event = call.event.model_copy(update={"call_id": names[rivals.index(call)]})


def _fits(part: Part, call: Call) -> bool:
    # Defaults may have been filled in, and a lone argument may be on record without its name.
    sent, ran = parse_json(part.arguments), call.event.arguments
    if sent is None or ran is None or sent == ran:
        return True
    if isinstance(sent, dict) and isinstance(ran, dict):
        return all(name in ran and ran[name] == value for name, value in sent.items())
    return isinstance(sent, dict) and list(sent.values()) == [ran]


def _take_the_form_told(call: Call, told: str) -> None:
    # A client of MCP may give the model a result's text or its data.
    seen, text = call.observed, as_text(call.observed.output)
    as_data = told.startswith("{") and not text.startswith("{") and '"content"' not in told
    if as_data or parse_json(told) == seen.structured:
        call.observed = seen.model_copy(update={"output": seen.structured})


def _place_among(alike: list[Part], call: Call, place: int) -> int:
    """Calls that run in parallel may start in any order."""
    places = (place, *range(len(alike)))
    return next((n for n in places if alike[n].arguments == call.event.arguments), place)


def _result_among(parts: list[Part], call: Call, place: int) -> Part | None:
    # Calls may end in any order, so a match of the output wins over the place.
    in_place, output = parts[place : place + 1], as_text(call.observed.output).strip()
    matching = (part for part in (*in_place, *parts) if output and output in part.text)
    return next(matching, in_place[0] if in_place else None)
