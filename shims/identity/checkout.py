"""The Git checkout that a folder is in, read from its files. It runs no program.

Deep Agents' tap has a copy of this file, so it imports only the standard library of Python 3.10.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

MARKER = ".checkrein-ignore"
_MOST_BYTES, _LONGEST_PATH = 2**20, 4096
_REMOTE = re.compile(r'\[remote\s+"(.*)"\]', re.IGNORECASE)
_SCP = re.compile(r"[^/:]+:(?!:)")  # two colons name a helper program
_HOST = re.compile(r"([\w.-]+|\[[\da-f:]+\])(:\d+)?", re.ASCII)


class Checkout(NamedTuple):
    folder: str = ""
    git: str = ""  # the repository's own folder, which its worktrees share
    head: str = ""  # the line in HEAD

    @classmethod
    def of(cls, folder: str) -> Checkout:
        if not folder.startswith("/") or "\0" in folder or len(folder) > _LONGEST_PATH:
            return cls()
        place = Path(os.path.realpath(folder))
        dot_gits = (above / ".git" for above in (place, *place.parents))
        if (git := next(filter(os.path.exists, dot_gits), None)) is None:
            return cls(str(place))
        if link := text_of(git).removeprefix("gitdir: "):  # a worktree or a submodule
            git = git.parent / link
        return cls(str(place), str(git / text_of(git / "commondir")), text_of(git / "HEAD"))

    @property
    def branch(self) -> str | None:
        name = self.head.strip().partition("ref: refs/heads/")[2]
        return name if name not in ("", ".invalid") else None  # with reftable, HEAD is a stub

    def remotes(self) -> list[str]:
        """Their web addresses, with that of `origin` first."""
        found: list[tuple[bool, str]] = []
        remote = None
        for line in map(
            str.strip, text_of(Path(self.git, "config")).splitlines() if self.git else ()
        ):
            key, _, value = line.partition("=")
            if line.startswith("["):
                remote = _REMOTE.match(line)
            elif remote and key.strip().lower() == "url" and (url := web_address(value)):
                found.append((remote[1] != "origin", url))
        return [url for _, url in sorted(found, key=lambda one: one[0])]

    def is_left_out(self, excluded: Sequence[str]) -> bool:
        """Whether it is under a marker or an `excluded` folder or repository (HOST/PATH)."""
        given = (Path(os.path.realpath(one)) for one in (self.folder, self.git) if one)
        folders = {above for one in given for above in (one, *one.parents)}
        if any(os.path.lexists(folder / MARKER) for folder in folders):
            return True
        names = [*map(str, folders), *map(repository_name, self.remotes() if excluded else ())]
        return any(
            name == one or fnmatchcase(name, one) or fnmatchcase(name, f"{one}/*")
            for name in names
            for one in excluded
        )


def web_address(remote: str) -> str | None:
    """A remote as the conventions want it, with no user, password or `.git`.

    None for one on this machine, whose path may name a person.
    """
    scheme, is_url, rest = remote.strip().lstrip('"').rpartition("://")
    scheme = scheme.lower()
    if scheme == "file" or not (is_url or _SCP.match(rest)):
        return None
    rest = re.split(r'[?#"\s]', rest.rpartition("@")[2], maxsplit=1)[0]  # a password may have a `/`
    host, _, path = rest.partition("/" if is_url else ":")
    path = path.strip("/").removesuffix(".git")
    if not (path and (found := _HOST.fullmatch(host.lower()))):
        return None
    if scheme in ("http", "https"):
        return f"{scheme}://{found[0]}/{path}"
    return f"https://{found[1]}/{path}"


def repository_name(address: str) -> str:
    """HOST/PATH, which is the same however the repository is reached."""
    host, _, path = address.lower().partition("://")[2].partition("/")
    return f"{host.rpartition(':')[0] or host}/{path}"


def text_of(path: Path) -> str:
    """The file's text, or nothing for what is not a readable file."""
    try:
        if not path.is_file():  # a pipe would keep us waiting
            return ""
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(_MOST_BYTES).replace("\0", "").strip()
    except OSError:
        return ""
