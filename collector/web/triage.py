"""Makes, lists and undoes suppressions and false alarms, for the API and the pages alike."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Callable
from fnmatch import filter as matching
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import ColumnElement, exists, select

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.versions import looks_mistaken
from checkrein.collector.config import Config
from checkrein.collector.config.suppressions import Suppression
from checkrein.collector.evaluation.suppression import Filed, sender_of
from checkrein.collector.evaluation.validate import unknown_obligation
from checkrein.collector.receivers.auth import Caller
from checkrein.collector.store import suppressions, tables
from checkrein.collector.store.outcomes import mark
from checkrein.collector.store.run_rows import label
from checkrein.collector.store.selection import Input
from checkrein.collector.web.handling import off_the_loop
from checkrein.collector.web.queries import Forbidden, NotFound, Queries
from checkrein.collector.web.resources import Cursor, Page
from checkrein.shims import registry

MOST_IN_FORCE = 1000  # each finding is held against every one. False alarms have no limit
_WAIT_SECONDS, _POLL_SECONDS = 2, 0.02
_runs, _filed = tables.runs.c, tables.suppressions.c

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
_Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


def _about(name: str) -> str | None:
    return Suppression.model_fields[name].description


class NewSuppression(Suppression, Input):
    """The fields of the configuration's `suppressions`."""

    obligation: _Name = Field(description=_about("obligation"))
    reason: _Reason = Field(description=_about("reason"))
    harness: _Name = Field("*", description=_about("harness"))
    version: _Name = Field("*", description=_about("version"))
    attributes: dict[_Name, _Name] = Field({}, max_length=20, description=_about("attributes"))


class FalseAlarm(Input):
    run: _Name = Field(description="The run's id, or the start of it.")
    verdict: _Name = Field(description="The id of one of its broken verdicts.")
    reason: _Reason = Field("No reason was given.", description="Why the finding is wrong.")


class SuppressionQuery(Input):
    ended: bool = Field(False, description="Those that have expired or been undone, instead.")
    limit: int = Field(200, ge=1, le=1000, description="How many a page holds.")
    cursor: Cursor = None


class SuppressionRecord(Filed):
    status: Literal["in_force", "expired", "undone"]
    source: Literal["configuration", "api"] = Field(description="A page counts as `api`.")
    pending: bool = Field(description="Earlier runs are still being brought into line with it.")


