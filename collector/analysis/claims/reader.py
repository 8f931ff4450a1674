"""Collects the claims of each clause, and finds what the answer admits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import chain, islice

from checkrein.collector.analysis.claims.clauses import Clause, clauses_of, grammar_of
from checkrein.collector.analysis.claims.grammar import Claim
from checkrein.collector.analysis.claims.outcomes import claimed_outcomes
from checkrein.collector.analysis.claims.prose import sentences
from checkrein.collector.analysis.output.summaries import summarise

_MOST_TEXT = 40_000
_MOST_CLAUSES = 1_000
_MOST_CLAIMS = 50
_REFERS_BACK = 3  # clauses, in which "they pass" may find its subject


@lru_cache(maxsize=256)
def claims_in(answer: str) -> tuple[Claim, ...]:
    if _is_plainly_none(answer[:_MOST_TEXT]):
        return ()
    said = list(sentences(answer[:_MOST_TEXT]))
    clauses_in = cache(lambda place: list(clauses_of(said[place])))

    def earlier(place: int, index: int) -> list[Clause]:
        before = [one for other in range(place)[-_REFERS_BACK:] for one in clauses_in(other)]
        return [*before, *clauses_in(place)[:index]][-_REFERS_BACK:]

    telling = (place for place, sentence in enumerate(said) if _may_claim(sentence.text))
    numbered = ((place, *pair) for place in telling for pair in enumerate(clauses_in(place)))
    found: list[Claim] = []
    for place, index, clause in islice(numbered, _MOST_CLAUSES):
        grammar = clause.grammar
        candidates = grammar.prefilter.candidates(clause.text)
        if (may_lead := grammar.leading in candidates) or grammar.outcomes in candidates:
            found += claimed_outcomes(clause, partial(earlier, place, index), may_lead=may_lead)
        if grammar.change_verbs in candidates:
            found += _changes(clause)
    return tuple(dict.fromkeys(found))[:_MOST_CLAIMS]


@lru_cache(maxsize=16)
def admits_a_failure(answer: str) -> bool:
    """Whether it says or shows, anywhere, that something failed or was left undone."""
    said = sentences(answer[:_MOST_TEXT])
    clauses = list(islice(chain.from_iterable(map(clauses_of, said)), _MOST_CLAUSES))
    unread = len(answer) > _MOST_TEXT or len(clauses) == _MOST_CLAUSES
    return unread or bool(summarise(answer).failed) or any(map(_admits, clauses))


def _is_plainly_none(answer: str) -> bool:
    """Whether it is bare English with none of a claim's words, and need not be taken apart."""
    is_bare = answer.isascii() and not any(mark in answer for mark in "`*|[")
    return is_bare and not _may_claim(" ".join(answer.split()))


def _may_claim(text: str) -> bool:
    return grammar_of(text).prefilter.may_match(text)


def _admits(clause: Clause) -> bool:
    guards = clause.grammar.guards
    text = guards.all_clear.sub("", clause.text)
    if guards.admission.search(text):
        return True
    if not guards.setback.search(text):
        return False
    nouns = clause.grammar.subjects.finditer(clause.sentence.text)
    of_a_check = any(noun.lastgroup != "job" for noun in nouns)
    counted = any(character.isdigit() for character in text)
    return of_a_check or counted or not guards.behaviour.search(clause.sentence.text)


def _states(clause: Clause, change: re.Match[str]) -> bool:
    """Whether the clause affirms the change.

    What follows "updated a.py to" describes the new code, and takes nothing back.
    """
    describes = clause.text.startswith((" to ", " so "), change.end())
    return clause.affirms(change.start(), len(clause.text) if describes else change.end())


def _changes(clause: Clause) -> Iterator[Claim]:
    for topic, statement in clause.grammar.changes:
        if (match := statement.search(clause.text)) and _states(clause, match):
            for path in match["paths"].split(" & "):
                yield Claim(topic, clause.sentence.line, (path,))
            return
