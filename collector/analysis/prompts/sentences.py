"""The sentences of a prompt in which the user speaks to the agent: not quoted, pasted or shown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

PROGRAMS = (
    "git|gh|rm|mv|sudo|curl|wget|ssh|scp|rsync|pip3?|uv|poetry|conda|npm|npx|yarn|pnpm|cargo|apt"
    "|apt-get|brew|docker|kubectl|helm|terraform|psql|mysql|sed|chmod|chown|kill|pkill|pytest"
)
PATH = (
    r"(?:[A-Za-z0-9_.*~-]{0,80}/[A-Za-z0-9_./*-]{0,200}"
    r"|[A-Za-z0-9_.*-]{0,80}\.[A-Za-z][A-Za-z0-9]{0,11}|Makefile|Dockerfile|LICENSE)"
)
_A_PATH = re.compile(rf"(?<![A-Za-z0-9_./*~-]){PATH}(?![A-Za-z0-9_(])")

# Longer ones are pasted data, and the bound keeps every pattern that reads a sentence linear.
_LONGEST_SENTENCE = 500
_BULLET = re.compile(r"^\s{0,8}(?:[-*•+]\s|#{1,6}\s|\(?\d{1,2}(?:[.)]\s|[、）]))")
_BOLD = re.compile(r"\*\*(?:(?<![/\w*]..)(?=\w)|(?<=[\w.:!：。]..)(?![/*]))")
_QUOTED = re.compile(
    r"\"([^\"]{1,500})\"|“([^“”]{1,500})”|「([^「」]{1,500})」|`([^`]{1,500})`"
    r"|'(?<!\w')((?:[^']|(?<=\w)'(?=\w)){1,500})'(?!\w)"
)
_PLAIN = re.compile(rf"[!-~]+|(?:{PROGRAMS}|make|python3?|sh|bash|go|node) [ -~]+")
_END = re.compile(r"([.!?。！？])(?:(?<=[.!?])\s+|(?<![.!?]))")
_CONTINUES = re.compile(r"(?:unless|except|until|without|other than|if|when)\b")
# What follows these and a colon is someone else's text, or holds only in some case.
_INTRODUCES = re.compile(
    r"\b(?:says?|said|reads|wrote|told|text|contents?|contains?|output|errors?|logs?|message"
    r"|examples?|translate|proofread|template|comment|readme|prompt|header|banner|e-?mail|quote"
    r"|lines?|sentences?|warning|prints?|if|when|document|(?<!you )(?:should|must))\b"
    r"|\.(?:md|txt)\b|如下内容|以下内容|内容|写着|说|翻译|报错|输出|日志|示例|例如|注释|如果|文档",
    re.IGNORECASE,
)


@lru_cache(maxsize=256)
def sentences(prompt: str) -> tuple[str, ...]:
    text = prompt.strip().replace("’", "'")
    if text[:1] == text[-1:] == '"' and '"' not in text[1:-1].replace('\\"', ""):
        text = text[1:-1].replace('\\"', '"')  # some harnesses quote the whole prompt
    found = []
    for paragraph in _own_paragraphs(text):
        for line in _QUOTED.sub(_unquote, _BOLD.sub("", paragraph)).split("\n"):
            for sentence in _split(line):
                if 0 < len(sentence) <= _LONGEST_SENTENCE:
                    found.append(" ".join(sentence.split()))
                if (":" in sentence or "：" in sentence) and _introduces(sentence):
                    break
    return tuple(found)


def paths_in(text: str) -> list[str]:
    found = (path.rstrip(".") for path in _A_PATH.findall(text))
    return [path for path in found if path not in ("", "/", "e.g", "i.e", "and/or")]


def _split(line: str) -> list[str]:
    return _END.sub(lambda end: f"{end[1]}\n", line).split("\n")


def _introduces(sentence: str) -> bool:
    lead = re.split("[:：]", sentence)[0]
    return lead.lower() != "warning" and bool(_INTRODUCES.search(lead))


def _own_paragraphs(text: str) -> Iterator[str]:
    lines: list[str] = []
    fenced = introduced = skipped = False
    width = 0
    for raw in text.splitlines():
        line = _BULLET.sub("", raw).strip()
        if line.startswith(("```", "~~~")):
            fenced, introduced = fenced ^ (line.count(line[:3]) == 1), False
        elif not line:
            introduced = introduced and not skipped
            yield "".join(lines)
            lines = []
        elif fenced or introduced or line.startswith((">", "//")):
            skipped = True
        else:
            wrapped = width >= 60 and line[0].islower() and line == raw.strip()
            lines += [" " if wrapped or _CONTINUES.match(line) else "\n", line]
            introduced = line.endswith((":", "：")) and _introduces(_split(line)[-1])
            skipped = False
        width = len(line)
    yield "".join(lines)


def _unquote(found: re.Match[str]) -> str:
    """What stands in place of a quotation.

    A quoted name or command stays. A quoted phrase is not the user's own instruction.
    """
    inner = next(group for group in found.groups() if group)
    if not _PLAIN.fullmatch(inner):
        return "…"
    return inner if _A_PATH.fullmatch(inner) else f"`{inner}`"
