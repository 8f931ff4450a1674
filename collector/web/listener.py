"""The listener for people and their monitoring."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from checkrein.collector.receivers import listening, open_files
from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.connections import serve_app
from checkrein.collector.web.access import Guard

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src-attr 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def serve_web(
    app: web.Application, host: str, port: int, access: Access
) -> AsyncIterator[int]:
    """Serves the web port, and yields its number."""
    app.middlewares.insert(0, Guard(access, listening.is_loopback(host)).admit)
    app.on_response_prepare.append(_add_headers)
    tls, room = access.tls, open_files.for_pages()
    async with serve_app("pages", app, (host, port), tls, room, shutdown_timeout=1) as bound:
        yield bound


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
