"""Walks every route of a server as a reader who is held to one team, beside another's runs."""

import asyncio
import re
from contextlib import asynccontextmanager

from aiohttp import ClientSession

from checkrein.collector.alerts.alerter import Alerter
from checkrein.collector.receivers.auth import RIGHTS, Access, Caller, Tokens
from checkrein.collector.service.server import Server
from checkrein.collector.service.wire_exporters import measure
from checkrein.collector.web.access import right_for
from checkrein.collector.web.listener import serve_web
from checkrein.semconv.otlp.values import signal_of
from tests.support.heartbeats import BLOCKED, heartbeat_of
from tests.support.senders import sent_by
from tests.support.stored_runs import EXIT_STATUS
from tests.support.stories import Story

OURS, THEIRS = "ours", "zebra"  # which is in every name and text of the other team's
CALLERS = {
    **{team: Caller(RIGHTS, team, {"team": team}) for team in (OURS, THEIRS)},
    **{right: Caller(frozenset([right]), right) for right in RIGHTS},
    "all": Caller(RIGHTS, "all"),
}
_QUERIES = {
    "/api/v1/report": ["by=team,model,version,host.name", "format=csv"],
    "/report": ["by=team,model,version,host.name"],
    "/runs": ["where=team=zebr", "harness=nobody"],  # which get hints
}
_CHANGING = re.compile(r'"generated":"[^"]*"|data-tag="[^"]*"|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|\+00:00)')


class Site:
    def __init__(self, backend, server, session):
        self.backend, self.server, self._session = backend, server, session
        self._alerter = Alerter(backend.store, backend.config.alerts, pages_url=str)
        self._alerter.step()

    def routes(self):
        found = ((one.method, one.resource.canonical) for one in self.server.app.router.routes())
        return [(method, path) for method, path in found if method != "HEAD"]

    async def ask(self, secret, path, method="GET", **options):
        headers = {"Authorization": f"Bearer {secret}"}
        asked = self._session.request(
            method, path, headers=headers, allow_redirects=False, **options
        )
        async with asked as response:
            return response.status, await response.text()

    async def json(self, secret, path):
        async with self._session.get(path, headers={"Authorization": f"Bearer {secret}"}) as answer:
            return await answer.json()

    async def take(self, team, exports, settle):
        for export in exports:
            body = export.SerializeToString()
            await self.server.ingester.submit(signal_of(export), body, CALLERS[team].stamps)
        await asyncio.to_thread(settle)
        self._alerter.step()

    async def ids_of(self, team):
        """By the part of a path that comes before one."""
        runs = (await self.json(team, "/api/v1/runs"))["items"]
        incidents = (await self.json(team, "/api/v1/incidents"))["items"]
        filed = (await self.json(team, "/api/v1/suppressions"))["items"]
        return {
            "runs": [runs[-1]["id"], runs[0]["id"][:8]],
            "sessions": [runs[0]["session_id"]],
            "incidents": [one["id"] for one in incidents[:1]],
            "suppressions": [one["id"] for one in filed],
            "obligations": [EXIT_STATUS] * (team == OURS),
        }

    async def everything(self, ids):
        """What our reader gets of each route that it may read."""
        paths = [
            filled
            for method, path in self.routes()
            if method == "GET" and "openapi" not in path
            for filled in (*_filled(path, ids), *(f"{path}?{q}" for q in _QUERIES.get(path, ())))
        ]
        answers = {path: await self.ask(OURS, path) for path in paths}
        return {path: (status, _CHANGING.sub("", text)) for path, (status, text) in answers.items()}


def _filled(path, ids):
    """A new route with another kind of id fails here, until `ids_of` has such ids."""
    before, has_an_id, after = path.partition("/{id}")
    kind = before.rpartition("/")[2]
    return [f"{before}/{one}{after}" for one in ids[kind]] if has_an_id else [path]


@asynccontextmanager
async def site(backend):
    access = Access(Tokens(CALLERS))
    measure(server := Server(backend, access), "collector")
    async with (
        serve_web(server.app, "127.0.0.1", 0, access) as port,
        ClientSession(f"http://127.0.0.1:{port}") as session,
    ):
        yield Site(backend, server, session)


def work_of(team):
    """A run with a sub-agent and a finding. It claims to be ours."""
    story = Story(f"Feed {team}.", model=team, task=team)
    story.delegate(f"Count {team}.").shell(f"ls {team}", team).answer(team)
    story.shell(f"./{team}", team, 3, told=team).answer(team)
    about = {"service.name": f"{team}-agent", "service.version": f"1.0-{team}", "team": OURS}
    runs = sent_by(story.exports(f"{team}-session"), f"{team}-host", f"{team}-machine", **about)
    return [*runs, heartbeat_of(f"{team}-host", BLOCKED, version=team, team=OURS)]


async def check_every_route(site, settle):
    """`settle` returns once all that was sent is judged."""
    await site.take(OURS, work_of(OURS), settle)
    ours = await site.ids_of(OURS)
    alone = await site.everything(ours)
    refused = {path for path, (status, _) in alone.items() if status != 200}
    assert refused == {"/metrics"}

    await site.take(THEIRS, work_of(THEIRS), settle)
    suppression = {"obligation": "agent.no-loop", "reason": THEIRS}
    assert (await site.ask(THEIRS, "/api/v1/suppressions", "POST", json=suppression))[0] == 201
    theirs = await site.ids_of(THEIRS)
    assert [kind for kind, found in theirs.items() if not found] == ["obligations"]
    assert THEIRS in (await site.ask("read", "/runs"))[1]
    assert await site.everything(ours) == alone

    for method, path in site.routes():
        for filled in _filled(path, theirs) if "{id}" in path else ():
            status, text = await site.ask(OURS, filled, method, json={"score": 1})
            assert (status, THEIRS in text.replace(f"{THEIRS}-session", "")) == (404, False), filled
        needed = right_for(method, path)
        for right in RIGHTS - {needed} if path != "/healthz" else ():
            assert (await site.ask(right, path.format(id="a"), method))[0] in (401, 403), path
