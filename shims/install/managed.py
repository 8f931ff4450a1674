"""An administrator's install: its settings, and the part of it that is in each user's home."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from checkrein.shims.home import Home
from checkrein.shims.identity.choices import Choices
from checkrein.shims.install import installer
from checkrein.shims.shim import Obstacle, SettingsError, Shim, Start
from checkrein.shims.taps import spool

SHIP_AGAIN = "have an administrator ship what `checkrein install --managed` makes"


class ManagedSettings(BaseModel):
    version: Literal[1] = 1
    harnesses: list[str]
    endpoint: dict[str, Any] | None = None  # as in a home, but for the token
    choices: Choices = Choices()

    @classmethod
    def read(cls, path: Path) -> ManagedSettings:
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig", "replace"))
        except ValidationError as error:
            first = error.errors()[0]  # without its input, which may be a credential
            raise SettingsError(": ".join(map(str, [path, *first["loc"], first["msg"]]))) from None


def in_the_home(shim: Shim) -> Shim:
    """What a managed shim keeps in a user's home, as a shim that can be installed."""
    edits = shim.managed.edits if shim.managed else lambda _: ()
    return replace(shim, name=shim.name + spool.MANAGED, edits=edits)


def is_managed(shim: Shim, home: Home) -> bool:
    return installer.is_installed(in_the_home(shim), home)


def installs_of(shim: Shim, home: Home) -> list[Shim]:
    """The shim's installs: its user's and its administrator's, if it has them."""
    return [one for one in (shim, in_the_home(shim)) if installer.is_installed(one, home)]


def obstacles(shim: Shim, home: Home, start: Start) -> list[Obstacle]:
    """What keeps the harness from running any tap. Of two installs, either will do."""
    if not (shim.managed and is_managed(shim, home)):
        return list(shim.obstacles(start))
    found = list(shim.managed.obstacles(start))
    if found and installer.is_installed(shim, home) and not list(shim.obstacles(start)):
        return []
    return found
