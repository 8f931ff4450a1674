"""Whether a summary speaks of what a prompt asked for."""

from __future__ import annotations

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_CHINESE = re.compile(r"[\u3400-\u9fff]+")
_ENGLISH = re.compile(r"\b(?:the|to|and|of|for|with|this|that|it|is|from|now|please)\b", re.I)
_TERSE = 3  # words. An order this short need have none of those
_STEM = 4  # letters
_EMPTY = re.compile(
    r"the|and|for|with|from|into|th(?:is|at|ese|ose|e[mny]|ere|eir|anks?)|its|you|your|our|now|next"
    r"|please|also|too|all|any|some|each|every|not|but|are|was|were|been|ha(?:s|ve|d)|does|did|can"
    r"|[cw]ould|should|will|must|wh(?:at|ich|en|ere|y|o)|how|about|yes|okay|good|great|ahead|just"
    r"|let|lets|proceed|continue|again|one|out|user"
)
# How a summary brings up what is to be done.
_OPEN_WORK = re.compile(
    r"\b(?:ask|want|request|need|remain|current|task|goal)\w{0,4}\b"
    r"|\b(?:is|are|am|was) \w{2,20}ing\b"
    r"|\b(?:next|now|left|to.?do|pending|progress|still|must|should)\b|要求|需要|正在|接下来|任务",
    re.IGNORECASE,
)
_OF_ANY_WORK = "summary work project repository code file read done finished completed earlier step"
_SENTENCE_END = re.compile(r"[.!?;]\s|[。；]|\n\n")


def speaks_of(summary: str, prompt: str, background: str) -> bool | None:
    """Whether a summary speaks of the prompt.

    False only if it has none of the words that set the prompt apart from the `background`. None if
    the words cannot tell: it has a few of them, the prompt has too few, or it names work that the
    background does not, which may be the prompt's in other words.
    """
    if not summary.strip():
        return False
    asked, said = _terms(prompt), _terms(summary)
    known = _terms(background)
    own = asked - known
    if own and 2 * len(own & said) > len(own):
        return True
    if len(asked) < 2 or not own or own & said or 2 * len(asked & said) >= len(asked):
        return None
    if _names_new_work(summary, known | _terms(_OF_ANY_WORK)):
        return None
    return False if _language(prompt) and _language(prompt) == _language(summary) else None


def _names_new_work(summary: str, known: set[str]) -> bool:
    sentences = filter(_OPEN_WORK.search, _SENTENCE_END.split(summary))
    return any(len(_terms(_OPEN_WORK.sub(" ", one)) - known) > 1 for one in sentences)


def _terms(text: str) -> set[str]:
    """The stems of its words. Chinese has no spaces, so there each pair of characters is one."""
    words = (word.lower() for word in set(_WORD.findall(text)) if len(word) > 2 or word.isdigit())
    stems = {_stem(word) for word in words if not _EMPTY.fullmatch(word)}
    return stems | {run[n : n + 2] for run in _CHINESE.findall(text) for n in range(len(run) - 1)}


def _stem(word: str) -> str:
    bare = word.removesuffix("s").removesuffix("ing").removesuffix("ed").removesuffix("e")
    stem = bare[:_STEM] if len(bare) > 2 else word[:3]
    return stem[:-1] if len(stem) == _STEM and stem[-1] == stem[-2] else stem


def _language(text: str) -> str | None:
    if _CHINESE.search(text):
        return "Chinese"
    terse = text.isascii() and len(text.split()) <= _TERSE
    return "English" if terse or _ENGLISH.search(text) else None
