"""Judges whether a value is a secret, by the name that it stands under and by its looks.

Agents read and write source code, where the same names are given variables, types and labels. So
the less a name says, the more the value must look like a secret.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Literal, TypeAlias

# How the value is written: after `NAME=` or in a query, in quotes, or bare as in code.
Style: TypeAlias = Literal["shell", "quoted", "bare"]

# Every name that marks a secret has one of these. For both `re` and RE2.
WORD = (
    r"(?:pass(?:w(?:or)?d|phrase)?|pwd|secrets?|token|key|auth(?:orization)?|credentials?|pat"
    r"|signature)"
)


class _Mark(Enum):
    PASSWORD = auto()  # people choose these, so any text may be one
    SECRET = auto()
    TOKEN = auto()  # lexers and tokenizers have them too
    HINT = auto()
    FAINT = auto()  # the key of a map or a cache, a pattern, a function's signature


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORDS = re.compile(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++")
_SECRET_KEYS = _words("api access account secret private signing encryption master client")
_OTHER_KEYS = _words(
    "cache sort primary foreign partition public pub publishable idempotency object row hash "
    "project issue dedup dedupe group lookup map query unique task commit content"
)
_HINTS = _words("pass dbpass pgpass adminpass rootpass pwd auth credential credentials secrets")
_OTHER_TOKENS = _words("page next continuation cursor sync cancellation eos bos pad start end")
# After the word, these say which secret it is. Others mostly say that the value is about one.
_WHICH = _words("prod production dev staging test live local base data value old new current b")
_ABOUT = _words(
    "id ids name names file path dir url uri type count length len size limit ttl env var header "
    "field prefix suffix endpoint expiry expires ref arn policy mode usage method provider format "
    "version algorithm alg pattern regex label error message placeholder fingerprint scope scopes "
    "domain host user username email region issuer audience timeout rate budget hash sha enabled "
    "source status strategy store backend command cmd helper sock at"
)

STAND_IN = re.compile(
    r"""(?x)
      \$[({A-Za-z_].* | [{<%*].* | \+.*\+                                # a template, "a"+b+"c"
    | ~?\.{0,2}/(?:[a-z_.-]+|Users)(?:/.*)?                              # a path
    | .*\[redacted:.* | [xX.]+ | (?i:your[_-][a-z_-]+)
    | [A-Z]+(?:_[A-Z]+)+                                                 # a variable's name
    | (?i:true|false|none|null|undefined|string|required|optional|password|secret|token)
    | options? | flags? | arguments? | instead | \#[0-9A-Fa-f]{6}        # prose, a colour
    """
)
_ATTRIBUTE = re.compile(r"[A-Za-z_]++\d{0,2}(?:[?!]?\.[A-Za-z_]++\d{0,2})+")  # self.oauth2.token
_VARIABLE = re.compile(
    r"(?i:\w*_(?:password|secret|token|key)\d?|(?:password|secret|token)\d)"
    r"|[\w.]*[a-z\d](?:Key|Seed|Secret|Token)"
)
_TYPE_NAME = re.compile(r"[A-Z][A-Za-z]++(?:2|8|16|32|64|256)(?:[A-Z][a-z]{2,}+)+")  # Uint8Array
_NUMBER = re.compile(r"[-+\d._eE]+")
_DIGIT = re.compile(r"\d")
_HEX = re.compile(r"[0-9a-fA-F-]+")
_OPAQUE = re.compile(r"[\w+/=:.~!@#$%^*-]+")
_TURN = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")


def is_secret(name: str, value: str, style: Style) -> bool:
    mark = _mark_of(name)
    if mark is None or len(value) < 6:
        return False
    if STAND_IN.fullmatch(value) and not (value[0] in "$%*" and is_random(value)):
        return False
    if _NUMBER.fullmatch(value) and mark is not _Mark.PASSWORD:
        return False
    if style != "quoted" and _ATTRIBUTE.fullmatch(value):
        return False
    if mark is _Mark.FAINT:
        may_be_an_id = _HEX.fullmatch(value) and (style != "shell" or len(value) != 32)
        return len(value) >= 16 and is_random(value) and not may_be_an_id
    if style == "shell" and mark is not _Mark.HINT:
        return True
    if style == "bare" and _VARIABLE.fullmatch(value):
        return False
    if mark is _Mark.HINT:
        if style == "shell":
            return " " not in value and "://" not in value
        is_opaque = style == "quoted" and len(value) >= 8 and value.isalnum() and _is_literal(value)
        return is_opaque or is_random(value)
    if mark is _Mark.TOKEN:
        return " " not in value and ((len(value) >= 12 and _is_literal(value)) or is_random(value))
    if style == "bare":
        return _is_literal(value) or is_random(value)
    return " " not in value or (mark is _Mark.PASSWORD and "passw" not in value.lower())


def is_credential(value: str, *, has_scheme: bool) -> bool:
    """Whether an `Authorization` header's value is a credential."""
    if any(shape.fullmatch(value) for shape in (STAND_IN, _ATTRIBUTE, _VARIABLE, _NUMBER)):
        return False
    return has_scheme or (len(value) >= 16 and _is_literal(value))


def is_random(value: str) -> bool:
    """Whether it turns between small letters, capitals and digits far more than words do."""
    if not _OPAQUE.fullmatch(value) or "://" in value:
        return False
    turns = len(_TURN.findall(value))
    if _DIGIT.search(value):
        return turns >= max(4, len(value) / 5) and not _TYPE_NAME.fullmatch(value)
    vowels = sum(map(value.lower().count, "aeiou"))  # words in camel case have many
    return len(value) >= 16 and turns >= len(value) / 6 and vowels < len(value) / 4


def _is_literal(value: str) -> bool:
    return bool(_DIGIT.search(value)) and not _TYPE_NAME.fullmatch(value)


@lru_cache(4096)
def _mark_of(name: str) -> _Mark | None:
    words = [word.lower() for word in _WORDS.findall(name)]
    while words and words[-1] in _WHICH:
        words.pop()
    for at in reversed(range(len(words))):
        if mark := _mark_of_word(words[at], words[at - 1] if at else ""):
            return mark if at == len(words) - 1 or mark is _Mark.FAINT else _Mark.HINT
        if words[at] in _ABOUT:
            break
    return None


def _mark_of_word(word: str, before: str) -> _Mark | None:
    if word.endswith(("password", "passwd", "passphrase")):
        return _Mark.PASSWORD
    if word.endswith("secret") or f"{before}{word}".endswith(("authtoken", "apitoken")):
        return _Mark.SECRET
    if word.endswith("token"):
        return None if before in _OTHER_TOKENS else _Mark.TOKEN
    if word.endswith("key") and (word.removesuffix("key") or before) in _SECRET_KEYS:
        return _Mark.SECRET
    if word == "signature":
        return _Mark.FAINT
    if word in ("key", "pat"):
        return None if before in _OTHER_KEYS else _Mark.HINT if before else _Mark.FAINT
    return _Mark.HINT if word in _HINTS else None
