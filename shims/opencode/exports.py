"""The files of `opencode export`, which in version 2 is `opencode session export`."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from checkrein.shims.opencode import replay
from checkrein.shims.opencode.stored import BaseReplayer, Stored, launch_of, replay_family
from checkrein.shims.opencode.v2 import replay as replay_v2
from checkrein.shims.shim import StoredSession
from checkrein.shims.translation.translator import Json, Row, Tapped


def is_export(document: Json) -> bool:
    match document:
        case {"info": {"id": str(name), "time": {"created": int()}}, "messages": list()}:
            return name.startswith("ses") and name.isprintable()
    return False


def sessions(files: Sequence[Row]) -> Iterator[tuple[str, StoredSession]]:
    """A file holds one session. A sub-agent's joins its parent's, if that is given too."""
    by_id = {file.body["info"]["id"]: file for file in sorted(files, key=_updated_ms)}
    families: dict[str, list[Row]] = defaultdict(list)
    for name, file in by_id.items():
        line = [name]
        while (parent := _parent(by_id[line[-1]])) in by_id and parent not in line:
            line.append(parent)
        family = families[line[-1]]
        family.insert(0 if len(line) == 1 else len(family), file)
    for root, family in families.items():
        updated_ns = max(map(_updated_ms, family)) * 10**6
        yield family[0].path, StoredSession(root, updated_ns, partial(_records, root, family))


def _parent(file: Row) -> str:
    return str(file.body["info"].get("parentID") or "")


def _updated_ms(file: Row) -> int:
    return max(at for at in file.body["info"]["time"].values() if isinstance(at, int))


def _records(root: str, family: list[Row]) -> Iterator[Tapped | Row | str]:
    return replay_family(family[0].path, root, [_replayer(file) for file in family])


def _replayer(file: Row) -> BaseReplayer:
    info = file.body["info"]
    major = 2 if "location" in info else 1
    rules = json.dumps(info.get("permission"), separators=(",", ":"))
    launch = launch_of(
        major, info.get("location", info).get("directory"), info.get("version"), rules
    )
    created, messages = info["time"]["created"], file.body["messages"]
    stored = Stored(info["id"], _parent(file) or None, created, launch, messages)
    return replay.Replayer(stored) if major == 1 else replay_v2.Replayer(stored)
