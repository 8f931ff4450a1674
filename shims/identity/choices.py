"""What `install` was told: attributes for every run, and the repositories to leave out."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from checkrein.shims.files import replace_file
from checkrein.shims.home import Home


class Choices(BaseModel):
    """What to send and leave out. A home has the person's own, and an administrator's `managed`."""

    model_config = ConfigDict(defer_build=True)

    version: Literal[1] = 1
    attributes: dict[str, str] = {}
    excluded: list[str] = []  # folders, and repositories as HOST/PATH

    @classmethod
    def load(cls, home: Home) -> Choices:
        """Both together. The person's attributes win, and either may leave a repository out."""
        managed, own = cls.read(home, managed=True), cls.read(home)
        return cls(
            attributes=managed.attributes | own.attributes,
            excluded=list(dict.fromkeys(managed.excluded + own.excluded)),
        )

    @classmethod
    def read(cls, home: Home, *, managed: bool = False) -> Choices:
        """Reads one file. Damage is an error, or what is to be left out would be recorded."""
        path = _path(home, managed=managed)
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig", "replace"))
        except (FileNotFoundError, NotADirectoryError, PermissionError):  # the SDK needs no home
            return cls()
        except ValidationError:
            raise OSError(f"{path} is damaged: delete it, and install again") from None

    def in_this_home(self) -> Choices:
        """These choices, with `~` in an administrator's folders as this user's home."""
        excluded = [
            os.path.realpath(Path.home() / one[2:]) if one.partition("/")[0] == "~" else one
            for one in self.excluded
        ]
        return self.model_copy(update={"excluded": excluded})

    def save(self, home: Home, *, managed: bool = False) -> None:
        if self != self.read(home, managed=managed):
            replace_file(_path(home.create(), managed=managed), self.model_dump_json(indent=1))
        lines = "".join(f"{one}\n" for one in self.load(home).excluded)
        if lines != (home.excluded.read_text("utf-8") if home.excluded.exists() else ""):
            replace_file(home.excluded, lines)


def _path(home: Home, *, managed: bool) -> Path:
    return home.root / ("identity.managed.json" if managed else "identity.json")
