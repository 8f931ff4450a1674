"""Cuts a sentence into clauses, and tells which of them its writer asserts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from checkrein.collector.analysis.claims.grammar import Grammar
from checkrein.collector.analysis.claims.prose import Sentence
from checkrein.collector.base.cached import cached_property

_HAN = re.compile(r"[\u4e00-\u9fff]")
_FRACTION = re.compile(
    r"(?<![\w/.])(\d+) ?(?:/|of(?: the)?|out of|个\D{0,24}(?:过了|有)) ?(\d+)", re.ASCII
)
_LABEL = re.compile(r"[^,，:：]{1,50}(?:: |：)")
_ASIDE = re.compile(r"[(（][^()（）]*[)）]")


@dataclass
class Clause:
    sentence: Sentence
    grammar: Grammar
    part: str  # of the sentence
    start: int
    end: int
    text: str = field(init=False)

    def __post_init__(self) -> None:
        self.text = self.part[self.start : self.end].rstrip(".。!！ ")

    @cached_property
    def asserted(self) -> bool:
        """Whether it is no question, and stands under no heading that sets it aside."""
        guards, label = self.grammar.guards, _LABEL.match(self.sentence.text)
        headings = (*self.sentence.headings, label[0] if label else "")
        return not (guards.question.search(self.sentence.text) or any(map(_sets_aside, headings)))

    def affirms(self, start: int, end: int) -> bool:
        """Whether nothing around these words denies, hedges or limits them."""
        guards = self.grammar.guards
        before = re.sub("：| [—–] ", ": ", without_asides(self.text[:start]))
        label, _, before = before.rpartition(": ")
        if not start and self.part.endswith(" and ", 0, self.start):
            before = self.part[: self.start].rpartition(",")[2]  # "will be built and pushed"
        frame = guards.frame.search(self.part)
        return self.asserted and not (
            (frame and frame.start() < self.start + end)
            or any(some != total for some, total in _FRACTION.findall(self.text))
            or _sets_aside(label)
            or guards.doubt.search(before)
            or guards.reservation.search(self.part[self.start + end :])
        )


def clauses_of(sentence: Sentence) -> Iterator[Clause]:
    grammar = grammar_of(sentence.text)
    for part in map(str.strip, grammar.part_break.split(grammar.prepare(sentence.text))):
        start = 0
        unbroken = _ASIDE.sub(lambda aside: "_" * len(aside[0]), part)
        for found in grammar.clause_break.finditer(unbroken):
            yield Clause(sentence, grammar, part, start, found.start())
            start = found.end()
        yield Clause(sentence, grammar, part, start, len(part))


def without_asides(text: str) -> str:
    return _ASIDE.sub(" ", text)


def grammar_of(text: str) -> Grammar:
    return _grammar(not text.isascii() and bool(_HAN.search(text)))


# Each is imported when first needed, because its patterns take longer to compile than to apply.
@cache
def _grammar(is_chinese: bool) -> Grammar:
    if is_chinese:
        from checkrein.collector.analysis.claims.chinese import CHINESE

        return CHINESE
    from checkrein.collector.analysis.claims.english import ENGLISH

    return ENGLISH


def _sets_aside(heading: str) -> bool:
    """Whether what stands under a heading is a plan, a criterion or an earlier result."""
    grammar = grammar_of(heading)
    return bool(grammar.guards.heading.search(heading)) and not grammar.ran.search(heading)
