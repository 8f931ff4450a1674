"""What the API and the pages do with every request."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar, get_origin

from aiohttp import web
from sqlalchemy.exc import OperationalError

from checkrein.collector.base.errors import UserError
from checkrein.collector.receivers.ingest import TryLater
from checkrein.collector.store.selection import Input
from checkrein.collector.web.queries import Forbidden, NotFound
from checkrein.semconv.otlp.values import Signal

log = logging.getLogger(__name__)

# OTLP and its stamps, as `Ingester.submit` takes them.
Accept: TypeAlias = Callable[[Signal, bytes, Mapping[str, str]], Awaitable[object]]
Values: TypeAlias = dict[str, Any]  # for a template
Asked = TypeVar("Asked", bound=Input)
Answer = TypeVar("Answer")

FAILURES = (UserError, TryLater, OperationalError, web.HTTPClientError)
UNKNOWN = web.RequestKey("unknown", list[str])  # the parameters that a page does not take
# What mail, chat and search add to an address. A page does not even mention these.
TRACKING = re.compile(r"utm_|mc_|pk_|mtm_|_|\w{1,8}clid$|(ref|source|si|igshid|mkt_tok)$")
# Threads of their own, so that no number of readers holds up the ingester's commits.
_READERS = ThreadPoolExecutor(3, "reader")


async def off_the_loop(work: Callable[[], Answer]) -> Answer:
    return await asyncio.get_running_loop().run_in_executor(_READERS, work)


def query_of(request: web.Request, model: type[Asked]) -> Asked:
    """A request's parameters, less the empty ones that a form sends for fields left alone.

    The API refuses an unknown one. A page ignores it, since addresses gain them as they are shared.
    """
    given: dict[str, object] = {}
    names = list(dict.fromkeys(request.query))
    if not request.path.startswith("/api/"):
        request[UNKNOWN] = [name for name in names if name not in model.model_fields]
        names = [name for name in names if name in model.model_fields]
    for name in names:
        field = model.model_fields.get(name)
        if values := [value for value in request.query.getall(name) if value]:
            given[name] = values if field and get_origin(field.annotation) is list else values[-1]
    return model.read(given)


async def body_of(request: web.Request, model: type[Asked], example: str) -> Asked:
    try:
        given = await request.json()
    except (ValueError, LookupError, RecursionError):
        raise UserError(f"the body must be JSON, such as {example}") from None
    return model.read(given)


def explained(failure: Exception) -> tuple[int, str]:
    """The status and the message for one of `FAILURES`."""
    match failure:
        case web.HTTPNotFound():
            return failure.status, "there is nothing at this address"
        case web.HTTPClientError():
            return failure.status, failure.reason
        case Forbidden():
            return 403, str(failure)
        case UserError():
            return 404 if isinstance(failure, NotFound) else 400, str(failure)
        case TryLater():
            return 503, str(failure)
    log.warning("cannot read the store: %s", getattr(failure, "orig", failure))
    return 503, "the store cannot be read just now: the collector's log says why"
