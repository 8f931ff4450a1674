"""The `OTEL_*` variables. As their specification says, a bad value is a warning, and is ignored."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")
PREFIX = "OTEL_EXPORTER_OTLP_"
_HOST_AND_PORT = re.compile(r"[\w.-]{1,253}(:\d{1,5})?|\[[\da-fA-F:]{2,39}\]:\d{1,5}")


class Variables:
    def __init__(self, environ: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._environ, self._warn = environ, warn
        self._bad: set[str] = set()

    def get(self, name: str, read: Callable[[str], T]) -> T | None:
        """A variable's value. `read` raises `ValueError` with a cause that does not quote it."""
        text = self._environ.get(name, "").strip()
        try:
            return read(text) if text else None
        except ValueError as error:
            if name not in self._bad:
                self._bad.add(name)
                self._warn(f"ignoring {name}: {error}")
            return None

    def option(self, signal: str | None, option: str, read: Callable[[str], T]) -> T | None:
        """An option of the OTLP exporter. A signal's own variable wins over the general one."""
        own = self.get(f"{PREFIX}{signal.upper()}_{option}", read) if signal else None
        return self.get(PREFIX + option, read) if own is None else own


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"it should be one of {', '.join(choices)}")
        return text.lower()

    return read


protocol = one_of("grpc", "http/protobuf", "http/json")


def boolean(text: str) -> bool:
    return one_of("true", "false")(text) == "true"


def number(text: str) -> float:
    if not re.fullmatch(r"\d{1,12}(\.\d{1,12})?", text):
        raise ValueError("it should be a number, with no sign and no unit")
    return float(text)


def url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    except ValueError:
        pass
    raise ValueError("it should look like http://HOST:PORT or https://HOST")


def grpc_target(text: str) -> str:
    return (
        text if _HOST_AND_PORT.fullmatch(text) or text.startswith(("unix:", "dns:")) else url(text)
    )
