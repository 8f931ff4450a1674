"""Which obligations each harness supports. `make docs` works it out from the recordings."""

from __future__ import annotations

from importlib.resources import files

from pydantic import BaseModel, TypeAdapter

FILE = "support.json"


class Support(BaseModel):
    """Ids of obligations, by the verdicts that they got in the harness's recordings."""

    recordings: int = 0
    versions: list[str] = []
    decided: list[str] = []  # always `kept` or `broken`
    partly: list[str] = []  # sometimes `unknown`
    unknown: list[str] = []  # always `unknown`
    untested: list[str] = []  # no recording tests them


BY_HARNESS = TypeAdapter(dict[str, Support])


def support_of(harness: str) -> Support:
    known = BY_HARNESS.validate_json(files(__package__).joinpath(FILE).read_bytes())
    return known.get(harness, Support())
