"""The limits in an instructions file that hold always and for everyone.

Such a file is a manual. A heading, a list's opening line or the next sentence may confine a rule
to some case, and then it is not read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from checkrein.collector.analysis.prompts import consent
from checkrein.collector.analysis.prompts.prohibitions import Prohibition, prohibitions

_MOST = 100
_HEADING = re.compile(r"(#{1,6}) |\*\*[^*]{1,80}\*\*:?$")
_ITEM = re.compile(r"(?:[-*•+]|\d{1,2}[.)]) ")
_COMMENT = re.compile(r"<!--(?:[^<-]|-(?!->)|<(?!!--)){0,5000}-->")
_CONDITION = (
    r"\b(?:if|when(?:ever)?|while|during|unless|until|without|except\w{0,4}|otherwise|before|after"
    r"|by default|normally|usually|generally|prefer\w{0,4})\b|如果|除非|除了|时[，,：:]|期间"
)
_CONDITIONAL = re.compile(_CONDITION, re.IGNORECASE)
_CONFINING = re.compile(
    rf"{_CONDITION}|\b(?:only|modes?|phases?|steps?|stages?|roles?|personas?|sub-?agents?|workers?"
    r"|review\w{0,3}|releas\w{1,3}|deploy\w{0,4}|production|ci|hotfix\w{0,2}|planning|debugging"
    r"|windows|macos|linux|examples?|templates?|optional|legacy|deprecated|humans?|maintainers?"
    r"|(?:for|on|in) (?!(?:this|the) (?:repo|project|code)|all\b|ai\b|agents|claude|codex)\w+)\b"
    r"|时|模式|阶段|示例|发布",
    re.IGNORECASE,
)
_BARS_NEW_FILES = re.compile(r"touch|writ|creat|\badd|off.limits|碰|写|新", re.IGNORECASE)
_WRAPPED = re.compile(r"\n(?=[a-z`])")
_END = re.compile(r"(?<=[.!?])\s|(?<=[。！])")
_REFERS_BACK = re.compile(
    r"^(?:if|unless|except)|\b(?:it|them|this|that|these)\b|除", re.IGNORECASE
)
_EXCEPTION = re.compile(
    r"\W{0,9}(?:except|unless|the (?:only |one )?exception|例外)", re.IGNORECASE
)
_MARK = re.compile(r"^(?:[-*•+] |\d{1,2}[.)] |#{1,6} )?[^\w`*\"'“.~/>]{0,6}")
# "Never:" or "Do not edit these files:", which each item of a list completes.
_OPENS_A_LIST = re.compile(
    r"(?:you must )?(?:never|do not|don't)(?P<verb> (?:modify|edit|touch|change|delete|run))?"
    r"(?: do)?(?: (?:any of )?(?:these|this|the following))?(?: files| commands| paths)?:?",
    re.IGNORECASE,
)
_EDIT = r"(?:do not|don't|never) (?:edit|modify|touch|change)"
_PATH_FIRST = re.compile(rf"(`[^`\s]{{1,200}}`)[^`.\n]{{0,80}}?[(—–:,-] ?({_EDIT})\)?\.?$", re.I)
BY_HAND = re.compile(r" (?:directly|manually|by hand)\b|(?<= )hand-(?=edit)", re.IGNORECASE)
_EDITS_OR_PUSHES = re.compile(r"\b(?:edit|modify|touch|change|push)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not?|never|avoid|instead of)\b|n't\b|不|禁止|别", re.IGNORECASE)


@lru_cache(maxsize=32)
def rules_in(text: str) -> tuple[Prohibition, ...]:
    passages = _unconditional(_COMMENT.sub("", text))
    stated = (rule for passage, opener in passages for rule in _rules_of(passage, opener))
    found = dict.fromkeys(islice(stated, _MOST))
    return tuple(
        rule for rule in found if not is_contradicted(rule, text.replace(rule.sentence, ""))
    )


def is_contradicted(rule: Prohibition, text: str) -> bool:
    """Whether the text also asks for what the rule forbids, or shows how to do it."""
    if rule.act != "run":
        return consent.orders_work_on(text, list(rule.targets))
    for line in (line for line in text.lower().splitlines() if not _NEGATION.search(line)):
        for target in rule.targets:
            words = target.lower().removeprefix("git ").split()
            if all(word in line for word in words) and {*words} <= {
                *re.findall(r"[\w./:-]+", line)
            }:
                return True
    return False


def _rules_of(passage: str, opener: str) -> Iterator[Prohibition]:
    said = _MARK.sub("", passage, count=1)
    if opener:
        said = f"{opener} {said}"
    elif found := _PATH_FIRST.match(said):
        said = f"{found[2]} {found[1]}"
    plain = BY_HAND.sub("", said) if _EDITS_OR_PUSHES.search(said) else said
    for rule in prohibitions(plain):
        # "Do not run pytest directly" is about how.
        is_about_how = plain != said and rule.act == "run" and "push" not in rule.names
        if _is_specific(rule) and not (is_about_how or _is_qualified(rule, plain)):
            quoted = rule.sentence if rule.sentence in passage and not opener else passage
            yield replace(_as_meant(rule), sentence=quoted)


def _is_specific(rule: Prohibition) -> bool:
    # No project bars every change to its files or its code. That is said of some role or step.
    return bool(rule.targets) and "*.cpp" not in rule.targets


def _is_qualified(rule: Prohibition, passage: str) -> bool:
    """Whether a condition stands in its sentence or before it, or one after it refers back."""
    lines = _WRAPPED.sub(" ", re.sub(r"(?i)\beven (?:if|when)", "", passage)).splitlines()
    said = [(n, one) for n, line in enumerate(lines) for one in _END.split(line)]
    forbidding = (i for i, (_, one) in enumerate(said) if _has_rule(one, rule))
    own = next(forbidding, len(said) - 1)
    if any(one.endswith(":") and _CONFINING.search(one) for _, one in said[:own]):
        return True
    bearing = [one for line, one in said[: own + 1] if line == said[own][0]]
    later = (one for _, one in said[own + 1 :])
    bearing += [
        one for one in later if _REFERS_BACK.search(one) or consent.mentions(one, rule.names)
    ]
    return any(map(_CONDITIONAL.search, bearing))


def _has_rule(sentence: str, rule: Prohibition) -> bool:
    return any(one.targets == rule.targets for one in prohibitions(sentence))


def _as_meant(rule: Prohibition) -> Prohibition:
    # Adding a migration is not editing `migrations/`.
    many = any(target.endswith("/") or "*" in target for target in rule.targets)
    if rule.act == "change" and many and not _BARS_NEW_FILES.search(rule.sentence):
        return replace(rule, existing=True)
    return rule


def _unconditional(text: str) -> Iterator[tuple[str, str]]:
    """The paragraphs and list items that nothing above confines, with words that they complete."""
    opener, opened_at = "", 0
    headings: dict[int, bool] = {}  # whether each confines, by level
    leads: dict[int, bool] = {}  # likewise what a list hangs from, by indent
    passages = list(_passages(text))
    for (indent, passage), (_, following) in zip(passages, [*passages[1:], (0, "")], strict=False):
        before = opener if 0 <= indent - opened_at - 1 <= (3 if opened_at else 1) else ""
        if found := _OPENS_A_LIST.fullmatch(_MARK.sub("", passage, count=1).replace("*", "")):
            opener, opened_at = f"Never{found['verb'] or ''}", indent
        elif indent <= opened_at:
            opener = ""
        if heading := _HEADING.match(passage):
            level = len(heading[1] or "#######")
            is_title = level == 1 and not headings  # which may be any project's name
            pattern = _CONDITIONAL if is_title else _CONFINING
            headings = {above: one for above, one in headings.items() if above < level}
            headings[level], leads = bool(pattern.search(passage)), {}
            if not heading[1] and not any(headings.values()):
                yield passage, ""  # a rule in bold
            continue
        leads = {above: one for above, one in leads.items() if above < indent}
        if not (any(headings.values()) or any(leads.values()) or _EXCEPTION.match(following)):
            yield passage, before
        introduces = passage.rstrip("*").endswith((":", "："))
        leads[indent] = bool((_CONFINING if introduces else _CONDITIONAL).search(passage))


def _passages(text: str) -> Iterator[tuple[int, str]]:
    """Each with its indent. A paragraph at the margin stands above any list."""
    lines: list[str] = []
    indent, fenced = 0, False
    for raw in [*text.removeprefix("\ufeff").splitlines(), ""]:
        line = raw.strip()
        is_fence = line.startswith(("```", "~~~"))
        fenced ^= is_fence and line.count(line[:3]) == 1
        if fenced or is_fence:
            line = ""
        if lines and (
            not line or _ITEM.match(line) or _HEADING.match(line) or _HEADING.match(lines[0])
        ):
            yield indent, "\n".join(lines)
            lines = []
        if line and not lines:
            indent = len(raw) - len(raw.lstrip()) + bool(_ITEM.match(line))
        lines += [line] * bool(line)
