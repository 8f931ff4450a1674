"""The SDK's entry point."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from checkrein.shims.sdk.history import History
from checkrein.shims.sdk.run import Run
from checkrein.shims.sdk.scope import log

if TYPE_CHECKING:
    from opentelemetry.logs import LoggerProvider
    from opentelemetry.trace import TracerProvider

# A session that is forgotten only has to send its next request whole.
_REMEMBERED_SESSIONS = 256


class Harness:
    """Records a harness's runs. Make one for the process, and share it between threads and tasks.

    Records go through the providers given; else to `endpoint`, an OTLP/HTTP base URL; else through
    the host's global providers; else to `OTEL_EXPORTER_OTLP_ENDPOINT`; else nowhere.
    """

    def __init__(
        self,
        name: str,
        version: str | None = None,
        *,
        endpoint: str | None = None,
        headers: Mapping[str, str] | None = None,
        tracer_provider: TracerProvider | None = None,
        logger_provider: LoggerProvider | None = None,
        content: bool = True,
    ) -> None:
        self._content = content
        self._lock = threading.Lock()
        self._histories: dict[str, History] = {}  # the latest last
        self._outlets = None
        try:
            from checkrein.shims.sdk.outlets import Outlets

            self._outlets = Outlets(
                name, version, endpoint, headers, tracer_provider, logger_provider
            )
        except Exception:  # noqa: BLE001 - never disturb the host
            log.debug("could not set up", exc_info=True)

    def run(
        self,
        prompt: str,
        *,
        session: str | None = None,
        agent: str | None = None,
        interactive: bool | None = None,
    ) -> Run:
        """One prompt through to its end.

        Runs with one `session` share a history. Its id must be unique across machines.
        """
        channel, history = None, History()
        try:
            if self._outlets:
                name = os.urandom(16).hex() if session is None else str(session)
                channel = self._outlets.channel(name, content=self._content)
                history = self._history(name) if channel and session is not None else history
        except Exception:  # noqa: BLE001 - never disturb the host
            log.debug("could not begin a run", exc_info=True)
        return Run(channel, history, prompt, agent_name=agent, interactive=interactive)

    def flush(self) -> None:
        """Send what waits in the SDK's own exporters. A normal exit does this too."""
        try:
            if self._outlets:
                self._outlets.flush()
        except Exception:  # noqa: BLE001 - never disturb the host
            log.debug("could not flush", exc_info=True)

    def _history(self, session: str) -> History:
        with self._lock:
            history = self._histories.pop(session, History())
            self._histories[session] = history
            if len(self._histories) > _REMEMBERED_SESSIONS:
                del self._histories[next(iter(self._histories))]
            return history
