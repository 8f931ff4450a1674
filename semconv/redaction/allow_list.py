"""The allow-list: which attributes of an agent's records hold nothing that anyone wrote."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from fnmatch import translate
from functools import lru_cache
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.events import KINDS
from checkrein.semconv.fields import carriers

_CARRIERS = [one for model in KINDS.values() for one in carriers(model).values()]
_CONTENT = frozenset({one.attribute for one in _CARRIERS if one.content})
# Of the schema's other fields, these two may hold a message or a path, so their values decide.
_OWN = frozenset({one.attribute for one in _CARRIERS} - _CONTENT) - {
    "error.type",
    "checkrein.record",
}

_KEY = re.compile(r"[\w.:/-]{1,128}", re.ASCII)
# Names that a convention defines, whose values a program's author chose.
_LABELS = re.compile(
    r"""(?x)
      checkrein\.(origin|(verdict|run|collector)\.(?!excerpts)\w+)
    | gen_ai\.(system|(operation|workflow|prompt)\.name|(tool|output|token)\.type|task\.status
              |workflow\.(nodes|edges)|(request|response)\.(service_tier|reasoning\.level))
    | (openinference|traceloop)\.span\.kind | traceloop\.(entity|workflow)\.name
    | llm\.(model_name|system|finish_reason|request\.type) | (in|out)put\.mime_type
    | ai\.(operationId|prompt\.toolChoice|toolCall\.name|response\.finishReason
          |telemetry\.functionId)
    | (agent|tool|model)[._]name | mcp\.method\.name | event\.(name|kind|timestamp)
    | env | opencode\.client
    | http\.(route|(request\.)?method|scheme) | url\.(scheme|template) | peer\.service
    | server\.address | net\.peer\.name | network\.(transport|type|protocol\.name)
    | db\.(system(\.name)?|name(space)?|operation(\.name)?|collection\.name|sql\.table)
    | rpc\.(system(\.name)?|service|method) | code\.(function(\.name)?|namespace)
    | messaging\.(system|operation(\.name|\.type)?|destination\.name)
    | (service|deployment|telemetry|host|os|cloud|faas|otel\.scope)\.[\w.]+
    | vcs\.(repository\.(name|url\.full)|ref\.(head|base)\.(name|revision))
    | cicd\.(pipeline\.(task\.)?(name|run\.(id|url\.full))|worker\.name)
    | k8s\.\w+\.name | container\.(name|runtime(\.name)?|image\.(name|tags?))
    | process\.(executable\.name|runtime\.\w+)
    """
)
_LINE = re.compile(r"[^\r\n]{0,256}")
# Names that anyone may coin, and so are trusted only with a value of one word.
_IDS = re.compile(
    r"(.*[._])?(u?id|uuid|model|provider|version|ms|count|tokens|length|bytes|status_code)"
    r"|(error|exception|span|terminal)\.type|error_(type|class)|gen_ai\.task\.name"
    r"|traceloop\.association\.properties\.(langgraph_node|ls_model_(name|type))"
)
_HARNESS_IDS = re.compile(
    r"tool_namespace|query_source(_safe)?|decision|source|success|stop_reason|level"
)
_WORD = re.compile(r"(?!/)[\w.:@/-]{0,128}", re.ASCII)
# A payload that was flattened into attributes has its numbers and ids under these.
_PAYLOAD = re.compile(
    r"(?:^|\.)(?:args|arguments|param(?:eter)?s?|(?:final_)?result|(?:in|out)put\.value|content"
    r"|(?:in|out)puts|body|metadata|documents|records|embeddings?\.vector|\d+)(?:\.|$)"
    r"|[._](?:in|out)put$|^(?:in|out)put$"
)


class AllowList:
    """The attributes that may leave. `more` adds names, with `*` as a wildcard, of any value."""

    def __init__(self, more: Iterable[str] = ()) -> None:
        self._more = re.compile("|".join(map(translate, more)) or "(?!)")

    def names(self, name: str) -> bool:
        """Whether the name alone lets an attribute through."""
        return name in _OWN or bool(self._more.match(name))

    def allows(self, name: str, value: Any, *, native: bool = False) -> bool:
        """Whether the attribute may leave. `native`: it is from a harness's own telemetry."""
        if self.names(name):
            return True
        text = _text_under(name, native) if _KEY.fullmatch(name) else None
        if text is None:
            return False
        if isinstance(value, list) and text is _LINE:
            return all(isinstance(one, str) and text.fullmatch(one) for one in value)
        if isinstance(value, str):
            return bool(text.fullmatch(value))
        return isinstance(value, int | float)

    def among(self, given: Mapping[str, Any], *, native: bool = False) -> dict[str, Any]:
        """A resource's attributes that may leave. What a user set as its identity is among them."""
        chosen = {attributes.CHOSEN, *str(given.get(attributes.CHOSEN, "")).split(",")}
        return {k: v for k, v in given.items() if k in chosen or self.allows(k, v, native=native)}


def holds_content(name: str) -> bool:
    """Whether an attribute of this name holds content, whatever its value is."""
    return name in _CONTENT or name == attributes.VERDICT_EXCERPTS or bool(_PAYLOAD.search(name))


_NO_TEXT = re.compile("(?!)")


@lru_cache(4096)
def _text_under(name: str, native: bool) -> re.Pattern[str] | None:
    """What a text must look like to pass under this name. None if not even a number may."""
    if holds_content(name):
        return None
    if _LABELS.fullmatch(name):
        return _LINE
    is_id = _IDS.fullmatch(name) or (native and _HARNESS_IDS.fullmatch(name))
    return _WORD if is_id else _NO_TEXT
