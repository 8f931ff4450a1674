"""The routes of the pages and of the API."""

from __future__ import annotations

from aiohttp import web

from checkrein.collector.pipeline import Pipeline


def application(pipeline: Pipeline) -> web.Application:
    return web.Application()
