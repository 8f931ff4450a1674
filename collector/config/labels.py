"""Resource attributes that are chosen as labels, and the configuration's `metrics`."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from checkrein.collector.config.policy import Section
from checkrein.semconv import attributes

MOST_LABELS = 8
_NAME = re.compile(r"[A-Za-z][\w./:-]{0,119}", re.ASCII)
# Checkrein's own labels, on a metric or on an alert.
_TAKEN = frozenset(
    {"alertname", "attribution", "cause", "failure", "harness", "harness_version", "heuristic"}
    | {"kind", "layer", "le", "model", "obligation", "result", "rule", "severity", "status"}
    | {"version"}
)


def check_labels(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > MOST_LABELS:
        raise ValueError(f"choose at most {MOST_LABELS} attributes as labels")
    seen: dict[str, str] = {}
    for name in names:
        if not _NAME.fullmatch(name):
            raise ValueError(f"`{name}` is not the name of an attribute, such as `team`")
        if name in (attributes.SERVICE_NAME, attributes.SERVICE_VERSION):
            raise ValueError(f"`{name}` is a label already: the harness, or its version")
        if (label := attributes.label_name(name)) in _TAKEN:
            raise ValueError(f"`{label}` is one of Checkrein's own labels")
        if seen.setdefault(label, name) != name:
            raise ValueError(f"`{seen[label]}` and `{name}` would both be the label `{label}`")
    return tuple(seen.values())


def _as_texts(given: Any) -> Any:
    """One value or several, as a list of texts. YAML reads a cost centre such as 4711 as a number.

    One that is not written plainly, as 0042, has a type of its own and must be quoted.
    """
    values = given if isinstance(given, list | tuple) else [given]
    return [str(one).lower() if type(one) in (int, bool) else one for one in values]


_ONE_OR_MORE = BeforeValidator(_as_texts, json_schema_input_type=str | int | list[str | int])
LabelNames = Annotated[tuple[str, ...], _ONE_OR_MORE, AfterValidator(check_labels)]
Values = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1), _ONE_OR_MORE
]


class Metrics(Section):
    labels: LabelNames = Field(
        (), description="Resource attributes, such as `team`, to label the metrics of runs with."
    )
