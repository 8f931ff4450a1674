"""Slack's incoming webhooks. They cannot edit a message, so we send few."""

from __future__ import annotations

import html
import json
from typing import Any

from checkrein.exporters.alerts.notification import Notification, shorten
from checkrein.exporters.alerts.posting import Poster
from checkrein.exporters.delivery import Outcome

_HEADER_LENGTH, _SECTION_LENGTH = 150, 3000
_OPENINGS = {
    "opened": "",
    "updated": "Spreading: ",
    "escalated": "Escalated: ",
    "resolved": "Resolved: ",
}


class Slack(Poster):
    hopeless = (400, 403, 404, 410)

    def send(self, notification: Notification, timeout: float) -> Outcome[Notification]:
        return self.post(json.dumps(_message(notification)).encode(), timeout)


def _message(notification: Notification) -> dict[str, Any]:
    """A notification as a Slack message.

    Only our own links are markup. Slack reads none in `plain_text`.
    """
    incident = notification.incident
    title = _OPENINGS[notification.event] + incident.title
    paragraphs = [incident.resolution or incident.summary]
    if notification.event in ("opened", "escalated"):
        paragraphs += [f"{one.label}:\n{one.excerpt}" for one in incident.evidence if one.excerpt]
        paragraphs += filter(None, [incident.where_to_look])
    pages = {
        "Incident": incident.incident_url,
        "Run" if incident.run_id else "Runs": incident.url,
        "Obligation": incident.obligation_url,
    }
    links = [f"<{_escape(url)}|{name}>" for name, url in pages.items() if url]
    footer = " · ".join([incident.extent, f"{incident.severity} severity", *links])
    return {
        "text": _escape(f"{title} ({incident.extent})"),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "header", "text": _plain(title, _HEADER_LENGTH)},
            *({"type": "section", "text": _plain(text, _SECTION_LENGTH)} for text in paragraphs),
            {"type": "context", "elements": [{"type": "mrkdwn", "text": footer, "verbatim": True}]},
        ],
    }


def _plain(text: str, length: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": shorten(text, length), "emoji": False}


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
