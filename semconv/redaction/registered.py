"""Finds the secrets that a user has registered: by their values, fingerprints or patterns."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote, quote_plus

import re2

from checkrein.semconv.redaction.json_escapes import unescape
from checkrein.semconv.redaction.patterns import Rule

PLACEHOLDER = re.compile(r"\[redacted:(?P<kind>[\w.-]{1,100}):(?P<digest>[0-9a-f]{12})\]", re.ASCII)
REGISTERED = "registered."
MIN_SECRET_LENGTH = 6  # anything shorter would match ordinary text
_CLUE_LENGTH = 32
_LONGEST_OUTLINE = 24
# An outline tells of a letter or digit only whether its code is even, which its case leaves alone.
_CLASSES = {"0": "[02468bdfhjlnprtvxz]", "1": "[13579acegikmoqsuwy]", "-": "[^0-9a-z]"}


def digest(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(errors="replace"), "sha256")[:6].hex()


def check_name(name: str) -> None:
    if not re.fullmatch(r"[\w.-]{1,80}", name, re.ASCII):
        raise ValueError(f"the name {name!r} must be 1 to 80 letters, digits, '_', '.' or '-'")


def by_value(name: str, value: str) -> Rule:
    forms = _forms(name, value, _base64_forms(value))
    return Rule(
        REGISTERED + name,
        "|".join(sorted({_longest_word(form)[:_CLUE_LENGTH] for form in forms})),
        _outside_placeholders("|".join(map(re.escape, forms))),
        lambda match: match["secret"],
    )


@dataclass(frozen=True, slots=True)
class Form:
    """One way to write a secret."""

    length: int
    outline: str  # of its first half
    digest: str


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """Enough to know a secret on sight, and not to recover it. It may be stored."""

    name: str
    digest: str  # as in its placeholder
    forms: tuple[Form, ...]

    @classmethod
    def of(cls, key: bytes, name: str, value: str) -> Self:
        # Base64 in one alignment only: outlines of all three would add up to the value's start.
        whole = base64.b64encode(value.encode()).decode()
        forms = (
            Form(len(form), _outline(form), digest(key, form))
            for form in _forms(name, value, {whole, whole.rstrip("=")})
        )
        return cls(name, digest(key, value), tuple(forms))


def by_fingerprint(key: bytes, known: Fingerprint) -> list[Rule]:
    return [
        Rule(
            REGISTERED + known.name,
            _classes(max(form.outline.split("-"), key=len)),
            _outside_placeholders(
                f"(?=(?i:{_classes(form.outline)}))(?P<resume>(?s:.))(?s:.{{{form.length - 1}}})"
            ),
            lambda match, form=form: match["secret"] and digest(key, match[0]) == form.digest,  # type: ignore[misc]
        )
        for form in known.forms
    ]


def compile_pattern(pattern: str) -> Any:
    """Raises `ValueError`."""
    if any(character < " " for character in pattern):  # as YAML makes of "\b"
        raise ValueError(
            "the pattern has a control character: put it on one line, in single quotes"
        )
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"this is no regular expression in RE2's syntax: {cause}") from None
    if compiled.search("") or not pattern.strip():
        raise ValueError("the pattern matches an empty text")
    return compiled


class UsersPattern:
    """A pattern in RE2's syntax, which cannot stall. Its first group, if any, is the secret."""

    def __init__(self, name: str, pattern: str) -> None:
        check_name(name)
        self._pattern = compile_pattern(pattern)
        # No clue: one could not be told from the pattern, for text that is still escaped.
        self.kind, self.clue = f"custom.{name}", ""

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        # A lone surrogate cannot be encoded. Placeholders are masked, to stay as they are.
        text = PLACEHOLDER.sub(
            lambda one: '"' * len(one[0]), text.encode(errors="replace").decode()
        )
        for match in self._pattern.finditer(text):
            has_group = self._pattern.groups and match.start(1) >= 0
            start, end = match.span(1 if has_group else 0)
            # It ends at a double quote, so that a greedy one cannot run through JSON.
            if secret := text[start:end].partition('"')[0]:
                yield start, start + len(secret)


def _outside_placeholders(secret: str) -> re.Pattern[str]:
    return re.compile(f"{PLACEHOLDER.pattern}|(?P<secret>{secret})", re.ASCII)


def _forms(name: str, value: str, in_base64: set[str]) -> list[str]:
    """The forms of a secret, as unescaped text has them, longest first."""
    check_name(name)
    if len(unescape(value)) < MIN_SECRET_LENGTH:
        raise ValueError(f"secret {name!r} must have at least {MIN_SECRET_LENGTH} characters")
    forms = {value, quote(value), quote(value, safe=""), quote_plus(value), *in_base64}
    # After a backslash, as in DOMAIN\name, the first letter may read as an escape.
    plain = {unescape(before + form) for form in forms for before in ("", "\\")}
    return sorted(plain, key=lambda form: (-len(form), form))


def _longest_word(form: str) -> str:
    """Letters and digits are the only characters that no JSON writer escapes."""
    return max(re.split(r"[^a-zA-Z0-9]", form), key=len)


def _outline(text: str) -> str:
    start = text[: min(len(text) // 2, _LONGEST_OUTLINE)]
    return "".join(str(ord(one) % 2) if one.isascii() and one.isalnum() else "-" for one in start)


def _classes(outline: str) -> str:
    return "".join(_CLASSES[one] for one in outline)


def _base64_forms(value: str) -> set[str]:
    """The value encoded alone, and at each of the three alignments it can have in a longer text."""
    raw = value.encode()
    forms = set()
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        whole = encode(raw).decode()
        forms |= {whole, whole.rstrip("=")}
        for lead in range(3):
            # Only the characters whose six bits all come from the value.
            start, end = (8 * lead + 5) // 6, 8 * (lead + len(raw)) // 6
            forms.add(encode(bytes(lead) + raw)[start:end].decode())
    return forms
