"""Installs a shim's edits, and takes them out again so that the user's files are as they were."""

from __future__ import annotations

import contextlib
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from checkrein.shims.files import replace_file
from checkrein.shims.home import Home
from checkrein.shims.shim import Edit, SettingsError, Shim
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import Tap

_BOM = "\ufeff"


class Touched(BaseModel):
    before: str | None  # None: there was no file
    after: str


class Receipt(BaseModel):
    """What an install did, kept in the home until the uninstall."""

    version: Literal[1] = 1
    files: dict[Path, Touched] = {}
    folders: list[Path] = []  # that it created


@dataclass(frozen=True)
class Change:
    path: Path
    before: str | None
    after: str | None

    @property
    def verb(self) -> str:
        return "remove" if self.after is None else "create" if self.before is None else "change"


def is_installed(shim: Shim, home: Home) -> bool:
    return _receipt_path(shim, home).exists()


def installed_ns(shim: Shim, home: Home) -> int | None:
    """When an install last changed the shim's files."""
    return _receipt_path(shim, home).stat().st_mtime_ns if is_installed(shim, home) else None


def installed_files(shim: Shim, home: Home) -> dict[Path, str]:
    """Each with the text that the install left in it."""
    return {path: touched.after for path, touched in _receipt(shim, home).files.items()}


@dataclass(frozen=True)
class _EarlierTap(Tap):
    arguments: str  # the rest of its hooks' command

    def hook_command(self, harness: str) -> str:
        return f"/bin/sh {shlex.quote(str(self.home.tap))} {self.arguments}"


def earlier_tap(shim: Shim, home: Home) -> Tap | None:
    """The tap with the hooks' command of an earlier release, if the install wrote one."""
    # The command is in JSON or TOML, and this part of it has nothing that either escapes.
    ending = re.compile(rf"tap\.sh'? ({shim.name} [^\"\n]{{1,200}}?; exit 0)")
    found = ending.search("\n".join(installed_files(shim, home).values()))
    is_earlier = found and not Tap(home).hook_command(shim.name).endswith(found[1])
    return _EarlierTap(home, found[1]) if found and is_earlier else None


def install(
    shim: Shim, home: Home, *, dry_run: bool = False, tap: Tap | None = None
) -> list[Change]:
    """Installs it. All files are worked out before any is written, so a refusal changes nothing."""
    if sys.platform == "win32":
        raise SettingsError("taps need a POSIX shell: use Linux, macOS or WSL")
    receipt = _receipt(shim, home)
    changes = []
    for edit in shim.edits(tap or Tap(home)):
        before = _read(edit.path)
        after = _keeping_bom(edit.apply, before)
        if after == before:
            continue
        changes.append(Change(edit.path, before, after))
        if after is None:
            receipt.files.pop(edit.path, None)
        else:
            known = receipt.files.get(edit.path)
            original = _without_us(edit, before, known) if known else before
            receipt.files[edit.path] = Touched(before=original, after=after)
            receipt.folders += [p for p in edit.path.parents if not p.exists()]
    if not dry_run:
        spool.renew_lease(home)
        (home.spool / shim.name).mkdir(mode=0o700, exist_ok=True)
        write_file(home.tap, Tap(home).script())
        write_file(_receipt_path(shim, home), receipt.model_dump_json(indent=1))
        _carry_out(changes)
    return changes


def uninstall(shim: Shim, home: Home, *, dry_run: bool = False) -> list[Change]:
    receipt = _receipt(shim, home)
    # The receipt also covers files that this release, or this environment, would not choose.
    edits = {path: Edit.own_file(path, done.after) for path, done in receipt.files.items()}
    edits = {path: edit for path, edit in edits.items() if _read(path) == edit.apply(None)}
    edits |= {edit.path: edit for edit in shim.edits(Tap(home))}
    changes = []
    for path, edit in edits.items():
        before = _read(path)
        after = _without_us(edit, before, receipt.files.get(path))
        if after != before:
            changes.append(Change(path, before, after))
    if not dry_run:
        _carry_out(changes)
        for folder in sorted(set(receipt.folders), reverse=True):
            with contextlib.suppress(OSError):  # something else lives there now
                folder.rmdir()
        _receipt_path(shim, home).unlink(missing_ok=True)
    return changes


def write_file(path: Path, text: str) -> None:
    if _read(path) != text:
        replace_file(path, text)


def _without_us(edit: Edit, text: str | None, touched: Touched | None) -> str | None:
    if touched and text == touched.after:
        return touched.before
    return None if text is None else _keeping_bom(edit.revert, text)


def _keeping_bom(change: Callable[[str | None], str | None], text: str | None) -> str | None:
    if text is None or not text.startswith(_BOM):
        return change(text)
    changed = change(text.removeprefix(_BOM))
    return changed and _BOM + changed


def _carry_out(changes: list[Change]) -> None:
    for change in changes:
        if change.after is None:
            change.path.unlink(missing_ok=True)
        else:
            write_file(change.path, change.after)


def _read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text: {error}") from error


def _receipt_path(shim: Shim, home: Home) -> Path:
    return home.installs / f"{shim.name}.json"


def _receipt(shim: Shim, home: Home) -> Receipt:
    text = _read(_receipt_path(shim, home))
    return Receipt.model_validate_json(text) if text else Receipt()
