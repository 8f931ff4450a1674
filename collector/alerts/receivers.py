"""A `Delivery` for each receiver of alerts."""

from __future__ import annotations

import base64
import os
import secrets
from collections.abc import Sequence
from typing import Any

from checkrein.collector.alerts.queue import Queue
from checkrein.collector.base.errors import UserError
from checkrein.collector.config.alerts import Receiver
from checkrein.collector.config.env import expand
from checkrein.collector.store import Store
from checkrein.exporters.alerts import webhook
from checkrein.exporters.alerts.alertmanager import Alertmanager
from checkrein.exporters.alerts.audience import Audience
from checkrein.exporters.alerts.slack import Slack
from checkrein.exporters.delivery import Delivery
from checkrein.semconv import ids
from checkrein.shims.home import Home

SECRET_VARIABLE = "CHECKREIN_WEBHOOK_SECRET"


def deliveries(receivers: Sequence[Receiver], store: Store, home: Home) -> list[Delivery[Any, Any]]:
    found: dict[str, Delivery[Any, Any]] = {}
    for receiver in receivers:
        try:
            poster = _poster(receiver, home)
        except (ValueError, OSError) as error:
            raise UserError(f"alerts to {receiver.name or receiver.type}: {error}") from None
        name = receiver.name or f"{receiver.type}:{poster.address}:{ids.digest(3, poster.url)}"
        if name in found:
            raise UserError(f"two receivers of alerts are `{name}`: give each a `name` of its own")
        queue = Queue(store, name, receiver, poster.audience)
        found[name] = Delivery(name, queue, poster, timeout=15, edition=queue.edition)
    return list(found.values())


def _poster(receiver: Receiver, home: Home) -> Alertmanager | Slack | webhook.Webhook:
    headers = {name: expand(value) for name, value in receiver.headers.items()}
    audience = Audience(receiver.min_severity, receiver.content, receiver.match)
    given = expand(receiver.url), headers, receiver.ca, audience
    if receiver.type == "alertmanager":
        return Alertmanager(*given)
    if receiver.type == "slack":
        return Slack(*given)
    secret = expand(receiver.secret or "") or os.getenv(SECRET_VARIABLE) or _own_secret(home)
    return webhook.Webhook(*given, keys=webhook.signing_keys(secret))


def _own_secret(home: Home) -> str:
    fresh = webhook.PREFIX.encode() + base64.b64encode(secrets.token_bytes(32))
    return home.secret("webhook.secret", fresh).decode()
