"""Alertmanager's API, version 2."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from checkrein.exporters.alerts.notification import OWN_LABELS, Incident, Stored
from checkrein.exporters.alerts.posting import Poster
from checkrein.exporters.delivery import Outcome
from checkrein.semconv.attributes import label_name

PATH = "/api/v2/alerts"
# An open incident is sent again every minute. This outlasts a restart of the collector.
_LIFETIME = timedelta(minutes=15)
_NAMES = {
    "obligation": "CheckreinObligationBroken",
    "rate": "CheckreinRateCrossed",
    "silence": "CheckreinSourceSilent",
    "failure": "CheckreinRunsFailing",
}
# Alertmanager's own templates pass these to Slack as they are, where they make a mention or a link.
_DEFUSED = str.maketrans("<>", "‹›")


class Alertmanager(Poster):
    hopeless = (400, 413, 422)

    def encode(self, entries: Sequence[Stored]) -> list[list[Incident]]:
        incidents = (notification.incident for notification in self.audience.notifications(entries))
        latest = {frozenset(_labels(incident).items()): incident for incident in incidents}
        return [list(latest.values())] if latest else []

    def send(self, incidents: list[Incident], timeout: float) -> Outcome[list[Incident]]:
        body = json.dumps([_alert(incident) for incident in incidents]).encode()
        path = "" if self.url.rstrip("/").endswith(PATH) else PATH
        return self.post(body, timeout, path)


def _labels(incident: Incident) -> dict[str, str]:
    """An incident's labels.

    They are the alert's identity, so an incident that escalates becomes another alert.
    """
    chosen = {label_name(name): value for name, value in incident.labels.items()}
    own = incident.model_dump(include={*OWN_LABELS, "severity"})
    return _as_text({"alertname": _NAMES[incident.kind], **chosen, **own})


def _alert(incident: Incident) -> dict[str, Any]:
    excerpts = (f"{one.label}:\n{one.excerpt}" for one in incident.evidence if one.excerpt)
    annotations = {
        "summary": f"{incident.title} ({incident.extent})",
        "description": incident.resolution or incident.summary,
        "evidence": "\n\n".join(excerpts) or incident.where_to_look,
        "count": str(incident.count),
        "incident": incident.id,
        "incident_url": incident.incident_url,
        "run_url": incident.url,
        "runbook_url": incident.obligation_url,
    }
    ends = incident.resolved_at or datetime.now(UTC) + _LIFETIME
    return {
        "labels": _labels(incident),
        "annotations": _as_text(annotations),
        "startsAt": incident.started_at.isoformat(),
        "endsAt": max(ends, incident.started_at).isoformat(),
        "generatorURL": incident.incident_url or incident.url,
    }


def _as_text(values: dict[str, str | None]) -> dict[str, str]:
    return {name: value.translate(_DEFUSED) for name, value in values.items() if value}
