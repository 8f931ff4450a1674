"""What a harness's folder supplies to the registry."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from checkrein.shims.tap import Tap
from checkrein.shims.translator import Row, Tapped, Translator


class SettingsError(ValueError):
    """A file of the user's cannot be changed safely. The message says why."""


@dataclass(frozen=True)
class Edit:
    """A change to one file. The installer does the reading, writing and restoring.

    Both functions take the file's text, None if there is no file. `apply` changes nothing the
    second time. `revert` takes out only what `apply` put in; it is used when the user has changed
    the file since, and None removes the file.
    """

    path: Path
    apply: Callable[[str | None], str]
    revert: Callable[[str | None], str | None]

    @classmethod
    def own_file(cls, path: Path, text: str) -> Edit:
        return cls(path, lambda _: text, lambda _: None)


@dataclass(frozen=True)
class StoredSession:
    """A past session that is in a database, not in a transcript file."""

    session_id: str
    updated_ns: int
    # Its records and its sub-agents', as the translator takes them.
    records: Callable[[], Iterable[Tapped | Row]]


@dataclass(frozen=True)
class Shim:
    name: str
    title: str
    executables: tuple[str, ...]
    translator: type[Translator]
    edits: Callable[[Tap], Sequence[Edit]]  # may read the harness's settings, but not write
    # The sessions that the harness keeps on this machine, for `scan`. It must only read.
    past_sessions: Callable[[], Iterable[Path | StoredSession]] = tuple
    # Variables by which `checkrein run` attaches it to any command, with no install.
    attach: Callable[[Tap], Mapping[str, str]] = lambda _: {}
    needs_native_spans: bool = False  # some facts are only in the harness's own telemetry
    install_note: str = ""  # what the user should know of the install
