"""The resource attributes that split incidents, so that each team hears only of its own runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement

from checkrein.collector.config.alerts import Alerts
from checkrein.collector.store.run_rows import label
from checkrein.collector.store.selection import attribute

# The runs that have these values, and lack the other labels.
Group: TypeAlias = tuple[tuple[str, str], ...]
# To a rate or a failure, all runs: groups that are each too small may be certain together.
FLEET: Group = ()


class Labels:
    def __init__(self, settings: Alerts) -> None:
        self._names = settings.label_names
        self._matched = {
            (name, value)
            for receiver in settings.receivers
            for name, values in receiver.match.items()
            for value in values
        }
        self.columns = [attribute(name).label(f"label_{n}") for n, name in enumerate(self._names)]

    def of(self, resource: Mapping[str, str]) -> dict[str, str]:
        return dict(self._group(label(resource.get(name)) for name in self._names))

    def groups(self, values: Iterable[str | None]) -> set[Group]:
        """Those that a run counts in, given its values of `columns`."""
        return {self._group(values), FLEET}

    def conditions(self, group: Group) -> list[ColumnElement[Any]]:
        held = dict(group)
        return [
            attribute(name) == held[name] if name in held else _lacks(name)
            for name in (self._names if group != FLEET else ())
        ]

    def coarsened(self, labels: Mapping[str, str]) -> dict[str, str]:
        """The labels, with `other` for each value that no receiver asks for, so they are few."""
        return {k: v if (k, v) in self._matched else "other" for k, v in labels.items()}

    def _group(self, values: Iterable[str | None]) -> Group:
        return tuple(
            (name, value) for name, value in zip(self._names, values, strict=True) if value
        )


def _lacks(name: str) -> ColumnElement[bool]:
    return attribute(name).is_(None) | (attribute(name) == "")
