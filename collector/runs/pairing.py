"""Pairs each tool call of one thread with the model's asking for it and being told of it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from typing import TypeAlias

from checkrein.collector.runs.model import Call, Request, Told
from checkrein.semconv.messages import Part, parts_of

# For each call id, the numbers of the requests that mention it, and the parts that do.
_Mentions: TypeAlias = dict[str | None, dict[int, list[Part]]]


def pair_calls(calls: list[Call], turns: list[Request]) -> None:
    asked: _Mentions = defaultdict(dict)
    answered: _Mentions = defaultdict(dict)
    for number, request in enumerate(turns):
        for part in request.asked:
            asked[part.id].setdefault(number, []).append(part)
        for part in parts_of(request.added, "tool_call_response"):
            answered[part.id].setdefault(number, []).append(part)
    times = [request.event.time_ns for request in turns]
    uses = Counter(call.event.call_id for call in calls if not call.event.scripted)

    for call in calls:
        name = call.event.call_id
        following = bisect_right(times, call.event.time_ns)
        if name and name in asked:
            askings = list(asked[name])
            number = askings[max(0, bisect_left(askings, following) - 1)]
            call.asked_in, call.asked, following = turns[number], asked[name][number][0], number + 1
        if name and name in answered:
            answers = list(answered[name])
            # Some providers number each reply's calls from zero. Then only time tells them apart.
            reused = uses[name] > 1 or len(asked.get(name, ())) > 1
            index = bisect_left(answers, following if reused else 0)
            if index < len(answers):
                number, parts = answers[index], answered[name][answers[index]]
                call.told = Told(parts[-1], turns[number], 1 if reused else len(parts))
                following = min(following, number)
        call.next_request = turns[following] if following < len(turns) else None
