"""A job that a server runs in a thread of its own, such as a `Delivery`."""

from typing import Protocol


class Worker(Protocol):
    @property
    def name(self) -> str: ...

    def run(self) -> None:
        """Works until `finish`."""

    def wake(self) -> None:
        """There may be something new in the journal or in a feed."""

    def finish(self, seconds: float, /) -> None:
        """Has `run` return once its work is done, or after `seconds`. Does not wait for that."""
