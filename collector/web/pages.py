"""The pages. Each is rendered whole on the server; a script only keeps it up to date."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from aiohttp import web

from checkrein.collector.render.html import render, static
from checkrein.collector.store import Store, listing
from checkrein.collector.web.handling import Values, off_the_loop
from checkrein.collector.web.links import Links
from checkrein.collector.web.list_pages import ListPages
from checkrein.collector.web.machines import machines_page
from checkrein.collector.web.queries import Queries
from checkrein.collector.web.run_pages import run_page, session_page
from checkrein.collector.web.triage import Triage

NOTICE = web.AppKey("notice", str)  # set it on the application, and every page shows it
_STATIC = {"style.css": "text/css", "pages.js": "text/javascript", "icon.svg": "image/svg+xml"}


class Pages:
    def __init__(self, queries: Queries, triage: Triage) -> None:
        self._queries, self._store, self._triage = queries, queries.store, triage

    def routes(self) -> list[web.RouteDef]:
        pages: dict[str, Callable[[web.Request], tuple[str, Values]]] = {
            **ListPages(self._queries, self._triage).by_path(),
            "/machines": partial(machines_page, self._store),
            "/runs/{id}": partial(run_page, self._queries),
            "/sessions/{id:.+}": partial(session_page, self._queries),
        }
        routes = [web.get(path, partial(serve, self._store, page)) for path, page in pages.items()]
        return routes + [web.get(f"/static/{name}", partial(_file, name)) for name in _STATIC]


async def serve(
    store: Store, page: Callable[[web.Request], tuple[str, Values]], request: web.Request
) -> web.Response:
    def answer() -> web.Response:
        # The minute is there for `since=24h`, and for runs that retention has deleted.
        tag = f'"{listing.revision(store):x}.{int(time.time() // 60)}"'
        if request.headers.get("If-None-Match") == tag:
            return web.Response(status=304, headers={"ETag": tag})
        template, values = page(request)
        response = html(request, template, values | {"tag": tag})
        response.headers["ETag"] = tag
        return response

    return await off_the_loop(answer)


def problem(request: web.Request, status: int, message: str) -> web.Response:
    values = {"status": status, "message": message, "tag": None}
    return html(request, "problem.html", values, status)


def html(request: web.Request, template: str, values: Values, status: int = 200) -> web.Response:
    text = render(template, links=Links(request), notice=request.app.get(NOTICE), **values)
    headers = {"Cache-Control": "no-store"}  # prompts and outputs stay out of the browser's cache
    return web.Response(text=text, status=status, content_type="text/html", headers=headers)


async def _file(name: str, _: web.Request) -> web.Response:
    return web.Response(text=static(name), content_type=_STATIC[name])
