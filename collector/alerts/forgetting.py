"""Takes deleted runs out of the incidents, and out of the notifications that have yet to go.

The alerter then finds other examples, or resolves what has no run left.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Set
from functools import partial
from typing import TypeAlias

from sqlalchemy import delete, select

from checkrein.collector.alerts.alerter import NOTIFICATIONS, Alerter
from checkrein.collector.alerts.state import Open, Tally
from checkrein.collector.store import Store, tables
from checkrein.collector.store.feed import Feed
from checkrein.collector.store.writer import in_groups
from checkrein.exporters.alerts.notification import (
    Incident,
    pack_notifications,
    unpack_notifications,
)

DeletedAmong: TypeAlias = Callable[[Collection[str]], Set[str]]  # of runs' ids


def forget_runs(store: Store, deleted_among: DeletedAmong) -> None:
    """Takes deleted runs out of the incidents. Call once the feed of changes has none of them."""
    with store.writing() as writer:
        writer.edition()  # the alerter stores nothing from now until it has read this
        for key, text in store.states(Alerter.name).items():
            opened = Open.model_validate_json(text)
            _drop_example(opened.incident, deleted_among)
            for tally in opened.tallies.values():
                _uncount(tally, deleted_among)
            writer.put_states(Alerter.name, {key: opened.model_dump_json()})
        run_id = tables.suppressions.c.run_id  # of a false alarm
        marked = writer.connection.scalars(select(run_id).where(run_id.is_not(None))).all()
        for group in in_groups(deleted_among(marked)):
            writer.connection.execute(delete(tables.suppressions).where(run_id.in_(group)))
        writer.note_deletion()
    Feed(store, NOTIFICATIONS).rewrite(partial(_without_examples, deleted_among))


def _uncount(tally: Tally, deleted_among: DeletedAmong) -> None:
    counted = set(tally.findings.values())
    deleted = deleted_among([*counted, *filter(None, [tally.run_id])])
    if tally.run_id in deleted:
        tally.run_id, tally.where_to_look, tally.summary, tally.evidence = None, None, "", []
    if deleted:
        tally.findings = {key: run for key, run in tally.findings.items() if run not in deleted}
        tally.count -= len(deleted & counted)
        tally.withdrawal = "deleted", "Its runs were deleted."


def _drop_example(incident: Incident, deleted_among: DeletedAmong) -> bool:
    if not (incident.run_id and deleted_among([incident.run_id])):
        return False
    incident.url = incident.url.removesuffix(f"/{incident.run_id}")
    incident.run_id, incident.where_to_look, incident.evidence = None, None, []
    if incident.kind == "obligation":
        incident.summary = "The run that showed it was deleted."
    return True


def _without_examples(deleted_among: DeletedAmong, body: bytes) -> bytes:
    notifications = unpack_notifications(body)
    changed = [one for one in notifications if _drop_example(one.incident, deleted_among)]
    return pack_notifications(notifications) if changed else body
