"""Webhooks, signed as Standard Webhooks 1.0.0 has it."""

from __future__ import annotations

import base64
import hmac
import json
import time
from collections.abc import Sequence
from typing import Any

from checkrein.exporters.alerts.notification import Notification
from checkrein.exporters.alerts.posting import Poster
from checkrein.exporters.delivery import Outcome

PREFIX = "whsec_"
FORMAT = 1


def signing_keys(secrets: str) -> list[bytes]:
    """The keys in a webhook's secret.

    Several secrets, with spaces between them, serve while one replaces another.
    """
    try:
        keys = [base64.b64decode(s.removeprefix(PREFIX), validate=True) for s in secrets.split()]
    except ValueError:
        keys = []
    if not keys or not all(24 <= len(key) <= 64 for key in keys):
        raise ValueError(f"a webhook's secret is `{PREFIX}` and the base64 of 24 to 64 bytes")
    return keys


class Webhook(Poster):
    hopeless = (400, 410, 413, 422)

    def __init__(self, *where: Any, keys: Sequence[bytes]) -> None:
        super().__init__(*where)
        self._keys = keys

    def send(self, notification: Notification, timeout: float) -> Outcome[Notification]:
        told = notification.model_dump(mode="json")
        kind = "updated" if notification.event == "escalated" else notification.event
        event = {"type": f"incident.{kind}", "version": FORMAT, "timestamp": told["time"]}
        body, now = json.dumps(event | {"data": told["incident"]}).encode(), int(time.time())
        signed = f"{notification.id}.{now}.".encode() + body
        digests = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys)
        headers = {
            "webhook-id": notification.id,
            "webhook-timestamp": str(now),
            "webhook-signature": " ".join(f"v1,{digest.decode()}" for digest in digests),
        }
        return self.post(body, timeout, headers=headers)
