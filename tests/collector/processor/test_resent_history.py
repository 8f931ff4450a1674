"""Standard spans, in which each request holds the whole history."""

import json
import random
from itertools import chain

import pytest
from sqlalchemy import func, select, update

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.runs import EventSet, assemble, resent
from checkrein.collector.runs.event_set import size_of
from checkrein.collector.store import tables, writer
from checkrein.collector.store.packing import POOLED, pack_pooled, unpack_events
from checkrein.semconv.dialects import events_of
from checkrein.semconv.events import AgentRun, ModelCall
from checkrein.semconv.messages import Message, Part, say
from tests.benchmarks.resent_history import StandardSession
from tests.collector.processor.test_processor import EXIT_STATUS, collector, outcome

__all__ = ["collector"]


def spans(session, count):
    return [export for _ in range(count) for export in session.take(1)]


def events(exports):
    return list(chain.from_iterable(map(events_of, exports)))


def stored_bytes(collector):
    return collector.store.rows(select(func.sum(func.length(tables.evidence.c.records))))[0][0]


def stored(collector):
    [case_id] = collector.store.case_ids()
    return collector.store.case(case_id)


def by_id(records):
    return {record.id: record for record in records}


def request(number, messages, **fields):
    return ModelCall(id=str(number), time_ns=number + 1, trace_id="t", input=messages, **fields)


def talk(count):
    return [say(("user", "assistant")[number % 2], f"line {number}") for number in range(count)]


def test_screenshots_are_stored_and_held_about_once(collector):
    count, size = 30, 6000
    exports = spans(StandardSession("browser", calls=count, screenshot=size), 2 * count + 2)
    for export in exports:
        collector.receive(export)
    sent = sum(export.ByteSize() for export in exports)
    once = max(export.ByteSize() for export in exports)
    assert sent > 12 * once
    assert stored_bytes(collector) < 2 * once
    unmarked = [one.model_copy(update={"machine": None}) for one in stored(collector).records]
    assert by_id(unmarked) == by_id(events(exports))
    held, grown = EventSet(), 0
    for record in events(exports):
        grown += held.measure(record)[1]
        held.add(record)
    assert grown == pytest.approx(size_of(list(held.records())), rel=0.01)
    assert grown < 2 * once
    parts = (p for one in held.records() if resent.resends(one) for m in one.input for p in m.parts)
    assert len({id(part.content) for part in parts if part.type == "blob"}) == count


@pytest.fixture
def faulty(monkeypatch):
    """Its spans, and its outcome when nothing is shared. It hides a failure and swaps an image."""
    session = StandardSession("agent", calls=5, screenshot=30)
    exports = spans(session, 26)
    session.hides_a_failure = True
    exports += spans(session, 14)
    place = next(n for n, one in enumerate(session._whole) if '"blob"' in one)
    swapped = json.loads(session._whole[place])
    swapped["parts"][0]["content"] = swapped["parts"][0]["content"][::-1]
    session._whole[place] = json.dumps(swapped)
    exports += spans(session, 8)
    with monkeypatch.context() as patch:
        patch.setattr(resent, "_LONG", 10**9)
        return exports, outcome(judge_all(events(exports), Config()))


@pytest.mark.parametrize("seed", range(3))
def test_order_batching_duplicates_and_restarts_change_no_verdict(collector, faulty, seed):
    (exports, expected), rng = faulty, random.Random(seed)
    waiting = exports + rng.sample(exports, 8)
    if seed:
        rng.shuffle(waiting)
    while waiting:
        collector.receive(*waiting[: (count := rng.randint(1, 6))])
        del waiting[:count]
        if rng.random() < 0.3:
            collector.restart()
    assert outcome(collector.after(600)) == expected
    assert EXIT_STATUS in collector.found


def test_a_session_goes_on_from_whole_requests_in_the_store(collector, faulty, monkeypatch):
    exports, expected = faulty
    with monkeypatch.context() as patch:
        patch.setattr(writer, "resends", lambda _: False)
        collector.receive(*exports[:30])
    collector.restart()
    collector.receive(*exports[30:])
    assert outcome(collector.after(600)) == expected


def test_a_damaged_chunk_costs_only_itself(collector):
    requests = [request(number, talk(20 + number)) for number in range(4)]
    with collector.store.writing() as change:
        change.add_evidence([("case", requests[:1])])
        change.connection.execute(update(tables.evidence).values(records=POOLED + b"torn"))
        for one in requests[1:]:
            change.add_evidence([("case", [one])])
    case = collector.store.case("case")
    assert (case.records, len(case.damaged)) == (requests[1:], 1)


@pytest.mark.parametrize("seed", range(5))
def test_any_requests_come_back_as_they_were(seed):
    rng = random.Random(seed)
    alike = [Part(type="tool_call", arguments={"a": value}) for value in (1, 1.0, True, "1")]
    messages = [*talk(6), *(Message(role="assistant", parts=[part]) for part in alike)]
    tools = [None, [], [{}], [{"name": "a"}, {"name": "b"}], [{"name": "b"}]]
    systems = [None, [], alike[:2]]
    requests = [
        request(n, rng.choices(messages, k=20), tools=rng.choice(tools), system=rng.choice(systems))
        for n in range(9)
    ]
    expected = sorted(map(repr, requests))
    chunks = [pack_pooled(requests[:3]), pack_pooled(requests[3:6])]
    assert sorted(map(repr, unpack_events(pack_pooled(requests[6:], chunks)))) == expected
    assert sorted(map(repr, EventSet(requests).records())) == expected


def test_equal_prompts_and_results_stay_distinct_objects():
    history = [*talk(20), say("user", "go on")]
    again = [*history, say("assistant", "done"), say("user", "go on")]
    run = AgentRun(id="r", time_ns=1, trace_id="t", span_id="r", input=history)
    records = [run, request(1, history, parent_span_id="r"), request(2, again, parent_span_id="r")]
    [run] = assemble(EventSet(records)).runs
    lists = (run.event.input, *(turn.added for turn in run.turns))
    parts = [part for messages in lists for message in messages for part in message.parts]
    assert len(set(map(id, parts))) == len(parts) == 44
