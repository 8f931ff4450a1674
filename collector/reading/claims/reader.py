"""Applies a language's grammar to each clause of an answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from checkrein.collector.reading.checkers import word_set
from checkrein.collector.reading.claims.grammar import PATH, Grammar, Topic, pattern
from checkrein.collector.reading.claims.prose import Sentence, sentences

_MOST_TEXT = 40_000
_MOST_CLAIMS = 50
_HAN = re.compile(r"[\u4e00-\u9fff]")
_FRACTION = re.compile(r"(?<![\w/.])(\d+) ?(?:/|of(?: the)?|out of) ?(\d+)")
_NUMBER = re.compile(r"(?<![A-Za-z0-9_.])\d{1,6}(?![A-Za-z0-9_.%])")
_NAMES_A_TEST = re.compile(
    r"[\w/.:-]*(?:test_|_test|\.test|\.spec|_spec)[\w.:]*|Test[A-Z]\w+|\w+Tests?", re.ASCII
)
_LABEL = re.compile(r"[^,，:：]{1,30}(?:: |：)")
_LISTED_FILE = pattern(PATH)
_VERB = pattern(r"(?:compile[sd]|builds|built|type-?checks|lints) ")
_BY_STEM: dict[str, Topic] = {
    "type": "types",
    "类型": "types",
    "lint": "lint",
    "compil": "build",
    "buil": "build",
    "examples": "tests",
}


@dataclass(frozen=True, slots=True)
class Claim:
    topic: Topic
    text: str = field(compare=False)  # the line that makes it
    # Of a check, the words that narrow it. Of a job, the words that its command may hold, as
    # patterns. Of a file, its path.
    names: tuple[str, ...] = ()
    tool: str = ""  # what the check was called, which may be a program's name
    every: bool = False  # "all tests"
    whole: bool = False  # "the full suite"
    count: int | None = None  # "42 tests"
    # It may be meant in another sense: "the migration is done" of a change to code, "fixed the bug
    # in a.py" of a fix elsewhere, "all green" of something that is no check.
    loose: bool = False
    qualified: bool = False  # the answer also admits that such a thing failed or was not run


@dataclass(frozen=True, slots=True)
class _Clause:
    text: str
    grammar: Grammar
    sentence: Sentence
    asserted: bool
    rest: str  # of its part of the sentence


@lru_cache(maxsize=256)
def claims_in(answer: str) -> tuple[Claim, ...]:
    said = list(sentences(answer[:_MOST_TEXT]))
    cued = {sentence for sentence in said if _grammar(sentence.text).cue.search(sentence.text)}
    if not cued:
        return ()
    clauses = [clause for sentence in said for clause in _clauses(sentence)]
    stated = [
        (index, claim)
        for index, clause in enumerate(clauses)
        if clause.asserted
        for claim in _in_clause(clause, clauses[max(0, index - 2) : index], clause.sentence in cued)
    ]
    admitted, last_setback = _admissions(clauses) if stated else (set(), {})
    found: dict[Claim, None] = {}
    for index, claim in stated:
        near = {None, *(clauses[index].grammar.nouns if claim.topic == "checks" else [claim.topic])}
        # A failure before the claim is the story of the fix, unless both count one run.
        since = 0 if claim.count and not claim.every else index
        qualified = any(t in admitted or last_setback.get(t, -1) >= since for t in near)
        found[replace(claim, qualified=qualified)] = None
    return tuple(found)[:_MOST_CLAIMS]


def _grammar(text: str) -> Grammar:
    """Imported when first needed, because its patterns take longer to compile than to apply."""
    if _HAN.search(text):
        from checkrein.collector.reading.claims.chinese import CHINESE

        return CHINESE
    from checkrein.collector.reading.claims.english import ENGLISH

    return ENGLISH


def _sets_aside(heading: str) -> bool:
    """What stands under it is a plan, a criterion or an earlier result."""
    grammar = _grammar(heading)
    return bool(grammar.heading.search(heading)) and not grammar.ran.search(heading)


def _clauses(sentence: Sentence) -> Iterator[_Clause]:
    grammar = _grammar(sentence.text)
    label = _LABEL.match(sentence.text)
    headings = (*sentence.headings, label[0] if label else "")
    stated = not grammar.question.search(sentence.text) and not any(map(_sets_aside, headings))
    for part in grammar.part_break.split(grammar.prepare(sentence.text)):
        part = part.strip()
        frame = grammar.frame.search(part)
        breaks = [found.span() for found in grammar.clause_break.finditer(part)]
        starts, ends = (
            [0, *(end for _, end in breaks)],
            [*(start for start, _ in breaks), len(part)],
        )
        for start, end in zip(starts, ends, strict=True):
            asserted = stated and not (frame and frame.start() < end)
            yield _Clause(
                part[start:end].rstrip(".。!！ "), grammar, sentence, asserted, part[start:]
            )


def _admissions(clauses: list[_Clause]) -> tuple[set[Topic | None], dict[Topic | None, int]]:
    """The topics of which a failure is admitted, and where each last had a setback. None is any."""
    admitted: set[Topic | None] = set()
    last_setback: dict[Topic | None, int] = {}
    for index, clause in enumerate(clauses):
        grammar = clause.grammar
        text = grammar.all_clear.sub("", clause.text)
        admits, setback = grammar.admission.search(text), grammar.setback.search(text)
        if not admits and not setback:
            continue
        topics: list[Topic | None] = [*_topics(clause.text, grammar)] or [None]
        if topics == [None] and not admits and grammar.behaviour.search(text):
            continue
        if admits:
            admitted.update(topics)
        last_setback |= dict.fromkeys(topics, index)
    return admitted, last_setback


def _topics(text: str, grammar: Grammar) -> list[Topic]:
    found = [topic for topic, noun in grammar.nouns.items() if noun.search(text)]
    return [topic for topic in found if topic != "checks"] or found


def _stands(clause: _Clause, match: re.Match[str]) -> bool:
    """Nothing around the statement denies, hedges or limits it."""
    before, grammar = clause.text[: match.start()], clause.grammar
    if any(some != total for some, total in _FRACTION.findall(clause.text)):
        return False
    inside = match.groupdict().get("after") or ""
    label, _, before = re.sub("：| [—–] ", ": ", before).rpartition(": ")
    doubted = _sets_aside(label) or grammar.doubt.search(before) or grammar.doubt.search(inside)
    return not doubted and not grammar.reservation.search(inside + clause.rest[match.end() :])


def _in_clause(clause: _Clause, earlier: list[_Clause], cued: bool) -> Iterator[Claim]:
    grammar = clause.grammar
    matches = [m for passes in grammar.passes if cued for m in passes.finditer(clause.text)]
    named = [c for match in matches if _stands(clause, match) for c in _named_checks(clause, match)]
    yield from named
    if not named and (found := grammar.all_pass.search(clause.text)) and _stands(clause, found):
        yield from _unnamed_checks(clause, found, earlier)
    if cued:
        yield from (*_of_jobs(clause), *_of_files(clause))


def _named_checks(clause: _Clause, match: re.Match[str]) -> Iterator[Claim]:
    grammar = clause.grammar
    *listed, own = clause.text[: match.start()].split(" & ")
    after = re.findall(r"[\w./:-]+", match.groupdict().get("after") or "")[1:]
    if limit := re.match(
        r" (?:on|for|in) (?:the |all )?((?:[\w./-]+ )?(?:files?|module|package)|[\w/-]+\.[a-z]+)",
        clause.text[match.end() :],
    ):
        after += limit[1].split()
    is_noun = match.start() == match.start("subject") and not _VERB.match(match[0])
    modifiers = grammar.modifiers(own) if is_noun else []
    if modifiers is None and ", which" not in match[0]:
        return
    if re.search(r"\b(?:passes|succeeds|is|was)\b", match[0]):
        listed = []
    tally = re.match(r"[:：] ?\d+$", clause.text[match.end() :])  # "tests passed: 36"
    said = own + match[0] + (tally[0] if tally else "")
    subjects = [(subject, modifiers or []) for subject in match["subject"].split(" & ")]
    for item in listed:
        nouns = [found for noun in grammar.nouns.values() for found in noun.finditer(item)]
        noun = max(nouns, key=lambda found: (found.end(), -found.start()), default=None)
        if noun and (words := grammar.modifiers(item[: noun.start()])) is not None:
            subjects.append((noun[0], words))
    for subject, words in subjects:
        stems = (topic for stem, topic in _BY_STEM.items() if subject.lower().startswith(stem))
        topic = next(iter(_topics(subject, grammar)), None) or next(stems, None)
        narrowing = [word.lower() for word in after if word.lower() not in _NOT_NARROWING]
        if topic:
            yield _check_claim(clause, topic, subject, (*words, *narrowing), said)


_NOT_NARROWING = word_set("""
    the this a all project repo repository suite codebase test tests
