"""What a request may do, and which runs it may see.

A route that is registered through `held_routes` gets a store with only its caller's runs. Any other
route is refused to a caller who is held to attributes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler

from checkrein.collector.config.tokens import Right
from checkrein.collector.receivers import listening
from checkrein.collector.receivers.auth import (
    INGEST_VARIABLE,
    READ_VARIABLE,
    RIGHTS,
    Access,
    Caller,
)
from checkrein.collector.store import Store
from checkrein.collector.store.view import View

_CALLER = web.RequestKey("caller", Caller)
_HELD = web.AppKey("held", set[Handler])
_HEALTH = "/healthz"
_SCORE = "/api/v1/runs/{id}/score"
_TOKENS: dict[Right, str] = {
    "send": f"a token with the right `send`, such as {INGEST_VARIABLE}",
    "read": f"a token with the right `read`, such as {READ_VARIABLE}",
    "triage": "a token with the right `triage`, from `tokens` in the configuration",
}


def caller_of(request: web.Request) -> Caller:
    """An application that is served without a `Guard` is open to all."""
    return request.get(_CALLER) or Caller()


def right_for(method: str, path: str | None) -> Right:
    """The right that a request needs. `path` is the route's, with its `{id}`."""
    if method in ("GET", "HEAD"):
        return "read"
    return "send" if path == _SCORE else "triage"


def held_routes(
    app: web.Application, store: Store, routes_on: Callable[[Store], Sequence[web.RouteDef]]
) -> None:
    """Adds the routes. They are made once for each set of attributes, on its view of the store."""

    @cache
    def routes(attributes: tuple[tuple[str, str], ...]) -> Sequence[web.RouteDef]:
        return routes_on(View(store, dict(attributes)) if attributes else store)

    def handler(place: int) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            own = routes(tuple(caller_of(request).attributes.items()))[place]
            return await own.handler(request)

        return handle

    for place, route in enumerate(routes(())):
        app.setdefault(_HELD, set()).add(handle := handler(place))
        app.add_routes([web.route(route.method, route.path, handle, **route.kwargs)])


@dataclass(frozen=True)
class Guard:
    access: Access
    on_loopback: bool

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path != _HEALTH:
            match = request.match_info
            resource = match.route.resource
            right = right_for(request.method, resource.canonical if resource else None)
            _refuse_other_origins(request, reads=right == "read")
            if match.http_exception:  # there is no such route, which a reader may be told
                right = "read"
            caller = request[_CALLER] = self._caller(request, right)
            if caller.attributes and resource and match.handler not in request.app.get(_HELD, ()):
                raise web.HTTPForbidden(
                    text="this tells of every run, so it needs a token that pins no attributes\n"
                )
        return await handler(request)

    def _caller(self, request: web.Request, right: Right) -> Caller:
        holder, open_rights = self._holder(request), self._open_rights()
        if holder and holder.may(right):
            return replace(holder, rights=holder.rights | open_rights)
        if right in open_rights:
            if self.on_loopback and not listening.names_loopback(request.host):
                raise web.HTTPForbidden(text=f"{listening.NOT_LOOPBACK}\n")
            return Caller(open_rights | (holder.rights if holder else frozenset()))
        needs = f"this needs {_TOKENS[right]}"
        if right not in self.access.tokens.rights:
            raise web.HTTPForbidden(text=f"{needs}, and the collector has none\n")
        if holder and right == "triage":
            raise web.HTTPForbidden(text=f"{needs}\n")
        raise web.HTTPUnauthorized(
            text=f"{needs}: send it as a bearer token or as the password\n",
            headers={"WWW-Authenticate": 'Basic realm="Checkrein"'},
        )

    def _holder(self, request: web.Request) -> Caller | None:
        # A browser cannot send a bearer token, but it can ask for a password.
        authorization, tokens = request.headers.get("Authorization", ""), self.access.tokens
        try:
            return tokens.holder_of(BasicAuth.decode(authorization, "utf-8").password)
        except ValueError:
            return tokens.bearer_of(authorization)

    def _open_rights(self) -> frozenset[Right]:
        guarded = self.access.tokens.rights
        if self.on_loopback and not guarded:
            return RIGHTS
        is_open = self.on_loopback or self.access.anonymous
        return RIGHTS - guarded - {"triage"} if is_open else frozenset()


def _refuse_other_origins(request: web.Request, *, reads: bool) -> None:
    """Refuses requests from the pages of other origins.

    A link from elsewhere may be followed, since the page that held it learns nothing.
    """
    headers = request.headers
    followed = reads and headers.get("Sec-Fetch-Dest") == "document"
    foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if origin := headers.get("Origin"):
        foreign |= origin.partition("://")[2] != request.host
    if foreign and not followed:
        raise web.HTTPForbidden(text="requests from the pages of other origins are refused\n")
