"""The remote collector that `install --endpoint` names, and delivery of the outbox to it."""

from __future__ import annotations

import time
from contextlib import closing
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from checkrein.collector.config import Config
from checkrein.collector.service.config_loader import load_config
from checkrein.collector.service.known_secrets import KnownSecrets, known_secrets
from checkrein.collector.service.shipment import (
    READER,
    Shipment,
    backlog,
    is_token_refused,
    start_afresh,
)
from checkrein.exporters.delivery import Delivery
from checkrein.exporters.otlp import OtlpConfig, OtlpDestination
from checkrein.exporters.otlp.destination import Request
from checkrein.semconv import reported
from checkrein.semconv.otlp.records import keep_only, record_lists
from checkrein.semconv.otlp.values import Export
from checkrein.shims.home import Home
from checkrein.shims.install.installer import write_file
from checkrein.shims.relay import canary
from checkrein.shims.relay.outbox import Batch, Outbox

__all__ = ["READER", "Endpoint", "how_to_change_the_token", "token_warnings"]


class Endpoint(BaseModel):
    version: Literal[1] = 1
    url: str
    headers: dict[str, str] = {}
    ca: Path | None = None
    content: bool = True
    verdicts: bool = False  # this machine judges, and sends its reports in place of its records
    since_ns: int = 0  # of `verdicts`: a session that has had no record since then is not sent

    @classmethod
    def load(cls, home: Home) -> Endpoint | None:
        return (
            cls.model_validate_json(home.endpoint.read_bytes()) if home.endpoint.exists() else None
        )

    def in_mode(
        self, earlier: Endpoint | None, content: bool | None, *, verdicts: bool
    ) -> Endpoint:
        """This endpoint in the mode asked for. `content` is None if the user has not said.

        An earlier endpoint's mode stays, unless the user has asked for another.
        """
        if earlier and content in (None, earlier.content) and (earlier.verdicts or not verdicts):
            mode = earlier.model_dump(include={"content", "verdicts", "since_ns"})
        else:
            mode = {"content": bool(content), "verdicts": not content, "since_ns": 0}
        return self.model_copy(update=mode)

    @property
    def gets(self) -> str:
        if self.verdicts:
            return "verdicts and runs' metadata, without prompts, commands or outputs"
        if self.content:
            return (
                "records with prompts and outputs, secrets redacted (--verdicts keeps those here)"
            )
        return "records without content, so it can check little (--verdicts checks them here)"

    def save(self, home: Home) -> None:
        if self.verdicts and not self.since_ns:
            _journal_what_came_before(home)
            self.since_ns = time.time_ns()
        with closing(Outbox(home.create().relay)) as outbox:
            if not home.endpoint.exists():  # what was recorded before now was not meant to leave
                outbox.advance(READER, outbox.head())
                outbox.drop_all_aside()
            start_afresh(outbox)
        write_file(home.endpoint, self.model_dump_json(indent=1))

    def destination(self, secrets: KnownSecrets | None = None) -> OtlpDestination:
        config = OtlpConfig(self.url, headers=self.headers, ca=self.ca, strict=True)
        if self.verdicts:
            return OtlpDestination(config, signals=["logs"], prepare=_keep_only_reports)
        if secrets is None or not (self.content and secrets.allow_content()):
            return OtlpDestination(config, content=False)
        # Again, as the process that relayed a record may have known fewer secrets.
        return OtlpDestination(config, prepare=secrets.redactor.export)

    def delivery(self, home: Home, config: Config | None = None) -> Delivery[Batch, Request]:
        secrets = known_secrets(home, config or load_config(home))
        current = self

        def successor() -> OtlpDestination | None:  # `serve` outlasts an `install`
            nonlocal current
            if (saved := Endpoint.load(home)) is None or saved == current:
                return None
            destination, current = saved.destination(secrets), saved
            return destination

        return Shipment(Outbox(home.relay), self.destination(secrets), successor).delivery()


def token_warnings(home: Home, outbox: Outbox) -> list[str]:
    """What to tell the person if records wait for a good token. The endpoint cannot tell of it."""
    if not (home.endpoint.exists() and is_token_refused(outbox) and backlog(outbox)):
        return []
    cause = "this machine's token was refused at the last try, so its records wait here"
    return [f"{cause}. Fix: {how_to_change_the_token(home)}"]


def how_to_change_the_token(home: Home) -> str:
    if home.own_endpoint.exists():
        return "ask your administrator to ship a token that the endpoint accepts"
    return "checkrein install --token NEW"


def _journal_what_came_before(home: Home) -> None:
    # Otherwise it would be received after the endpoint was set, and its verdicts would leave.
    from checkrein.collector.service.local import LocalBackend  # which imports this module

    with closing(Outbox(home.create().relay)) as outbox:
        if not outbox.head():
            return
    with LocalBackend(home, load_config(home)) as backend:
        for _ in backend.journal_the_outbox():
            pass


def _keep_only_reports(export: Export) -> None:
    """The outbox also holds this machine's own evidence, on its way to the journal."""
    for records in record_lists(export):
        kept = [one for one in records if one.event_name in (reported.EVENT, canary.EVENT)]
        keep_only(records, kept)