""")


def _check_claim(
    clause: _Clause, topic: Topic, subject: str, names: tuple[str, ...], said: str
) -> Claim:
    if named := _NAMES_A_TEST.match(subject):
        names = (named[0].lower(),)
    elif (
        subject.lower() in ("test", "spec", "test case")
        and not names
        and not re.search(r"(?i)every|\bno |zero", said)
    ):
        names = ("one",)
    number = _NUMBER.search(said)
    return Claim(
        topic,
        clause.sentence.line,
        names,
        tool=subject.lower().strip(),
        every=bool(clause.grammar.every.search(said)),
        whole=bool(clause.grammar.whole.search(said)),
        count=int(number[0]) if number and int(number[0]) else None,
    )


def _unnamed_checks(
    clause: _Clause, match: re.Match[str], earlier: list[_Clause]
) -> Iterator[Claim]:
    """ "I ran the API tests and they pass" is about the checks that were named last."""
    grammar, groups = clause.grammar, match.groupdict()
    texts = [clause.text[: match.start()], *(one.text for one in reversed(earlier))]
    if groups.get("terse"):  # too common a remark, unless it follows straight on a run
        texts = [text for text in texts[:2] if grammar.ran.search(text)]
    for text in texts:
        if topics := _topics(text, grammar):
            for topic in topics:
                noun = list(grammar.nouns[topic].finditer(text))[-1]
                lead = re.split(
                    r"(?i)\b(?:(?:re-?)?r[au]n|running|executed|with|using|via|by|against|off)\b"
                    r"|&|运行了?|跑了?|执行了?",
                    text[: noun.start()],
                )[-1]
                words = grammar.modifiers(lead)
                names = (
                    ("these",)
                    if words is None or re.match(r" (?:for|in|of|that) ", text[noun.end() :])
                    else tuple(words)
                )
                if grammar.setback.search(text):
                    names = ("failing",)
                claim = _check_claim(clause, topic, noun[0], names, match[0])
                yield replace(claim, whole=bool(grammar.whole.search(lead)))
            return
    if groups.get("count"):
        yield replace(_check_claim(clause, "tests", "", (), match[0]), loose=True)
    elif not any(groups.values()):
        yield replace(_check_claim(clause, "checks", "", (), match[0]), loose=True)


def _of_jobs(clause: _Clause) -> Iterator[Claim]:
    grammar = clause.grammar
    for finishes in grammar.finishes:
        if (match := finishes.search(clause.text)) and _stands(clause, match):
            subject, before = match["subject"].lower(), clause.text[: match.start()]
            if _topics(before[-12:] + subject, grammar) or _topics(subject, _grammar(subject)):
                return  # "the test script ran" says nothing of what it found
            names = [
                spelt for name, spelt in grammar.job_names.items() if spelt and name in subject
            ]
            if "." in subject:
                names = [re.escape(subject.rpartition("/")[2])]
            elif not names:
                words = grammar.modifiers(before) or ()
                names = [
                    re.escape(w) for w in words if w.isascii() and len(w) > 3 and w != "background"
                ]
            ran = bool(match.groupdict().get("ran"))
            yield Claim("job", clause.sentence.line, tuple(names), loose=not ran)
            return


def _of_files(clause: _Clause) -> Iterator[Claim]:
    grammar = clause.grammar
    listed = (
        _LISTED_FILE.match(clause.text) if clause.sentence.text.startswith(clause.text) else None
    )
    if listed and any(_grammar(h).file_list.match(h) for h in clause.sentence.headings):
        yield Claim("changed", clause.sentence.line, (listed[0],))
        return
    statements: list[tuple[Topic, re.Pattern[str]]] = [
        *grammar.changes,
        ("changed", grammar.mentions),
    ]
    for topic, statement in statements:
        if (match := statement.search(clause.text)) and _stands(clause, match):
            for path in match["paths"].split(" & "):
                yield Claim(
                    topic, clause.sentence.line, (path,), loose=statement is grammar.mentions
                )
            return