class Triage:
    """One reader's suppressions. `on_change` tells the processor that there is work."""

    def __init__(self, queries: Queries, config: Config, on_change: Callable[[], None]) -> None:
        self._queries, self._store, self._on_change = queries, queries.store, on_change
        self._configured = [Filed.configured(one) for one in config.suppressions]

    def listed(self, query: SuppressionQuery) -> Page[SuppressionRecord]:
        """The latest first, and the configuration's last."""
        now, sweeps = time.time_ns(), suppressions.sweeps(self._store)
        wanted = [
            one
            for one in reversed([*filter(self._sees, self._configured), *self._stored()])
            if one.is_in_force(now) != query.ended
        ]
        start = int(query.cursor or 0)
        end = start + query.limit
        return Page[SuppressionRecord](
            items=[
                _record(one, suppressions.sweep_key(one) in sweeps) for one in wanted[start:end]
            ],
            next_cursor=str(end) if end < len(wanted) else None,
        )

    def of_obligation(self, name: str) -> list[Filed]:
        """The suppressions in force. False alarms hide no fault, so they are left out."""
        every = [*filter(self._sees, self._configured), *self._stored(_filed.run_id.is_(None))]
        now = time.time_ns()
        return [one for one in every if one.is_in_force(now) and fnmatchcase(name, one.obligation)]

    async def suppress(self, new: NewSuppression, caller: Caller) -> SuppressionRecord:
        return await self._applied(partial(self._suppress, new, caller))

    async def mark(self, alarm: FalseAlarm, caller: Caller) -> SuppressionRecord:
        return await self._applied(partial(self._mark, alarm, caller))

    async def undo(self, wanted: str, caller: Caller) -> SuppressionRecord:
        return await self._applied(partial(self._undo, wanted, caller))

    def may_undo(self, filed: Filed) -> bool:
        """Whether this reader may undo one that it sees."""
        is_own = bool(filed.run_id) or self._store.held_to.items() <= filed.attributes.items()
        return filed.id is not None and is_own

    async def _applied(self, change: Callable[[], Filed]) -> SuppressionRecord:
        """Waits for the processor to apply it to the latest runs, which are all in most stores."""
        filed = await off_the_loop(change)
        self._on_change()
        key, deadline = suppressions.sweep_key(filed), time.monotonic() + _WAIT_SECONDS
        while True:
            sweep = (await off_the_loop(partial(suppressions.sweeps, self._store))).get(key)
            if sweep is None or sweep.has_begun or time.monotonic() > deadline:
                return _record(filed, sweep is not None)
            await asyncio.sleep(_POLL_SECONDS)

    def _suppress(self, new: NewSuppression, caller: Caller) -> Filed:
        self._refuse_mistakes(new)
        for name, value in caller.attributes.items():
            if new.attributes.get(name, value) != value:
                raise Forbidden(f"this token suppresses only in runs with {name}={value}")
        filed = Filed(**vars(new) | {"attributes": {**new.attributes, **caller.attributes}})
        in_force = suppressions.in_force(self._store, time.time_ns(), _filed.run_id.is_(None))
        fields = set(Suppression.model_fields)
        for one in in_force:  # a request may be sent twice
            if one.model_dump(include=fields) == filed.model_dump(include=fields):
                return one
        if len(in_force) >= MOST_IN_FORCE:
            raise UserError(f"{MOST_IN_FORCE:,} suppressions are in force: undo one first")
        return self._add(filed, caller)

    def _refuse_mistakes(self, new: NewSuppression) -> None:
        known = list(self._queries.catalog)
        was_broken = _runs.outcomes.contains(mark(new.obligation, "broken"))  # a machine's own rule
        if not (matching(known, new.obligation) or self._has_a_run(was_broken)):
            raise UserError(unknown_obligation(new.obligation, known))
        meant = new.mistyped_for(registry.NAMES)
        if meant and not self._has_a_run(_runs.harness == label(new.harness)):
            raise UserError(f"no run is of the harness `{new.harness}`; did you mean `{meant}`?")
        if looks_mistaken(new.version) and not self._has_a_run(_runs.version == label(new.version)):
            raise UserError(
                f"no run is of the version `{new.version}`: for several, give a pattern such as "
                "`1.19.*` or a range such as `>=1.8, <1.10`"
            )
        if new.until_ns <= time.time_ns():
            raise UserError(f"until: {new.until} is already past")

    def _has_a_run(self, condition: ColumnElement[bool]) -> bool:
        return bool(self._store.rows(select(_runs.harness).where(condition).limit(1)))

    def _mark(self, alarm: FalseAlarm, caller: Caller) -> Filed:
        run = self._queries.run(alarm.run)
        broken = {verdict.id: verdict for verdict in run.verdicts if verdict.result == "broken"}
        if alarm.verdict not in broken:
            raise NotFound(f"the run {run.id} has no broken verdict `{alarm.verdict}`")
        for one in suppressions.in_force(self._store, time.time_ns(), _filed.run_id == run.id):
            if one.verdict_id == alarm.verdict:
                return one
        filed = Filed(
            kind="false_alarm",
            obligation=broken[alarm.verdict].obligation,
            reason=alarm.reason,
            harness=run.harness.name,
            run_id=run.id,
            verdict_id=alarm.verdict,
            sender=sender_of(run),
            attributes=dict(caller.attributes),
        )
        return self._add(filed, caller)

    def _add(self, filed: Filed, caller: Caller) -> Filed:
        made = {"id": secrets.token_hex(8), "created_by": caller.name, "created_ns": time.time_ns()}
        with self._store.writing() as writer:
            suppressions.add(writer, filed := filed.model_copy(update=made))
        return filed

    def _undo(self, wanted: str, caller: Caller) -> Filed:
        if not (found := self._stored(_filed.id == label(wanted))):
            raise NotFound(f"there is no suppression `{wanted}`")
        [filed], now = found, time.time_ns()
        if not self.may_undo(filed):
            raise Forbidden("this suppression also covers runs that this token does not see")
        if filed.is_in_force(now):
            filed = filed.model_copy(update={"undone_by": caller.name, "undone_ns": now})
            with self._store.writing() as writer:
                suppressions.undo(writer, filed)
        return filed

    def _stored(self, *where: ColumnElement[bool]) -> list[Filed]:
        if self._store.held_to:
            where += (_filed.run_id.is_(None) | exists().where(_runs.id == _filed.run_id),)
        return list(filter(self._sees, suppressions.read(self._store, *where)))

    def _sees(self, filed: Filed) -> bool:
        """Whether it is of one run, or covers all of the reader's runs or only the reader's."""
        own, its = self._store.held_to.items(), filed.attributes.items()
        return bool(filed.run_id) or own <= its or its <= own


def _record(filed: Filed, pending: bool) -> SuppressionRecord:
    ended = "undone" if filed.undone_ns else "expired"
    state = {
        "status": "in_force" if filed.is_in_force(time.time_ns()) else ended,
        "source": "api" if filed.id else "configuration",
        "pending": pending,
    }
    return SuppressionRecord.model_validate(vars(filed) | state)
