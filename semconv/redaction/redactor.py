"""Replaces secrets with keyed digests, so that redacted texts can still be compared."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import re2
from google.protobuf.message import Message

from checkrein.semconv.otlp.records import RECORD_TYPES
from checkrein.semconv.otlp.values import Export
from checkrein.semconv.redaction.json_escapes import original_positions, unescape
from checkrein.semconv.redaction.names import WORD
from checkrein.semconv.redaction.patterns import RULES, Finder
from checkrein.semconv.redaction.registered import (
    PLACEHOLDER,
    REGISTERED,
    Fingerprint,
    UsersPattern,
    by_fingerprint,
    by_value,
    digest,
)

__all__ = ["PLACEHOLDER", "REGISTERED", "Redactor"]

_TELLING = re.compile(f"{WORD}|cookie", re.IGNORECASE)
_NAME = re.compile(r"[\w.-]{1,200}", re.ASCII)
_NONE: Mapping[str, str] = MappingProxyType({})


class Redactor:
    """Replaces secrets. `secrets` maps names to values that go, whatever they look like.

    `fingerprints` stand for more such values. `patterns` maps names to regular expressions.
    """

    def __init__(
        self,
        key: bytes,
        secrets: Mapping[str, str] = _NONE,
        patterns: Mapping[str, str] = _NONE,
        fingerprints: Iterable[Fingerprint] = (),
    ) -> None:
        self._key = key
        registered = [(len(v), by_value(name, v), digest(key, v)) for name, v in secrets.items()]
        registered += [
            (form.length, rule, known.digest)
            for known in fingerprints
            for form, rule in zip(known.forms, by_fingerprint(key, known), strict=True)
        ]
        # Longest first, since one secret may hold another.
        registered.sort(key=lambda one: (-one[0], one[1].kind))
        # Every encoding of a registered secret gets the same placeholder.
        self._digests: dict[Finder, str] = {rule: known for _, rule, known in registered}
        own = [UsersPattern(*named) for named in patterns.items()]
        self._finders: tuple[Finder, ...] = (*self._digests, *own, *RULES)
        self._clues = _search_for(self._finders)

    def text(self, text: str) -> str:
        clued = self._clues.Match(text.encode(errors="replace"))
        return self._follow(clued, text) if clued else text

    def utf8(self, data: bytes) -> bytes:
        """Redacts UTF-8 text. Most data need not be decoded."""
        if not (clued := self._clues.Match(data)):
            return data
        redacted = self._follow(clued, text := data.decode())
        return data if redacted is text else redacted.encode()

    def _follow(self, clued: list[int], text: str) -> str:
        plain = unescape(text)
        for finder in (self._finders[index] for index in sorted(clued)):
            if spans := list(finder.spans(plain)):
                text = self._replace(text, plain, finder, spans)
                plain = unescape(text)
        return text

    def export(self, export: Export) -> None:
        """Redacts every string in the message, in place."""
        if self._clues.Match(export.SerializeToString()):
            self._message(export, None)

    def serialized(self, export: Export) -> bytes:
        """Redacts an export, and returns the result's bytes."""
        body = export.SerializeToString()
        if not self._clues.Match(body):
            return body
        del body  # which may be large
        self._message(export, None)
        return export.SerializeToString()

    def _message(self, message: Any, key: str | None) -> None:
        """Redacts in place. `key` is the name it stands under, mostly the nearest attribute's."""
        name = message.DESCRIPTOR.name
        if name in RECORD_TYPES and not self._clues.Match(message.SerializeToString()):
            return
        for field, value in message.ListFields():
            if isinstance(value, str):
                if (redacted := self._value(value, key)) != value:  # or protobuf would hold both
                    setattr(message, field.name, redacted)
            elif isinstance(value, Message):
                self._message(value, key)
            elif field.name == "bytes_value":
                text = self._value(value.decode(errors="surrogateescape"), key)
                message.bytes_value = text.encode(errors="surrogateescape")
            elif name == "ArrayValue":
                self._items(value, key)
            elif field.type == field.TYPE_STRING:
                value[:] = list(map(self.text, value))
            elif field.type == field.TYPE_MESSAGE and field.message_type.name == "KeyValue":
                self._attributes(value)
            elif field.type == field.TYPE_MESSAGE:
                for item in value:
                    self._message(item, key)

    def _items(self, items: Iterable[Any], key: str | None) -> None:
        before = ""
        for item in items:
            self._message(item, before if before.startswith("--") else key)
            before = item.string_value

    def _attributes(self, attributes: Sequence[Any]) -> None:
        clued = [one for one in attributes if self._clues.Match(one.SerializeToString())]
        by_key = {one.key.lower(): one for one in attributes} if clued else {}
        for one in clued:
            one.key = self.text(one.key)
            if one.HasField("value"):
                self._message(one.value, one.key)
            # A pair, such as `name` and `value`, or `env.key` and `env.value`.
            if (key := one.key.lower()).endswith(("name", "key")):
                partner = key.removesuffix("name").removesuffix("key") + "value"
                if (found := by_key.pop(partner, None)) and found.HasField("value"):
                    self._message(found.value, one.value.string_value)

    def _value(self, text: str, key: str | None) -> str:
        if not (key and _NAME.fullmatch(key) and _TELLING.search(key)):
            return self.text(text)
        if key.startswith("checkrein."):
            return self.text(text)
        # Judged as it would be in JSON, so that both forms of one tool call stay equal.
        context = f'{key}", "' if key.startswith("--") else f'{key}": "'
        redacted = self.text(context + text)
        return redacted.removeprefix(context) if redacted.startswith(context) else self.text(text)

    def _replace(self, text: str, plain: str, finder: Finder, spans: list[tuple[int, int]]) -> str:
        edges = original_positions(text, (edge for span in spans for edge in span))
        pieces: list[str] = []
        kept_from = 0
        for start, end in spans:
            known = self._digests.get(finder) or digest(self._key, plain[start:end])
            pieces += text[kept_from : next(edges)], f"[redacted:{finder.kind}:{known}]"
            kept_from = next(edges)
        return "".join([*pieces, text[kept_from:]])


def _search_for(finders: Sequence[Finder]) -> Any:
    options = re2.Options()
    options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
    options.max_mem = 32 << 20  # for the states that it caches as it meets them
    clues = re2.Set.SearchSet(options)
    for finder in finders:
        clues.Add(finder.clue.encode())
    clues.Compile()
    return clues
