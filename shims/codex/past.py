"""The rollouts on this machine, and which of them make up one session."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from checkrein.shims.codex.install import codex_home
from checkrein.shims.codex.runs import parent_thread
from checkrein.shims.codex.timeline import written_ns
from checkrein.shims.codex.translator import ROWS, CodexTranslator
from checkrein.shims.shim import StoredSession
from checkrein.shims.translation import transcripts

ROW_TYPES = frozenset({*ROWS, "inter_agent_communication_metadata"})


@dataclass(frozen=True)
class _Rollout:
    path: Path
    size: int
    updated_ns: int
    thread: str
    named: str  # the session, as far as this file alone can tell
    is_child: bool


def past_sessions() -> Iterator[Path | StoredSession]:
    """The sessions' rollouts. A sub-agent may name only its parent: a sub-agent too, or missing."""
    folders = (codex_home() / name for name in ("sessions", "archived_sessions"))
    listed = (path for folder in folders for path in folder.rglob("rollout-*"))
    # Codex compresses a rollout, and restores it, by way of a temporary file.
    paths = {transcripts.stored_path(path) for path in listed if path.suffix != ".tmp"}
    found = {path: _introduced(path) for path in sorted(paths)}
    yield from (path for path, rollout in found.items() if rollout is None)
    rollouts = sorted(filter(None, found.values()), key=lambda rollout: rollout.size)
    threads = {rollout.thread: rollout for rollout in rollouts}
    sessions: dict[str, dict[str, _Rollout]] = defaultdict(dict)
    for rollout in rollouts:  # of the copies of one file, the longest is the latest
        name = transcripts.plain_path(rollout.path).name
        sessions[_session_of(rollout, threads)][name] = rollout
    for session, by_name in sessions.items():
        members = [by_name[name] for name in sorted(by_name)]
        if all(member.named == session for member in members):
            yield from (member.path for member in members)
        else:
            updated_ns = max(member.updated_ns for member in members)
            rows = partial(transcripts.read_whole, [member.path for member in members], written_ns)
            yield StoredSession(session, updated_ns, rows)


def _introduced(path: Path) -> _Rollout | None:
    try:
        status, header = path.stat(), transcripts.header_of(path, CodexTranslator.recognises)
    except (OSError, ValueError):
        return None
    if header is None:
        return None
    meta, named = header["payload"], CodexTranslator.session_of(header)
    if not (named and f"{named}{meta['id']}".isprintable()):
        return None
    is_child = parent_thread(meta) is not None
    return _Rollout(path, status.st_size, status.st_mtime_ns, str(meta["id"]), named, is_child)


def _session_of(rollout: _Rollout, threads: dict[str, _Rollout]) -> str:
    """The session of its highest ancestor on this machine. Siblings with none share no history."""
    passed = {rollout.thread}
    while rollout.is_child and rollout.named in threads and rollout.named not in passed:
        passed.add(rollout.named)
        rollout = threads[rollout.named]
    return rollout.thread if rollout.is_child else rollout.named
