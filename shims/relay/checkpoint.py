"""What the relay saves of a session, and how its translator is brought back from that."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterable
from typing import Any

from pydantic import Field, ValidationError

from checkrein.shims.relay.silence import Silence
from checkrein.shims.relay.two_taps import FollowedTap
from checkrein.shims.translation import transcripts
from checkrein.shims.translation.translator import Json, State, Translator

# A run that began further than this from every tapped event is history from before the install.
LAUNCH_SLACK_NS = 10 * 10**9


class Launch(State):
    """The environment of a harness process that worked on the session, and when it did."""

    invocation: str | None
    traceparent: str | None
    first_ns: int
    last_ns: int
    pid: int | None = None  # of the latest process
    resource: dict[str, str] = {}  # whose it was, and where it worked

    def continues(self, last: Launch) -> bool:
        names = ("invocation", "traceparent", "resource")
        return all(getattr(self, name) == getattr(last, name) for name in names)

    def distance(self, time_ns: int) -> int:
        return max(self.first_ns - time_ns, time_ns - self.last_ns, 0)


class Checkpoint(State):
    """What the relay saves of a session between passes."""

    harness: str
    session_id: str
    translator: dict[str, Any] = {}
    places: dict[str, transcripts.FileOffset] = {}
    launches: list[Launch] = []
    stream: str = Field(default_factory=lambda: secrets.token_hex(4))
    sequence: int = 0
    last_record_ns: int = 0
    last_run: str | None = None
    roots: dict[str, tuple[str, str | None]] = {}  # run -> its trace, and the span above it
    agents: dict[str, str] = {}  # run -> its agent's name, unless that is the harness's
    launched: dict[str, int] = {}  # run -> its place in `launches`
    folder: str = ""  # where it last worked
    left_out: bool = False  # it has been in a folder that is left out. No more is kept of it
    spanned: list[str] = []
    tap: FollowedTap | None = None
    silence: Silence | None = None  # while a request waits for its reply

    @classmethod
    def load(cls, saved: str) -> Checkpoint:
        """Parses with `json`, since pydantic's parser takes less nesting than its writer gives."""
        return cls.model_validate(json.loads(saved))


def restored(kind: type[Translator], state: Json) -> tuple[Translator, bool]:
    """The translator, and whether it is whole.

    Translators keep native values unchecked, so one of the wrong type shows only here. It is
    forgotten, or it would stop the relay for good.
    """
    whole = True
    while state:
        try:
            return kind(**state), whole
        except ValidationError as error:
            whole = False
            _forget(state, error.errors()[0]["loc"])
    return kind(), whole


def _forget(state: Json, place: Iterable[int | str]) -> None:
    """Deletes the innermost value on the way to `place`, or else everything."""
    holder: Any = None
    node: Any = state
    for step in place:
        keys = node if isinstance(node, dict) else range(len(node) if type(node) is list else 0)
        if step in keys:
            holder, key, node = node, step, node[step]
    if holder is None:
        state.clear()
    else:
        del holder[key]
