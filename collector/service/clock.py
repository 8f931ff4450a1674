"""Notices when the time of day jumps: the clock was set, or the machine slept."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter

log = logging.getLogger(__name__)

_JUMP_SECONDS = 5
_LOOK_SECONDS = 0.5


class ClockWatch:
    def __init__(self) -> None:
        self.jumps = Counter(forward=0, back=0)
        self._offset = _offset()

    def jump_since_last(self) -> float:
        """The seconds that passed by the clock, but not on this machine. 0 if they are few."""
        before, self._offset = self._offset, _offset()
        return jump if abs(jump := self._offset - before) > _JUMP_SECONDS else 0

    async def watch(self) -> None:
        while True:
            if jump := self.jump_since_last():
                direction = "forward" if jump > 0 else "back"
                self.jumps[direction] += 1
                log.warning("the clock jumped %s by %d seconds", direction, abs(jump))
            await asyncio.sleep(_LOOK_SECONDS)


def _offset() -> float:
    """The wall clock less the monotonic one, which is never set and stands still in sleep."""
    return time.time() - time.monotonic()
