"""Obligations from installed packages. A faulty one costs only its own verdict."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import get_args

from pydantic import TypeAdapter

from checkrein.collector.config.policy import Policy
from checkrein.collector.config.rules import valid_id
from checkrein.collector.obligations import OBLIGATIONS
from checkrein.collector.obligations.obligation import Check, Obligation, Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.results import Severity

log = logging.getLogger(__name__)

GROUP = "checkrein.obligations"
_UNLOADED = "Its package could not be loaded."


@cache
def installed() -> tuple[Obligation, ...]:
    """The obligations of all entry points, each of which is named after its obligation's id."""
    found: dict[str, Obligation] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda one: (one.name, one.value)):
        try:
            if valid_id(entry.name) in (*found, *(one.id for one in OBLIGATIONS)):
                raise ValueError("that id is taken")
        except ValueError as error:
            log.warning("the entry point `%s = %s` is left out: %s", entry.name, entry.value, error)
        else:
            found[entry.name] = _load(entry)
    return tuple(found.values())


def vetted(check: Check, run: Run, policy: Policy) -> Iterator[Ruling]:
    """The check's rulings, validated. A bad one raises here, where the evaluator expects it."""
    try:
        for ruling in check(run, policy) or ():
            fields = {name: getattr(ruling, name) for name in Ruling.__dataclass_fields__}
            valid = _rulings().validate_python(fields)
            yield replace(valid, evidence=tuple(valid.evidence))  # which is validated as it is read
    except SystemExit as error:
        raise RuntimeError("the check called exit()") from error


@cache
def _rulings() -> TypeAdapter[Ruling]:
    return TypeAdapter(Ruling)


def _load(entry: EntryPoint) -> Obligation:
    try:
        obligation = entry.load()
        if not isinstance(obligation, Obligation) or obligation.id != entry.name:
            raise TypeError(f"{entry.value} is not an Obligation with that id")
        if obligation.severity not in get_args(Severity):
            raise ValueError(f"its severity is not one of {', '.join(get_args(Severity))}")
    except (Exception, SystemExit) as error:  # noqa: BLE001, since an import can raise anything
        log.warning("cannot load %s, so its verdicts are unknown: %r", entry.name, error)
        return Obligation(
            id=entry.name,
            demands=f"keep the obligation in {entry.value}, which could not be loaded",
            why="",
            broken="",
            innocent="",
            needs="",
            remedy="Repair or uninstall its package.",
            check=lambda run, policy: [Ruling("unknown", run.event, _UNLOADED)],
        )
    check = partial(vetted, obligation.check)
    return replace(obligation, check=check, heuristic=bool(obligation.heuristic))
