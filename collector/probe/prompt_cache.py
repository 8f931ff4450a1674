"""Counts a request's tokens as a provider with a prompt cache would."""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import takewhile

from checkrein.collector.probe import requests
from checkrein.collector.probe.steps import Json

_CHARACTERS_IN_A_TOKEN = 4
_NO_PART_OF_THE_PROMPT = "x-anthropic-billing-header"


def tokens_of(request: Json, earlier: Iterable[Json]) -> tuple[int, int]:
    """The request's tokens, and those of the longest beginning that an earlier request shares."""
    pieces = _pieces(request)
    shared = (_shared(pieces, _pieces(one)) for one in earlier)
    return _size(pieces), max(map(_size, shared), default=0)


def _pieces(request: Json) -> list[str]:
    """The parts of a prompt, in the order in which a provider reads them."""
    tools = (tool | {"cache_control": None} for tool in request.get("tools") or ())
    system = (part.text for part in requests.instructions(request))
    return [
        str(request.get("model")),
        *(json.dumps(tool) for tool in tools if not tool.get("defer_loading")),
        *(text for text in system if not text.startswith(_NO_PART_OF_THE_PROMPT)),
        *(message.model_dump_json() for message in requests.messages(request)),
    ]


def _shared(pieces: list[str], others: list[str]) -> list[str]:
    pairs = zip(pieces, others, strict=False)
    return [piece for piece, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def _size(pieces: list[str]) -> int:
    return sum(map(len, pieces)) // _CHARACTERS_IN_A_TOKEN
