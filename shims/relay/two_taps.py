"""A harness with a user's tap and an administrator's tells of each event twice."""

from __future__ import annotations

from pydantic import BaseModel

_APART_NS = 30 * 10**9  # far longer than a hook may take


class FollowedTap(BaseModel):
    """The one that a session's events are taken from: whichever was heard first."""

    is_managed: bool
    pid: int | None
    heard_ns: int

    def is_echoed_by(self, other: FollowedTap) -> bool:
        """Whether `other` only repeats this tap. If not, it takes over, as after a new install."""
        is_near = other.pid == self.pid or other.heard_ns - self.heard_ns < _APART_NS
        return other.is_managed != self.is_managed and is_near
