"""Which request continues which, by their content alone, and so which runs are one conversation."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial

from checkrein.collector.runs.model import Run
from checkrein.semconv import attributes
from checkrein.semconv.events import ModelCall
from checkrein.semconv.messages import Message, as_text, parts_of

_MACHINE = ("host.id", attributes.HOST_NAME, "k8s.pod.name", "container.id")
_RANDOM = re.compile(r"[0-9a-fA-F]{12}|(?=[A-Za-z]{0,15}\d)[A-Za-z0-9]{16}")
_FARTHEST = 64  # messages to look back over, for the reply of a request that is on record
MOST_ALIKE = 64


def is_placeholder(run: Run) -> bool:
    """Whether the run's own record has not come."""
    return run.event.input is None and run.event.ending is None


def machine_of(run: Run) -> Hashable:
    """Where an id may well be taken twice, a process that names no machine counts as one."""
    if is_placeholder(run):  # which could be on any
        return run.id
    resource = run.event.resource or {}
    named = tuple(resource[name] for name in _MACHINE if name in resource)
    return named or (None if _is_random(run.session_id) else resource.get("service.instance.id"))


def conversations(runs: list[Run]) -> list[list[Run]]:
    """Splits runs that share a session id into conversations.

    Two machines may each call a conversation "1". It is one if a history went between them.
    """
    if len(runs) == 1 or _is_random(runs[0].session_id):
        return [runs]
    group = {machine: machine for machine in map(machine_of, runs)}
    if len(group) == 1:
        return [runs]

    def leader(run: Run) -> Hashable:
        machine = machine_of(run)
        while group[machine] != machine:
            group[machine] = group[group[machine]]
            machine = group[machine]
        return machine

    lineage = Lineage(runs)
    for first, then in lineage.successions:
        group[leader(lineage.run_of(then))] = leader(lineage.run_of(first))
    seen = {leader(lineage.run_of(request)) for request in lineage.requests if request.input}
    found: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:  # without their requests, nothing tells conversations apart
        found[key if (key := leader(run)) in seen else ()].append(run)
    return list(found.values())


class Lineage:
    def __init__(self, runs: list[Run]) -> None:
        self.requests = [event for run in runs for event in run.events if type(event) is ModelCall]
        self._runs = {id(e): run for run in runs for e in run.events if type(e) is ModelCall}
        self._machines = {run: machine_of(run) for run in runs}
        self._by_reply: dict[Hashable, list[ModelCall]] = defaultdict(list)
        self._unanswered: dict[Hashable, list[ModelCall]] = defaultdict(list)
        for request in self.requests:
            self._index(request)
        # Each request after the one that it is a difference from, or whose reply it holds.
        self.successions = list(self._successions())
        replied_last = sorted(self.successions, key=lambda pair: bool(pair[0].output))
        self._before = {id(then): first for first, then in replied_last}
        self._origins: dict[int, ModelCall] = {}

    def run_of(self, request: ModelCall) -> Run:
        return self._runs[id(request)]

    def before(self, request: ModelCall) -> ModelCall | None:
        return self._before.get(id(request))

    def origin(self, request: ModelCall) -> ModelCall:
        """The first request of its history: a conversation's first, or one after a compaction."""
        walked = set()
        while id(request) not in self._origins and id(request) not in walked:
            walked.add(id(request))
            request = self.before(request) or request
        origin = self._origins.get(id(request), request)
        self._origins |= dict.fromkeys(walked, origin)
        return origin

    def _index(self, request: ModelCall) -> None:
        if not request.input:
            return
        asked = request.input[-1].fingerprint
        if request.output:
            for key in _keys(request.output[-1], asked, length_of(request)):
                self._by_reply[key].append(request)
        elif not request.from_shim:
            self._unanswered[asked, length_of(request)].append(request)

    def _successions(self) -> Iterator[tuple[ModelCall, ModelCall]]:
        by_id = {request.id: request for request in self.requests}
        for request in self.requests:
            if request.base:
                if (base := by_id.get(request.base)) and base is not request:
                    yield base, request
            elif request.input:
                yield from self._by_content(request)
                if parts_of(request.output, "tool_call"):  # so it stood
                    yield from self._retries(request, request.input[-1], length_of(request))

    def _by_content(self, request: ModelCall) -> Iterator[tuple[ModelCall, ModelCall]]:
        # It follows the request whose reply it last holds, which follows its failed attempts.
        messages = request.input or []
        for place in reversed(range(max(1, len(messages) - _FARTHEST), len(messages))):
            if messages[place].role != "assistant":
                continue
            asked = messages[place - 1].fingerprint
            exact, loose = (self._by_reply.get(k, []) for k in _keys(messages[place], asked, place))
            found = exact[:MOST_ALIKE] or (loose if len(loose) == 1 else [])
            alike = (one for one in found if one is not request)
            held = min(alike, key=partial(self._distance, request), default=None)
            yield from self._retries(held or request, messages[place - 1], place)
            if held:
                yield held, request
                return

    def _retries(
        self, then: ModelCall, asked: Message, place: int
    ) -> Iterator[tuple[ModelCall, ModelCall]]:
        attempts = self._unanswered.get((asked.fingerprint, place), []) if self._unanswered else []
        run = self.run_of(then)
        return ((one, then) for one in attempts[:MOST_ALIKE] if self.run_of(one) is run)

    def _distance(self, request: ModelCall, other: ModelCall) -> tuple[bool, bool, int]:
        """A rank for `other` among requests with one reply: by opening, machine and then time."""
        here, there = (self._machines[self.run_of(one)] for one in (request, other))
        return _opening(request) != _opening(other), here != there, other.time_ns


def _opening(request: ModelCall) -> int | None:
    return next((m.fingerprint for m in request.input or () if m.role != "system"), None)


def length_of(request: ModelCall) -> int:
    return (request.kept or 0) + len(request.input or ())


def _keys(reply: Message, asked: int, place: int) -> tuple[Hashable, Hashable]:
    """A reply in its place, and in a history that has been changed since.

    Models repeat themselves, so only a call's random id counts without what it answered.
    """
    call = next(iter(parts_of([reply], "tool_call")), None)
    if call and call.id and _is_random(call.id):
        return (call.id, place), call.id
    said = (call.id, call.name, as_text(call.arguments)) if call else reply.text.strip()
    return (said, asked, place), (said, asked)


def _is_random(name: str) -> bool:
    return bool(_RANDOM.search(name[:256]))
