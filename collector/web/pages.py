"""The pages. Each is rendered whole on the server; a script only keeps it up to date."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from aiohttp import web

from checkrein.collector.render.html import render, static
from checkrein.collector.store import Store, listing
from checkrein.collector.web.handling import Values, off_the_loop
from checkrein.collector.web.links import Links

NOTICE = web.AppKey("notice", str)  # set it on the application, and every page shows it
_STATIC = {"style.css": "text/css", "pages.js": "text/javascript", "icon.svg": "image/svg+xml"}


Page: TypeAlias = Callable[[web.Request], tuple[str, Values]]  # gives a template and its values


def routes(store: Store, by_path: Mapping[str, Page]) -> list[web.RouteDef]:
    shown = [web.get(path, partial(_serve, store, page)) for path, page in by_path.items()]
    return shown + [web.get(f"/static/{name}", partial(_file, name)) for name in _STATIC]


async def _serve(store: Store, page: Page, request: web.Request) -> web.Response:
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
