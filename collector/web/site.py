"""The pages and the API, as one application."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from checkrein.collector.config import Config
from checkrein.collector.store import Store
from checkrein.collector.web import api, pages
from checkrein.collector.web.access import held_routes
from checkrein.collector.web.handling import FAILURES, Accept, explained
from checkrein.collector.web.list_pages import ListPages
from checkrein.collector.web.machines import machines_page
from checkrein.collector.web.on_call_pages import OnCallPages
from checkrein.collector.web.queries import Queries
from checkrein.collector.web.run_pages import run_page, session_page
from checkrein.collector.web.triage import Triage


def application(
    store: Store, config: Config, accept: Accept, on_triage: Callable[[], None] = lambda: None
) -> web.Application:
    """Makes the application. `on_triage` is called when the suppressions have changed."""

    def routes_on(seen: Store) -> list[web.RouteDef]:
        queries = Queries(seen, config)
        triage = Triage(queries, config, on_triage)
        on_call = OnCallPages(queries, triage)
        by_path: dict[str, pages.Page] = {
            **ListPages(queries, triage).by_path(),
            **on_call.by_path(),
            "/machines": partial(machines_page, seen),
            "/runs/{id}": partial(run_page, queries),
            "/sessions/{id:.+}": partial(session_page, queries),
        }
        of_the_api = api.Api(queries, accept, triage).routes()
        return [*of_the_api, *pages.routes(seen, by_path), *on_call.forms()]

    app = web.Application(middlewares=[_explain_failures])
    held_routes(app, store, routes_on)
    return app


@web.middleware
async def _explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except FAILURES as failure:
        status, message = explained(failure)
        if request.path.startswith("/api/"):
            response = api.problem(status, message)
        else:
            response = pages.problem(request, status, message)
        if isinstance(failure, web.HTTPMethodNotAllowed):
            response.headers["Allow"] = failure.headers["Allow"]
        return response
