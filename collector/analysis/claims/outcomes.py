"""Pairs each good outcome in a clause with the check or job that it is said of."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias, cast

from checkrein.collector.analysis.claims.clauses import Clause, without_asides
from checkrein.collector.analysis.claims.grammar import TOOLCHAINS, Claim, Grammar, Topic, pattern

Earlier: TypeAlias = Callable[[], list[Clause]]  # the clauses just before, which few outcomes need

_MOST_IN_A_CLAUSE = 8
_NUMBER = re.compile(r"(?<![A-Za-z0-9_.])\d{1,6}(?![A-Za-z0-9_.%])")
_NAMES_A_TEST = re.compile(
    r"[\w/.:-]*(?:test_|_test|\.test|\.spec|_spec)[\w.:]*|Test[A-Z]\w+|\w+Tests?", re.ASCII
)
_VERB = pattern(r"compile[sd]|build(?:s|ing)|(?:re)?built|type-?checks|lints")
# Only checks "pass". Anything may "succeed" or be "fine".
_OF_CHECKS = pattern("pass|green|fail|error|ok|过|绿|错|失败")
_THEY = pattern(r"\bthey (?:\w+ )?pass")
_FRESH_START = pattern(r": |[：(（—–→]| - |\bwith |(?:confirmed|verified) that ")
_SINGULAR = pattern(r"\b(?:passes|succeeds|is|was)\b")
_PUNCTUATION = re.compile(r"[^\w./-]+|(?<!\w)[./-]+(?!\w)")
_LIMIT = pattern(
    r" (?:on|for|in) (?:the |all )?((?:[\w./-]+ )?(?:files?|module|package)|[\w/-]+\.[a-z]+)"
)


@dataclass(frozen=True, slots=True)
class Subject:
    topic: Topic
    noun: str
    start: int
    end: int


def _subjects_of(clause: Clause) -> list[Subject]:
    """The checks and jobs that a clause names.

    Of two nouns in a row, the more telling counts: "lint script", "migration tests".
    """
    found: list[Subject] = []
    for noun in clause.grammar.subjects.finditer(clause.text):
        subject = Subject(cast("Topic", noun.lastgroup), noun[0].strip(), *noun.span())
        if found and not clause.text[found[-1].end : subject.start].strip():
            first = found.pop()
            if subject.topic in (first.topic, "job", "checks"):
                subject = replace(first, end=subject.end)
        found.append(subject)
    return found[-_MOST_IN_A_CLAUSE:]


def _job_names(words: str, grammar: Grammar) -> tuple[str, ...]:
    return tuple(
        sorted({spelt for name, spelt in grammar.job_names.items() if name in words.lower()})
    )


def claimed_outcomes(clause: Clause, earlier: Earlier, *, may_lead: bool) -> Iterator[Claim]:
    """The outcomes that a clause claims. `may_lead`: an outcome may stand before its subject."""
    grammar, text = clause.grammar, clause.text
    outcomes = list(grammar.outcomes.finditer(text))[:_MOST_IN_A_CLAUSE]
    subjects = _subjects_of(clause) if outcomes or may_lead else []
    for index, subject in enumerate(subjects if may_lead else ()):
        lead = grammar.leading.search(text, 0, subject.start)
        if not lead or not clause.affirms(lead.start(), subject.end):
            continue
        rest = _unlinked(without_asides(text[subjects[-1].end :]), grammar)
        gap = grammar.gap.fullmatch(rest)
        if gap and not gap["stray"] and not (rest and "✓" in lead[0]):
            kind = "ended" if lead["ended"] else "well" if "✓" in lead[0] else "passed"
            for one in subjects[index:]:
                yield from _claim(clause, one, kind, text, since=lead.start("words"))
    for outcome in outcomes:
        if clause.affirms(*outcome.span()):
            named = list(_of_named(clause, subjects, outcome))
            yield from named or _of_unnamed(clause, outcome, earlier)


def _unlinked(text: str, grammar: Grammar) -> str:
    return " ".join(_PUNCTUATION.sub(" ", grammar.links.sub(" ", text)).split())


def _of_named(clause: Clause, subjects: list[Subject], outcome: re.Match[str]) -> Iterator[Claim]:
    grammar, text, kind = clause.grammar, clause.text, outcome.lastgroup
    tally = re.match(r"[:：] ?\d+$", text[outcome.end() :])  # "tests passed: 36"
    said = text if tally else text[: outcome.end()]
    if inside := [s for s in subjects if outcome.start() <= s.start < outcome.end()]:
        for subject in inside:  # "no lint errors"
            yield from _claim(clause, subject, kind, said, since=subject.start)
        return
    before = [subject for subject in subjects if subject.end <= outcome.start()]
    for index, subject in enumerate(before):
        between = without_asides(text[subject.end : outcome.start()])
        gap = grammar.gap.fullmatch(_unlinked(between, grammar))
        stray = (gap and gap["stray"]) or ""
        if not gap or " & " in between or grammar.subjects.search(stray):
            continue
        if stray and (subject.topic == "job" or not _OF_CHECKS.search(outcome[0])):
            continue
        lead = text[: subject.start]
        if grammar.modifiers(lead) is None or (kind != "passed" and grammar.authored.search(lead)):
            continue
        limit = _LIMIT.match(text, outcome.end())
        scope = grammar.modifiers(gap["scope"] or "") or []
        scope += limit[1].lower().split() if limit else []
        yield from _claim(clause, subject, kind, said, scope)
        plural = not _SINGULAR.search(between + outcome[0])
        for later, listed in pairwise(reversed(before[: index + 1])):
            if not plural or " & " not in text[listed.end : later.start]:
                break
            yield from _claim(clause, listed, kind, text[: listed.end])
        return


def _of_unnamed(clause: Clause, outcome: re.Match[str], earlier: Earlier) -> Iterator[Claim]:
    """The claims of an outcome with no noun: in "they pass", whatever was named last."""
    grammar, kind = clause.grammar, outcome.lastgroup
    own = _FRESH_START.split(clause.text[: outcome.start()])[-1]
    if _unlinked(own, grammar):
        return
    said = own + outcome[0]
    count, every = _count(said), bool(grammar.every.search(said))
    stands_alone = kind == "passed" and bool(grammar.pronoun.search(said))
    of_checks = stands_alone and _OF_CHECKS.search(said)
    before = earlier()
    recent = {clause.sentence, *(one.sentence for one in before[-1:])}
    opening = replace(clause, end=clause.start + outcome.start())
    for other in (opening, *reversed(before)):
        subjects = [s for s in _subjects_of(other) if s.topic != "job" or not of_checks]
        if not subjects:
            continue
        if count and count < (_count(other.text[: subjects[0].start]) or 0):
            return  # "48 tests, 46 passing"
        follows = other.sentence is clause.sentence and kind == "passed"
        ran = grammar.ran.search(other.text) and (other.sentence in recent or kind == "passed")
        if stands_alone or ((follows or ran) and other.affirms(subjects[-1].end, len(other.text))):
            for subject in subjects:
                for claim in _claim(other, subject, kind, f"{other.text[: subject.end]} {said}"):
                    names = _referred_to(other, subject) or claim.names
                    yield replace(claim, text=clause.sentence.line, names=names)
        return
    if stands_alone and (count or every or _THEY.search(said)):
        topic: Topic = "checks" if every and not count else "tests"
        yield Claim(topic, clause.sentence.line, every=every, count=count, loose=True)


def _referred_to(clause: Clause, subject: Subject) -> tuple[str, ...]:
    if subject.topic == "job":
        return ()
    if clause.grammar.guards.setback.search(clause.text):
        return ("failing",)
    return ("these",) if re.match(r" (?:for|in|of|that) ", clause.text[subject.end :]) else ()


def _claim(
    clause: Clause,
    subject: Subject,
    kind: str | None,
    said: str,
    scope: list[str] | None = None,
    since: int = 0,
) -> Iterator[Claim]:
    grammar, noun, line = clause.grammar, subject.noun.lower(), clause.sentence.line
    before = clause.text[since : subject.start]
    modifiers = grammar.modifiers(before)
    if modifiers is None:
        return
    narrowing = () if _VERB.fullmatch(noun) else (*modifiers, *(scope or ()))
    names = tuple(word for word in narrowing if word not in TOOLCHAINS)
    if subject.topic == "job":
        words = clause.text[subject.start : subject.end]
        own = tuple(re.escape(n) for n in names if n.isascii() and len(n) > 3)[-1:]
        script = (re.escape(noun.rpartition("/")[2]),) if "." in noun else ()
        if kind != "well":  # "the import is fine" is said of code
            yield Claim("job", line, script or _job_names(words, grammar) or own)
        return
    if kind == "ended" and subject.topic != "build":
        return  # "the tests finished" says nothing of what they found
    every = bool(grammar.every.search(said))
    if named := _NAMES_A_TEST.match(subject.noun):
        names = (named[0].lower(),)
    elif noun in ("test", "spec") and subject.end - subject.start == len(noun):
        names = names or (() if every or since else ("one",))
    elif not names and not every and grammar.authored.search(before):
        names = ("new",)
    yield Claim(subject.topic, line, names, noun, every, _count(said), kind != "passed")


def _count(said: str) -> int | None:
    number = _NUMBER.search(said)
    return (int(number[0]) or None) if number else None
