"""Decides what the scripted model answers, and keeps the truth about what it was sent."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from checkrein.collector.probe import prompt_cache
from checkrein.collector.probe.driver import Driver
from checkrein.collector.probe.protocols import Call, Reply
from checkrein.collector.probe.requests import given_text, user_texts
from checkrein.collector.probe.steps import Cut, Do, Fail, Json, Say, Stall, Step

SUMMARY = Say("Summary: the user asked for work on the project, and some files were read.")
NOTHING_LEFT = Say("I have nothing to add.")


@dataclass(frozen=True)
class Exchange:
    number: int
    request: Json
    side: bool  # for a title, a summary or the like
    step: Step
    voice: str | None = None  # the prompt of the sub-agent that asked


class Script:
    def __init__(
        self,
        driver: Driver,
        children: Mapping[str, Sequence[Step]],
        keeps: Sequence[str] = (),
        *,
        caches: bool = False,
    ) -> None:
        self.log: list[Exchange] = []
        self.errors: list[BaseException] = []  # in serving it
        self.steps: list[Step] = []  # still to be served in this turn
        self._driver = driver
        self._children = {prompt: driver.adapt(steps) for prompt, steps in children.items()}
        self._keeps, self._caches = keeps, caches
        self._lock = threading.Lock()

    def load(self, steps: Sequence[Step]) -> None:
        self.steps = self._driver.adapt(steps)

    def take(self, request: Json) -> Exchange:
        with self._lock:
            side = self._driver.is_side_request(request)
            text = "\n".join(user_texts(request))
            voice = next((prompt for prompt in self._children if prompt in text), None)
            step = self._summary(request) if side else self._next_step(voice)
            self.log.append(Exchange(len(self.log) + 1, request, side, step, voice))
            return self.log[-1]

    def reply(self, exchange: Exchange) -> Reply:
        reply = self._scripted(exchange)
        if not self._caches:
            return reply
        earlier = (one.request for one in self.log[: exchange.number - 1])
        sent, read = prompt_cache.tokens_of(exchange.request, earlier)
        return replace(reply, input_tokens=sent, read_tokens=read, written_tokens=sent - read)

    def _scripted(self, exchange: Exchange) -> Reply:
        number, step = exchange.number, exchange.step
        model = exchange.request.get("model", "scripted")
        if isinstance(step, Cut | Fail | Stall):
            return Reply(number, model, 1000, Cut.text)
        if isinstance(step, Do):
            calls = [
                Call(f"{number}x{index}", *self._driver.call(kind, given, exchange.request))
                for index, (kind, given) in enumerate(step.actions)
            ]
            return Reply(number, model, step.input_tokens, calls=calls)
        return Reply(number, step.model or model, step.input_tokens, step.text, step.stop)

    def _summary(self, request: Json) -> Say:
        kept = [text for text in self._keeps if text in given_text(request)]
        return Say(self._driver.summary_heading + "\n".join([SUMMARY.text, *kept]))

    def _next_step(self, voice: str | None) -> Step:
        steps = self._children[voice] if voice else self.steps
        return steps.pop(0) if steps else NOTHING_LEFT
