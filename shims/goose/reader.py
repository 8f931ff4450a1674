"""The first half of Goose's tap: adds the session's new database rows to a hook's event.

No hook carries a result, and a compaction rewrites the rows, so they are read while Goose waits.
This runs as a script on the standard library alone, because importing Checkrein is slow.
"""

from __future__ import annotations

import json
import os
import sqlite3
import sys
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

_MESSAGES = """SELECT id, message_id, role, content_json, metadata_json, created_timestamp
FROM messages WHERE session_id = ? AND id > ? ORDER BY id"""
_LOCK_WAIT_S = 0.2


def database() -> Path:
    root = Path(os.environ.get("GOOSE_PATH_ROOT", ""))
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return (root / "data" if root.is_absolute() else data / "goose") / "sessions/sessions.db"


def connect(path: Path) -> closing[sqlite3.Connection]:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=_LOCK_WAIT_S)
    db.row_factory = sqlite3.Row
    return closing(db)


def unique_id(path: Path, name: str, created: str) -> str:
    """A unique id for a session. Goose's own is a date and a count, the same in every home."""
    return f"{name}-{_digest(os.uname().nodename, str(path), created)}"


def location() -> dict[str, str | None]:
    """The host and the user, as Goose puts them on its spans."""
    return {
        "host": os.uname().nodename,
        "user": os.environ.get("USER") or os.environ.get("LOGNAME"),
    }


def read(db: sqlite3.Connection, name: str, cursors: dict[str, list[int]]) -> dict[str, Any]:
    """What the session and its sub-agents have gained since `cursors`, which this moves on."""
    children = db.execute("SELECT id FROM sessions WHERE parent_session_id = ?", [name])
    found = {}
    for one in [name, *(row["id"] for row in children)]:
        first, last, billed = cursors.get(one, [0, 0, 0])
        (oldest,) = db.execute(
            "SELECT coalesce(min(id), 0) FROM messages WHERE session_id = ?", [one]
        ).fetchone()
        after = last if oldest == first else 0  # else the rows were replaced
        rows = [_parsed(row) for row in db.execute(_MESSAGES, [one, after])]
        ledger = "SELECT * FROM usage_ledger WHERE session_id = ? AND id > ? ORDER BY id"
        bills = [dict(row) for row in db.execute(ledger, [one, billed])]
        if rows or bills or after != last:
            found[one] = {"after": after, "rows": rows, "bills": bills}
        newest = rows[-1]["id"] if rows else after
        cursors[one] = [oldest, newest, bills[-1]["id"] if bills else billed]
    return found


def _parsed(row: sqlite3.Row) -> dict[str, Any]:
    fields = dict(row)
    for name in ("content", "metadata"):
        fields[name] = json.loads(fields.pop(f"{name}_json") or "null")
    return fields


def _digest(*names: str) -> str:
    return blake2b("\0".join(names).encode(errors="replace"), digest_size=6).hexdigest()


def _is_headless(pid: str) -> bool | None:
    try:
        if Path("/proc/self").exists():
            words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
        else:
            import subprocess  # slow to import, and seldom needed

            words = subprocess.check_output(["ps", "-o", "args=", "-p", pid], text=True).split()
    except Exception:  # noqa: BLE001 - then it is not known
        return None
    return words[1:2] == ["run"] and not {"-s", "--interactive"} & set(words)


def main(folder: Path, goose_pid: str) -> None:
    event = json.loads(sys.stdin.buffer.read())
    path, name = database(), event["session_id"]
    saved = folder / _digest(str(path), name)
    place: dict[str, Any] = {"version": 1, "session": unique_id(path, name, ""), "cursors": {}}
    with suppress(OSError, ValueError):
        place |= json.loads(saved.read_text())
    with suppress(sqlite3.Error, ValueError, TypeError), connect(path) as db:
        db.execute("BEGIN")  # one view of the rows
        about = db.execute("SELECT * FROM sessions WHERE id = ?", [name]).fetchone()
        session = unique_id(path, name, about["created_at"])
        cursors = dict(place["cursors"]) if session == place["session"] else {}
        event |= {"working_dir": about["working_dir"], "stored": read(db, name, cursors)}
        place |= {"session": session, "cursors": cursors}
    if event["event"] == "UserPromptSubmit":
        event |= {"headless": _is_headless(goose_pid)} | location()
    event.pop("matcher_context", None)
    json.dump(event | {"session": place["session"]}, sys.stdout)
    sys.stdout.flush()
    if event["event"] == "SessionEnd":
        saved.unlink(missing_ok=True)
    else:
        folder.mkdir(mode=0o700, exist_ok=True)
        draft = saved.with_suffix(f".{os.getpid()}")
        try:
            draft.write_text(json.dumps(place))
            draft.replace(saved)
        finally:
            draft.unlink(missing_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
