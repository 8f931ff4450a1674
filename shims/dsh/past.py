"""The session logs on this machine, which are compressed unless the user chose otherwise."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from checkrein.shims.dsh.install import dsh_home
from checkrein.shims.dsh.log import parent_of
from checkrein.shims.dsh.translator import DshTranslator
from checkrein.shims.files import modified_ns
from checkrein.shims.shim import StoredSession
from checkrein.shims.translation.transcripts import header_of, read_whole


def past_sessions() -> Iterator[StoredSession | Path]:
    logs: dict[str, Path] = {}
    parents: dict[str, str | None] = {}
    # A migration leaves the log of the earlier format beside the new one.
    for path in sorted(dsh_home().glob("sessions/*/*/session*.jsonl*"), key=modified_ns):
        if header := header_of(path, DshTranslator.recognises):
            logs[header["id"]], parents[header["id"]] = path, parent_of(header)
        elif path.suffix in (".jsonl", ".zstd"):
            yield path
    trees: dict[str, list[Path]] = defaultdict(list)
    for name, path in logs.items():
        trees[_root(name, parents)].append(path)
    for root, paths in trees.items():
        yield StoredSession(root, max(map(modified_ns, paths)), partial(read_whole, paths))


def _root(name: str, parents: dict[str, str | None]) -> str:
    seen = {name}
    while (parent := parents.get(name)) and parent not in seen:
        seen.add(name := parent)
    return name
