"""What the pages of a run and of a session show."""

from __future__ import annotations

from typing import Any

from aiohttp import web

from checkrein.collector.render.grouping import alike
from checkrein.collector.store import listing
from checkrein.collector.store.sessions import Session
from checkrein.collector.web.queries import NotFound, Queries
from checkrein.collector.web.resources import TimelineQuery
from checkrein.collector.web.steps import Steps

_TURNS = 100


def run_page(queries: Queries, request: web.Request) -> tuple[str, dict[str, Any]]:
    query, family = _paging(request), queries.family(request.match_info["id"])
    run, steps = family.report, Steps(family)
    session = Session(queries.store, run.session_id)
    turn = None if run.parent_id else session.neighbours(run)
    return "run.html", {
        "run": run,
        "family": family,
        "groups": alike(family.verdicts),
        "verdicts": {verdict.id: verdict for verdict in family.verdicts},
        "steps": steps,
        "query": query,
        "timeline": steps.page(query),
        "turn": turn,
        "turns_before": (turn.number - 1) // _TURNS * _TURNS if turn else 0,
        "turns": session.count(),
        "catalog": queries.catalog,
    }


def session_page(queries: Queries, request: web.Request) -> tuple[str, dict[str, Any]]:
    session = Session(queries.store, request.match_info["id"])
    skipped = int(_paging(request).cursor or 0)
    if not (turns := session.turns(skipped, _TURNS)):
        raise NotFound(f"there is no run of the session `{session.id}`. It may have been deleted")
    return "session.html", {
        "session": session,
        "total": session.count(),
        "turns": turns,
        "blames": listing.blames(queries.store, [run.id for run in turns]),
        "names": queries.names,
        "skipped": skipped,
        "size": _TURNS,
    }


def _paging(request: web.Request) -> TimelineQuery:
    # The other parameters are the filters of the list that led here, kept for the way back.
    given = {name: request.query.get(name) for name in TimelineQuery.model_fields}
    return TimelineQuery.read({name: value for name, value in given.items() if value})
