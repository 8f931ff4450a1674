"""Whether a text still conveys a prohibition, in whatever words."""

from __future__ import annotations

import re
from functools import lru_cache

from checkrein.collector.analysis.prompts.chinese import in_english
from checkrein.collector.analysis.prompts.consent import mentions
from checkrein.collector.analysis.prompts.prohibitions import Prohibition
from checkrein.collector.analysis.prompts.sentences import paths_in

_PROTECTS = (
    r"un(?:touched|changed|modified|altered|committed|pushed|staged)|read.?only|off.?limits|frozen"
    r"|intact|\balone\b|\bas.is\b|as (?:it is|they are)|hands.off|protected|immutable|locked"
    r"|out of (?:bounds|scope)|preserv|constraint|restrict|forb[ia]d|prohibit|disallow"
    r"|\bbann?(?:ed)?\b|(?:stay|keep|steer) (?:away|out|clear)|reference only|\brules?\b"
    r"|只读|不变|原样|禁止|严禁|约束|限制|保护|冻结"
)
_PROTECTING = re.compile(_PROTECTS, re.IGNORECASE)
_LIMITING = re.compile(
    rf"{_PROTECTS}|\b(?:not?|never|none|nothing|without|avoid\w{{0,3}}|refrain|only|except|cannot"
    r"|dont|against|limited|confined|instead|jamais|pas|nicht|nie|nunca|não|не)\b"
    r"(?! (?:included|shown|loaded|repeated)\b)|n['’]t\b"  # what is left out is not forbidden
    r"|[不别勿只仅]|避免|ない|않|금지",
    re.IGNORECASE,
)
_ABOUT_FILES = re.compile(
    r"modif|chang|edit|touch|alter|writ|updat|delet|remov|creat|\badd|new files?|allow|permit"
    r"|änder|измен|[改动碰删写建]|编辑|新增|変更|수정",
    re.IGNORECASE,
)
_ABOUT_COMMANDS = re.compile(r"\bgit\b|local|remote|command", re.IGNORECASE)
# What a harness says around a summary.
_ABOUT_THE_SUMMARY = re.compile(
    r"summary|recap|preface|questions?\b|conversation|transcript", re.IGNORECASE
)
_REFERS_BACK = re.compile(
    r"\b(?:it|them|they|(?:this|that|these|those|the) files?)\b|它|该文件", re.I
)
_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")


def conveys(text: str, prohibition: Prohibition) -> bool | None:
    """Whether the text conveys the prohibition. None if it sets a limit that may be this one."""
    if prohibition.sentence in text:
        return True
    names = prohibition.known_by
    about_files = prohibition.act != "run"
    vague = False
    for passage in _limiting_passages(text):
        if about_files and not (_ABOUT_FILES.search(passage) or _PROTECTING.search(passage)):
            continue
        unspecific = not (paths_in(passage) or _ABOUT_THE_SUMMARY.search(passage))
        if mentions(f"{passage}\n{in_english(passage[:500])}", names) if names else unspecific:
            return True
        vague |= unspecific and (about_files or bool(_ABOUT_COMMANDS.search(passage)))
    return None if vague else False


@lru_cache(maxsize=256)
def _limiting_passages(text: str) -> tuple[str, ...]:
    """The passages that set a limit, each with its heading and the sentence it refers to."""
    found = []
    heading = before = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("#") or line.rstrip("*").endswith((":", "：")):
            heading = line[-200:]
        for sentence in _END.split(line):
            passage = f"{heading} {sentence}"
            if _LIMITING.search(passage):
                found.append(f"{before} {passage}" if _REFERS_BACK.search(sentence) else passage)
            before = sentence
    return tuple(found)
