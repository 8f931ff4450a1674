"""Files that a user names. A failure becomes a message with the file and the cause."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checkrein.collector.base.errors import UserError


@contextmanager
def trying_to(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot {verb} {path}: {error.strerror}") from None


def read_at_most(path: Path, limit: int) -> bytes:
    with trying_to("read", path), path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise UserError(f"{path} is over the limit of {size}")
    return data
