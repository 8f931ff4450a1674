"""The spool: what taps write and the relay drains.

Each event is one file, `spool/HARNESS/NAME`, because concurrent appends to one file tear:

    1                   the format's version
    <invocation>        $CHECKREIN_INVOCATION, which `checkrein run` sets, or an empty line
    <traceparent>       $TRACEPARENT, or nothing. Then the context, on the same line
    <JSON object>       the native event

The context is NAME=VALUE pairs, with a NUL before each and after the last: the fields of the tap's
`Checkout`, and those of `variables.NAMES` that are set. An earlier release's tap writes none.

A file's modification time is its event's time; names break ties, shorter first. A name begins with
the harness's process id, where the tap knows it. A file is complete once its JSON parses. A tap
that cannot finish one, as on a full disk, deletes it and leaves the empty file
`spool/HARNESS.NAME.lost`, so that the relay can say that evidence is missing.

A tap writes only while `spool/lease` is dated in the future. After about one event in
`MEASURE_EVERY`, it has the spool measured in the background, which ends the lease if the spool is
full. The relay renews it.
"""

from __future__ import annotations

import json
import os
import shlex
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from checkrein.shims.home import Home
from checkrein.shims.translation.translator import Tapped

VERSION = "1"
INVOCATION_VARIABLE = "CHECKREIN_INVOCATION"
LEASE_S = 5 * 365 * 24 * 3600  # only a full spool is meant to end it
MAX_EVENT_BYTES = 64 * 2**20
MAX_BYTES = 512 * 2**20
MEASURE_EVERY = 251  # a prime, since the command tap goes by process ids, which come in strides
STOPPED = "stopped"  # an empty file, dated when the taps stopped, for the relay to report
LOST = ".lost"
_VARIABLES_S = 3600
MANAGED = ".managed"  # follows the harness's name wherever an administrator's tap writes


class UnreadableEventError(ValueError):
    """The file is still being written, or never will be whole."""


@dataclass(frozen=True, slots=True)
class SpoolFile:
    harness: str
    path: Path
    time_ns: int
    size: int

    @property
    def is_managed(self) -> bool:
        return self.path.parent.name == self.harness + MANAGED

    @property
    def identity(self) -> str:
        """What tells this file from any other. A name alone can recur once it has been drained."""
        return f"{self.harness}{MANAGED * self.is_managed}/{self.path.name}@{self.time_ns}"


@dataclass(frozen=True, slots=True)
class Spooled:
    event: Tapped
    invocation: str | None
    traceparent: str | None
    pid: int | None = None
    context: dict[str, str] = field(default_factory=dict)


def lease(home: Home) -> Path:
    return home.spool / "lease"


def renew_lease(home: Home) -> None:
    home.create().spool.mkdir(mode=0o700, exist_ok=True)
    if not lease(home).exists():
        with tempfile.NamedTemporaryFile(dir=home.spool) as draft, suppress(FileExistsError):
            os.utime(draft.name, (time.time(), time.time() + LEASE_S))  # never seen as ended
            os.link(draft.name, lease(home))
    elif (ended_ns := lease(home).stat().st_mtime_ns) <= time.time_ns():
        for folder in filter(Path.is_dir, home.spool.iterdir()):
            with suppress(FileNotFoundError):  # another relay has taken it already
                (folder / STOPPED).touch(mode=0o600)
                os.utime(folder / STOPPED, ns=(ended_ns, ended_ns))
    os.utime(lease(home), (time.time(), time.time() + LEASE_S))


def forget_variables(home: Home) -> None:
    """Those of processes that have long gone. A tap looks again for one that has not."""
    for entry in _entries(home.variables):
        with suppress(FileNotFoundError):
            if entry.stat().st_mtime < time.time() - _VARIABLES_S:
                Path(entry).unlink()


def measuring(home: Home) -> str:
    """A shell command that ends the lease if the spool is over its size."""
    folder, file = shlex.quote(str(home.spool)), shlex.quote(str(lease(home)))
    return f'[ "$(du -sk {folder} | cut -f1)" -gt {MAX_BYTES // 1024} ] && touch -c {file}'


def waiting(home: Home) -> list[SpoolFile]:
    return sorted(_files(home), key=lambda f: (f.time_ns, len(f.path.name), f.path.name))


def _files(home: Home) -> Iterator[SpoolFile]:
    for outer in _entries(home.spool):
        harness = outer.name.partition(".")[0]
        for entry in [outer] if outer.name.endswith(LOST) else _entries(outer):
            with suppress(FileNotFoundError):
                status = entry.stat()
                yield SpoolFile(harness, Path(entry), status.st_mtime_ns, status.st_size)


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    """An idle relay lists the spool five times a second, and `glob` costs several times as much."""
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def read(file: SpoolFile) -> Spooled:
    if file.size > MAX_EVENT_BYTES:
        raise UnreadableEventError(f"an event of {file.size} bytes is over the limit")
    try:
        version, invocation, rest = file.path.read_text("utf-8", "replace").split("\n", 2)
        line, text = rest.rsplit("\0\n", 1) if "\0\n" in rest else rest.split("\n", 1)
        traceparent, *pairs = line.split("\0")
        context = dict(pair.split("=", 1) for pair in pairs)
        body = json.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise UnreadableEventError("a spooled event is torn") from error
    if version != VERSION or not isinstance(body, dict):
        raise UnreadableEventError("a spooled event has an unknown format")
    first = file.path.name.partition(".")[0]
    pid = int(first) if first.isdecimal() and int(first) < 2**31 else None
    event = Tapped(body, file.time_ns)
    return Spooled(event, invocation or None, traceparent or None, pid, context)
