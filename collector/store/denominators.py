"""The runs behind each of the report's figures, so that a cell's n can be listed."""

from __future__ import annotations

from typing import NamedTuple

from sqlalchemy import ColumnElement, String, func, or_

from checkrein.collector.store import tables
from checkrein.collector.store.outcomes import BROKEN, KEPT, dimension_mark
from checkrein.semconv.results import CAUSES, DIMENSIONS, Result

_runs = tables.runs.c
UNCOUNTED = ("running", "cancelled")
ENDED = _runs.status.not_in(UNCOUNTED)
ATTEMPT = _runs.is_root & ENDED


class Behind(NamedTuple):
    counted: ColumnElement[bool]
    against: ColumnElement[bool] | None = None  # those of them that make the figure worse


def _has(result: Result, dimension: str) -> ColumnElement[bool]:
    """The condition that a run has such a result. `harness` is every dimension but the agent's."""
    if dimension != "harness":
        return _runs.outcomes.contains(dimension_mark(dimension, result))
    agents = dimension_mark("agent", result)
    return func.replace(_runs.outcomes, agents, "", type_=String).contains(agents[0])


def _kept_rate(dimension: str) -> Behind:
    broken = _has("broken", dimension)
    return Behind(ENDED & (_has("kept", dimension) | broken), broken)


def _figures() -> dict[str, Behind]:
    wastes = {cause: _runs[name] for cause, name in tables.WASTE_COLUMNS.items()}
    waste_known = ATTEMPT & wastes["retries"].is_not(None)
    metered = _runs.input_tokens.is_not(None) | _runs.output_tokens.is_not(None)
    judged, with_below = ATTEMPT & _runs.attribution.is_not(None), _runs.outcomes + _runs.below
    seen = _runs.outcomes.contains(KEPT) & (_runs.attribution != "inconclusive")
    broken, erred = (with_below.contains(m) for m in (BROKEN, dimension_mark("agent", "broken")))
    passed = _has("kept", "agent") | (seen & ~_has("unknown", "agent"))
    return {
        "valid_completion_rate": Behind(ATTEMPT, ~_runs.valid),
        "token_load": Behind(ATTEMPT & metered),
        "cost_per_run_usd": Behind(ATTEMPT & _runs.cost_usd.is_not(None)),
        "avoidable_share": Behind(waste_known, or_(*(usd > 0 for usd in wastes.values()))),
        "failure_rate": Behind(ATTEMPT, _runs.failure.is_not(None)),
        "harness_macro": _kept_rate("harness"),
        "agent_score": _kept_rate("agent"),
        "agent_pass": Behind(judged & (erred | passed), erred),
        "clean": Behind(judged & (broken | seen), broken),
        **{f"dimension.{name}": _kept_rate(name) for name in DIMENSIONS},
        **{f"waste.{cause}": Behind(waste_known, usd > 0) for cause, usd in wastes.items()},
        **{f"failure.{cause}": Behind(ATTEMPT, _runs.failure == cause) for cause in CAUSES},
    }


FIGURES = _figures()
