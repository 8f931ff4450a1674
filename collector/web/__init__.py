"""The listener for people and their monitoring."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from checkrein.collector.receivers.listening import cannot_listen


@asynccontextmanager
async def serve_web(problem: Callable[[], str | None], host: str, port: int) -> AsyncIterator[int]:
    """Yields the bound port."""

    async def health(_: web.Request) -> web.Response:
        found = problem()
        return web.Response(text=f"{found or 'ok'}\n", status=503 if found else 200)

    app = web.Application()
    app.router.add_get("/healthz", health)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise cannot_listen("pages", host, port, error) from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
