"""A harness's settings, which come in layers."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from checkrein.shims.shim import SettingsError
from checkrein.shims.translation.translator import Json


@dataclass(frozen=True)
class Layer:
    source: str  # a file or a flag
    values: Any
    managed: bool = False  # by an administrator

    @classmethod
    def read(cls, path: Path, parse: Callable[[bytes], Any], *, managed: bool = False) -> Layer:
        """A file that cannot be read sets nothing."""
        try:
            return cls(str(path), parse(path.read_bytes()) if path.is_file() else {}, managed)
        except (OSError, ValueError, RecursionError, ExpatError):
            return cls(str(path), {}, managed)

    def get(self, *keys: str) -> Any:
        value = self.values
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def removal(self, setting: str) -> str:
        """The fix for a setting that is in the way."""
        return f"{'have an administrator ' * self.managed}remove `{setting}` from {self.source}"


def json_object(path: Path, text: str) -> Json:
    """The settings in a file that is to be changed, and so must be sound."""
    try:
        found = json.loads(text)
    except json.JSONDecodeError as error:
        raise SettingsError(f"{path}, line {error.lineno}: {error.msg}") from error
    if not isinstance(found, dict):
        raise SettingsError(f"{path}: expected an object")
    return found


def deciding(layers: Iterable[Layer], *keys: str) -> tuple[Any, Layer]:
    """A setting's value, and the layer that gives it. The strongest layer comes first."""
    found = next((layer for layer in layers if layer.get(*keys) is not None), Layer("", {}))
    return found.get(*keys), found


def up_to_repository(folder: Path) -> list[Path]:
    """The folder, and its parents as far as the root of its Git repository, if it is in one."""
    folders = [folder, *folder.parents]
    depth = next((n for n, one in enumerate(folders) if os.path.lexists(one / ".git")), 0)
    return folders[: depth + 1]


def values_of(arguments: Sequence[str], *flags: str) -> list[str]:
    """What is given to these flags, as `--flag VALUE` or `--flag=VALUE`. The last comes first."""
    found = []
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, joined, value = word.partition("=")
        if flag in flags:
            found.append(value if joined else following)
    return found[::-1]
