"""Posts JSON to a receiver of alerts, through the environment's proxy if there is one."""

from __future__ import annotations

import ssl
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

import urllib3

from checkrein import __version__
from checkrein.exporters.alerts.audience import Audience
from checkrein.exporters.alerts.notification import Stored
from checkrein.exporters.delivery import Delivered, Dropped, Retry


class Poster:
    """Posts JSON to one URL. Each kind of receiver adds a `send`, and is then a `Destination`.

    Its messages never quote the URL's path or a header's value: either may be a secret.
    """

    # An alert is too dear to drop, so any failure but one of these statuses is tried again.
    hopeless: ClassVar[tuple[int, ...]]

    def __init__(
        self, url: str, headers: Mapping[str, str], ca: Path | None, audience: Audience
    ) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("the URL must begin with http://HOST or https://HOST")
        if parts.username or parts.password:
            raise ValueError("put credentials in a header, not in the URL")
        if not url.isascii() or not url.isprintable() or " " in url:
            raise ValueError("the URL has a space or a character that needs percent-encoding")
        for name, value in headers.items():
            if not ((name + value).isascii() and (name + value).isprintable()) or ":" in name:
                raise ValueError(f"header {name!r} must be printable ASCII on one line")
        self.url, self.address, self.audience = url, parts.netloc, audience
        self._headers = {"User-Agent": f"checkrein/{__version__}", **headers}
        # With no other handlers, a redirect is not followed and no status raises.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        trust = ssl.create_default_context(cafile=ca) if ca or parts.scheme == "https" else None
        self._opener.add_handler(urllib.request.HTTPSHandler(context=trust))

    def encode(self, entries: Sequence[Stored]) -> list[Any]:
        """What to send: by default, each notification that is news."""
        return [one for one in self.audience.notifications(entries) if one.is_news]

    def post(
        self, body: bytes, timeout: float, path: str = "", headers: Mapping[str, str] | None = None
    ) -> Delivered | Dropped | Retry:
        """Posts once, and says what came of it."""
        sent = {**self._headers, **(headers or {}), "Content-Type": "application/json"}
        url = self.url.rstrip("/") + path if path else self.url
        try:
            with self._opener.open(urllib.request.Request(url, body, sent), None, timeout) as reply:
                status, pause = reply.status, reply.headers.get("Retry-After", "0")
        except (OSError, HTTPException) as error:
            return Retry(f"no answer from {self.address}: {getattr(error, 'reason', error)}")
        if 200 <= status < 300:
            return Delivered(1)
        if status in self.hopeless:
            return Dropped(1, f"HTTP {status}")
        with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
            return Retry(f"HTTP {status}", urllib3.Retry().parse_retry_after(pause))
        return Retry(f"HTTP {status}")
