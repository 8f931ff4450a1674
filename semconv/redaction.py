"""Replaces secrets with keyed digests, so that redacted texts can still be compared."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any
from urllib.parse import quote, quote_plus

from google.protobuf.message import Message

from checkrein.semconv.json_escapes import original_positions, unescape
from checkrein.semconv.otlp import Export
from checkrein.semconv.otlp_records import RECORD_TYPES
from checkrein.semconv.secret_patterns import RULES, SECRET_KEY, Rule

PLACEHOLDER = re.compile(r"\[redacted:(?P<kind>[\w.-]{1,100}):(?P<digest>[0-9a-f]{12})\]", re.ASCII)
REGISTERED = "registered."
MIN_SECRET_LENGTH = 6  # anything shorter would match ordinary text
_LONG_BYTES = 300
_LINE_END = re.compile(rb"\n|\\n|\Z")


class Redactor:
    """`secrets` maps names to values that are redacted whatever they look like."""

    def __init__(self, key: bytes, secrets: Mapping[str, str] = MappingProxyType({})) -> None:
        self._key = key
        # Longest first, since one secret may hold another.
        names = sorted(secrets, key=lambda name: (-len(secrets[name]), name))
        registered = [_registered_rule(name, secrets[name]) for name in names]
        self._rules = (*registered, *RULES)
        # Every encoding of a registered secret gets the same placeholder.
        self._placeholders = {
            rule: self._placeholder(rule.kind, secrets[name])
            for rule, name in zip(registered, names, strict=True)
        }

    def text(self, text: str) -> str:
        return self._text(text, self._rules)

    def export(self, export: Export) -> None:
        """Redacts every string in the message, in place."""
        if rules := _worth_trying(self._rules, export.SerializeToString()):
            self._message(export, rules, None)

    def _message(self, message: Any, rules: Sequence[Rule], key: str | None) -> None:
        """`key` is that of the nearest attribute around the message."""
        name = message.DESCRIPTOR.name
        if name in RECORD_TYPES or (name == "KeyValue" and key is None):
            rules = _worth_trying(rules, message.SerializeToString())
            if not rules:
                return
        if name == "KeyValue":
            key = message.key = self._text(message.key, rules)
            if message.HasField("value"):
                self._message(message.value, rules, key)
            return
        for field, value in message.ListFields():
            if isinstance(value, str):
                setattr(message, field.name, self._value(value, rules, key))
            elif isinstance(value, Message):
                self._message(value, rules, key)
            elif field.name == "bytes_value":
                text = self._value(value.decode(errors="surrogateescape"), rules, key)
                message.bytes_value = text.encode(errors="surrogateescape")
            elif field.type == field.TYPE_MESSAGE:
                for item in value:
                    self._message(item, rules, key)
            elif field.type == field.TYPE_STRING:
                value[:] = [self._text(item, rules) for item in value]

    def _value(self, text: str, rules: Sequence[Rule], key: str | None) -> str:
        if not key or key.startswith("checkrein.") or not SECRET_KEY.fullmatch(key):
            return self._text(text, rules)
        # Judged as it would be in JSON, so that both forms of one tool call stay equal.
        context = f'{key}": "'
        return self._text(context + text, rules).removeprefix(context)

    def _text(self, text: str, rules: Sequence[Rule]) -> str:
        data = text.encode(errors="replace")
        rules = _worth_trying(rules, data)
        if not rules or (len(data) > _LONG_BYTES and not _may_match(rules, data)):
            return text
        plain = unescape(text)
        for rule in rules:
            if found := [match for match in rule.pattern.finditer(plain) if rule.confirm(match)]:
                text = self._replace(text, rule, found)
                plain = unescape(text)
        return text

    def _replace(self, text: str, rule: Rule, found: list[re.Match[str]]) -> str:
        edges = original_positions(text, (edge for match in found for edge in match.span("secret")))
        pieces, kept_from = [], 0
        for match in found:
            pieces.append(text[kept_from : next(edges)])
            pieces.append(
                self._placeholders.get(rule) or self._placeholder(rule.kind, match["secret"])
            )
            kept_from = next(edges)
        return "".join([*pieces, text[kept_from:]])

    def _placeholder(self, kind: str, secret: str) -> str:
        digest = hmac.digest(self._key, secret.encode(errors="replace"), "sha256")
        return f"[redacted:{kind}:{digest[:6].hex()}]"


def _worth_trying(rules: Sequence[Rule], data: bytes) -> list[Rule]:
    lowered = data.lower()
    found = []
    for rule in rules:
        for clue in rule.clues:
            if clue.search(lowered):
                found.append(rule)
                break
    return found


def _may_match(rules: Sequence[Rule], data: bytes) -> bool:
    """Source code is full of clues that lead nowhere, so their lines alone are tried first."""
    lowered = data.lower()
    for rule in rules:
        if not rule.within_a_line:
            return True
        lines = []
        for clue in rule.clues:
            end = 0
            while found := clue.search(lowered, end):
                breaks = (data.rfind(mark, end, found.start()) for mark in (b"\n", b"\\n"))
                start = max(end, *breaks)
                end = next(_LINE_END.finditer(data, found.end())).start()
                lines.append(data[start:end])
        plain = unescape(b"\n".join(lines).decode())
        if any(map(rule.confirm, rule.pattern.finditer(plain))):
            return True
    return False


def _registered_rule(name: str, value: str) -> Rule:
    if not re.fullmatch(r"[\w.-]{1,80}", name, re.ASCII):
        raise ValueError(f"secret name {name!r} must be 1 to 80 letters, digits, '_', '.' or '-'")
    if len(unescape(value)) < MIN_SECRET_LENGTH:
        raise ValueError(f"secret {name!r} must have at least {MIN_SECRET_LENGTH} characters")
    forms = {value, quote(value), quote(value, safe=""), quote_plus(value), *_base64_forms(value)}
    # After a backslash, as in DOMAIN\name, the first letter may read as an escape.
    plain = {unescape(before + form) for form in forms for before in ("", "\\")}
    choices = "|".join(map(re.escape, sorted(plain, key=lambda form: (-len(form), form))))
    # Letters and digits are the only characters that no JSON writer escapes.
    words = {max(re.split(r"[^a-z0-9]", form.lower()), key=len) for form in plain}
    clues = [word for word in words if not any(word != other and other in word for other in words)]
    return Rule(
        REGISTERED + name,
        tuple(re.compile(clue.encode()) for clue in clues),
        re.compile(f"{PLACEHOLDER.pattern}|(?P<secret>{choices})", re.ASCII),
        lambda match: match["secret"],
        within_a_line=False,
    )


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
