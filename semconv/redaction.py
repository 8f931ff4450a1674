"""Replaces secrets with keyed digests, so that redacted texts can still be compared."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any
from urllib.parse import quote, quote_plus

import re2
from google.protobuf.message import Message

from checkrein.semconv.json_escapes import original_positions, unescape
from checkrein.semconv.otlp import Export
from checkrein.semconv.otlp_records import RECORD_TYPES
from checkrein.semconv.secret_patterns import RULES, SECRET_KEY, Rule

PLACEHOLDER = re.compile(r"\[redacted:(?P<kind>[\w.-]{1,100}):(?P<digest>[0-9a-f]{12})\]", re.ASCII)
REGISTERED = "registered."
MIN_SECRET_LENGTH = 6  # anything shorter would match ordinary text
_CLUE_LENGTH = 32


class Redactor:
    """`secrets` maps names to values that are redacted whatever they look like."""

    def __init__(self, key: bytes, secrets: Mapping[str, str] = MappingProxyType({})) -> None:
        self._key = key
        # Longest first, since one secret may hold another.
        names = sorted(secrets, key=lambda name: (-len(secrets[name]), name))
        registered = [_registered_rule(name, secrets[name]) for name in names]
        self._rules = (*registered, *RULES)
        self._clues = _search_for(self._rules)
        # Every encoding of a registered secret gets the same placeholder.
        self._placeholders = {
            rule: self._placeholder(rule.kind, secrets[name])
            for rule, name in zip(registered, names, strict=True)
        }

    def text(self, text: str) -> str:
        clued = sorted(self._clues.Match(text.encode(errors="replace")) or ())
        plain = unescape(text) if clued else text
        for rule in (self._rules[index] for index in clued):
            if found := [match for match in rule.pattern.finditer(plain) if rule.confirm(match)]:
                text = self._replace(text, rule, found)
                plain = unescape(text)
        return text

    def export(self, export: Export) -> None:
        """Redacts every string in the message, in place."""
        if self._clues.Match(export.SerializeToString()):
            self._message(export, None)

    def serialized(self, export: Export) -> bytes:
        """As `export`, and returns the result's bytes."""
        body = export.SerializeToString()
        if not self._clues.Match(body):
            return body
        self._message(export, None)
        return export.SerializeToString()

    def _message(self, message: Any, key: str | None) -> None:
        """`key` is that of the nearest attribute around the message."""
        name = message.DESCRIPTOR.name
        is_whole = name in RECORD_TYPES or (name == "KeyValue" and key is None)
        if is_whole and not self._clues.Match(message.SerializeToString()):
            return
        if name == "KeyValue":
            key = message.key = self.text(message.key)
            if message.HasField("value"):
                self._message(message.value, key)
            return
        for field, value in message.ListFields():
            if isinstance(value, str):
                setattr(message, field.name, self._value(value, key))
            elif isinstance(value, Message):
                self._message(value, key)
            elif field.name == "bytes_value":
                text = self._value(value.decode(errors="surrogateescape"), key)
                message.bytes_value = text.encode(errors="surrogateescape")
            elif field.type == field.TYPE_MESSAGE:
                for item in value:
                    self._message(item, key)
            elif field.type == field.TYPE_STRING:
                value[:] = list(map(self.text, value))

    def _value(self, text: str, key: str | None) -> str:
        if not key or key.startswith("checkrein.") or not SECRET_KEY.fullmatch(key):
            return self.text(text)
        # Judged as it would be in JSON, so that both forms of one tool call stay equal.
        context = f'{key}": "'
        return self.text(context + text).removeprefix(context)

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


def _search_for(rules: Sequence[Rule]) -> Any:
    options = re2.Options()
    options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
    clues = re2.Set.SearchSet(options)
    for rule in rules:
        clues.Add(rule.clue.encode())
    clues.Compile()
    return clues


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
    return Rule(
        REGISTERED + name,
        "|".join(word[:_CLUE_LENGTH] for word in sorted(words)),
        re.compile(f"{PLACEHOLDER.pattern}|(?P<secret>{choices})", re.ASCII),
        lambda match: match["secret"],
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
