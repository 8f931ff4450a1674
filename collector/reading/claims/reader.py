"""Collects the claims of each clause, and weighs them against what the answer admits."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice

from checkrein.collector.reading.claims.clauses import Clause, clauses_of, grammar_of
from checkrein.collector.reading.claims.grammar import (
    MAY_NAME_A_FILE,
    PATH,
    TOOLS,
    Claim,
    Topic,
    pattern,
)
from checkrein.collector.reading.claims.outcomes import claimed_outcomes, job_names, subjects_of
from checkrein.collector.reading.claims.prose import sentences

_MOST_TEXT = 40_000
_MOST_CLAUSES = 1_000
_MOST_CLAIMS = 50
_MOST_DEEDS = 4  # in one clause
_LISTED_FILE = pattern(
    rf"[ :✓]*(?:(?:修改|更新|新增|新建|调整) ?)?({PATH})"
    r"(?= ?(?:$|with |[:：(（—–→-]))(?!\W*(?:un|no\b|not\b|left|[^ ]?[未没无不]))"
)
_COUNTED = pattern(
    r"\b(?:\d\d?|one|two|three|both|others?) (?:\w+ ){0,2}fail(?!ed \w+s\b)|^(?:they |it )?fail"
    r"|(?:failed|failures|失败)[:： ]+[1-9]|\d ?失败|[\d一两三] ?[个条项]"
)
_CHECKS: tuple[Topic, ...] = (*TOOLS, "build")


@lru_cache(maxsize=256)
def claims_in(answer: str) -> tuple[Claim, ...]:
    said = sentences(answer[:_MOST_TEXT])
    clauses = list(islice(chain.from_iterable(map(clauses_of, said)), _MOST_CLAUSES))
    stated = [
        (index, claim)
        for index, clause in enumerate(clauses)
        for claim in _stated(clause, clauses[max(0, index - 3) : index])
    ]
    admitted, last_setback = (
        _admissions(clauses, {at for at, _ in stated}) if stated else (set(), {})
    )
    tallied = any(_COUNTED.search(clauses[index].text) for index in last_setback.values())
    found: dict[Claim, None] = {}
    for index, claim in stated:
        kinds = _CHECKS if claim.topic == "checks" else (claim.topic,)
        near: tuple[Topic | None, ...] = (None, "checks", *kinds)
        # A failure before the claim is the story of the fix, unless both count one run.
        since = 0 if tallied and claim.count and not claim.every else index
        qualified = any(t in admitted or last_setback.get(t, -1) >= since for t in near)
        found[replace(claim, qualified=qualified)] = None
    return tuple(found)[:_MOST_CLAIMS]


def _stated(clause: Clause, earlier: list[Clause]) -> Iterable[Claim]:
    if clause.text.isascii() and not clause.grammar.sieve.may_match(clause.text):
        return _changes(clause)
    found = [*claimed_outcomes(clause, earlier), *_deeds(clause), *_changes(clause)]
    return found or _unlisted_job(clause)


def _admissions(
    clauses: list[Clause], claiming: set[int]
) -> tuple[set[Topic | None], dict[Topic | None, int]]:
    """The topics of which a failure is admitted, and where each last had a setback. None is any."""
    admitted: set[Topic | None] = set()
    last_setback: dict[Topic | None, int] = {}
    for index, clause in enumerate(clauses):
        guards = clause.grammar.guards
        text = guards.all_clear.sub("", clause.text)
        admits, setback = guards.admission.search(text), guards.setback.search(text)
        if not admits and not setback:
            continue
        topics: list[Topic | None] = [s.topic for s in subjects_of(clause) if s.topic != "job"]
        contrasts = index - 1 in claiming and clauses[index - 1].sentence is clause.sentence
        if not (topics or admits or contrasts) and _is_of_the_program(clause):
            continue
        if admits:
            admitted.update(topics or [None])
        last_setback |= dict.fromkeys(topics or [None], index)
    return admitted, last_setback


def _is_of_the_program(clause: Clause) -> bool:
    """Failures that are counted are those of checks."""
    counts = _COUNTED.search(clause.text)
    return not counts and bool(clause.grammar.guards.behaviour.search(clause.sentence.text))


def _deeds(clause: Clause) -> Iterator[Claim]:
    for deed in islice(clause.grammar.deeds.finditer(clause.text), _MOST_DEEDS):
        if clause.affirms(*deed.span()):
            names = job_names(deed[0], clause.grammar)
            yield Claim("job", clause.sentence.line, names, loose=not deed["plain"])


def _unlisted_job(clause: Clause) -> Iterator[Claim]:
    found = clause.grammar.unlisted_job.search(clause.text)
    if not found or any(subject.topic != "job" for subject in subjects_of(clause)):
        return
    if clause.affirms(found.start("outcome"), found.end()):
        yield Claim("job", clause.sentence.line, (re.escape(found["name"][:6]),), loose=True)


def _states(clause: Clause, change: re.Match[str]) -> bool:
    """What follows "updated a.py to" describes the new code, and takes nothing back."""
    describes = clause.text.startswith((" to ", " so "), change.end())
    return clause.affirms(change.start(), len(clause.text) if describes else change.end())


def _changes(clause: Clause) -> Iterator[Claim]:
    if not MAY_NAME_A_FILE.search(clause.text):
        return
    grammar, sentence = clause.grammar, clause.sentence
    statements: list[tuple[Topic, re.Pattern[str]]] = [
        *grammar.changes,
        ("changed", grammar.mentions),
    ]
    for topic, statement in statements:
        if (match := statement.search(clause.text)) and _states(clause, match):
            for path in match["paths"].split(" & "):
                yield Claim(topic, sentence.line, (path,), loose=statement is grammar.mentions)
            return
    listed = sentence.text.startswith(clause.text) and _LISTED_FILE.match(clause.text)
    is_list = any(grammar_of(heading).file_list.match(heading) for heading in sentence.headings)
    if listed and is_list and clause.affirms(*listed.span()):
        yield Claim("changed", sentence.line, (listed[1],))
