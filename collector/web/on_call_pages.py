"""The pages of incidents and suppressions, and where their forms go."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote

from aiohttp import web

from checkrein.collector.base.errors import UserError
from checkrein.collector.store import listing, tables
from checkrein.collector.web import incidents
from checkrein.collector.web.access import caller_of
from checkrein.collector.web.handling import Values, explained, query_of
from checkrein.collector.web.links import Links
from checkrein.collector.web.pages import Page, html
from checkrein.collector.web.queries import Queries
from checkrein.collector.web.triage import FalseAlarm, NewSuppression, SuppressionQuery, Triage

_RETURN_TO = ("incident", "run")
_BETWEEN_PAIRS = re.compile(r",(?=[^,=]{1,130}=)")


class OnCallPages:
    def __init__(self, queries: Queries, triage: Triage) -> None:
        self._queries, self._store, self._triage = queries, queries.store, triage

    def by_path(self) -> dict[str, Page]:
        return {
            "/incidents": self._incidents,
            "/incidents/{id}": self._incident,
            "/suppressions": self._suppressions,
            "/suppressions/new": lambda request: self._form(request.query),
        }

    def forms(self) -> list[web.RouteDef]:
        return [
            web.post("/suppressions", self._suppress),
            web.post("/suppressions/{id}/undo", self._undo),
            web.post("/false-alarms", self._mark),
        ]

    def _incidents(self, request: web.Request) -> tuple[str, Values]:
        query = query_of(request, incidents.IncidentQuery)
        return "incidents.html", {"incidents": incidents.listed(self._store, query), "query": query}

    def _incident(self, request: web.Request) -> tuple[str, Values]:
        incident = incidents.found(self._store, request.match_info["id"])
        return "incident.html", {
            "incident": incident,
            "runs": self._store.reports(tables.runs.c.id.in_(incident.runs))[::-1],
            "blames": listing.blames(self._store, incident.runs),
            "names": self._queries.names,
            "entry": self._queries.catalog.get(incident.obligation or ""),
        }

    def _suppressions(self, request: web.Request) -> tuple[str, Values]:
        query = query_of(request, SuppressionQuery)
        return "suppressions.html", {
            "page": self._triage.listed(query),
            "ended": query.ended,
            "may_undo": self._triage.may_undo,
        }

    def _form(self, given: Mapping[str, str], error: str | None = None) -> tuple[str, Values]:
        return "suppress.html", {
            "given": given,
            "error": error,
            "obligations": list(self._queries.catalog),
        }

    async def _suppress(self, request: web.Request) -> web.Response:
        form = await _form_of(request)
        fields: Values = {name: form[name] for name in NewSuppression.model_fields if name in form}
        try:
            fields["attributes"] = _pairs(form.get("attributes", ""))
            await self._triage.suppress(NewSuppression.read(fields), caller_of(request))
        except UserError as error:  # what was typed stays
            status, message = explained(error)
            template, values = self._form(form, message)
            return html(request, template, values | {"tag": None}, status)
        raise _going_back(request, form)

    async def _mark(self, request: web.Request) -> web.Response:
        form = await _form_of(request)
        await self._triage.mark(FalseAlarm.read(form), caller_of(request))
        raise _going_back(request, form)

    async def _undo(self, request: web.Request) -> web.Response:
        form = await _form_of(request)
        await self._triage.undo(request.match_info["id"], caller_of(request))
        raise _going_back(request, form)


async def _form_of(request: web.Request) -> dict[str, str]:
    """The form's fields, without those that were left empty."""
    try:
        sent = await request.post()
    except (ValueError, LookupError):
        raise UserError("the form cannot be read: send it in UTF-8") from None
    return {name: text for name, text in sent.items() if isinstance(text, str) and text.strip()}


def _pairs(text: str) -> dict[str, str]:
    """Reads `NAME=VALUE` pairs. A value may hold a comma, if no `NAME=` follows that."""
    pairs = [pair.partition("=") for pair in _BETWEEN_PAIRS.split(text.strip(", ")) if pair]
    if not all(sign for _, sign, _ in pairs):
        raise UserError(f"attributes: `{text}` is not NAME=VALUE, NAME=VALUE")
    return {name: value for name, _, value in pairs}


def _going_back(request: web.Request, form: Mapping[str, str]) -> web.HTTPSeeOther:
    """A form names a run or an incident, never an address, so it cannot lead elsewhere."""
    page = "suppressions"
    if name := next(filter(form.get, _RETURN_TO), None):
        page = f"{name}s/{quote(form[name], safe='')}"
    if verdict := form.get("verdict"):
        page += f"#v-{quote(verdict, safe='')}"
    return web.HTTPSeeOther(Links(request).root + page)
