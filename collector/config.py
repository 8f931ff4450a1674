"""Everything that the configuration file can set."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from checkrein.collector.errors import UserError
from checkrein.collector.obligations.policy import Policy, Section
from checkrein.semconv.events import Harness
from checkrein.semconv.redaction import Redactor
from checkrein.semconv.results import Severity

_SWITCHES = {"on": True, "off": False, "yes": True, "no": False}


class Tuning(Section):
    enabled: bool = Field(True, description="`ID: off` is short for `ID: {enabled: false}`.")
    severity: Severity | None = Field(None, description="In place of the obligation's own.")


def _spell_out(value: Any) -> Any:
    switch = _SWITCHES.get(value.lower(), value) if isinstance(value, str) else value
    return {"enabled": switch} if isinstance(switch, bool) else value


class Suppression(Section):
    """A known fault. Its verdicts stay on record, and neither fail a gate nor alert."""

    obligation: str = Field(description="An id, or a pattern such as `execution.*`.")
    reason: str = Field(min_length=1, description="Why it is accepted.")
    harness: str = Field("*", description="A harness's name.")
    version: str = Field("*", description="Its version, or a pattern such as `1.19.*`.")

    def covers(self, obligation: str, harness: Harness) -> bool:
        found = (obligation, harness.name, harness.version or "")
        return all(map(fnmatchcase, found, (self.obligation, self.harness, self.version)))


class Timing(Section):
    grace_seconds: float = Field(
        2, ge=0, description="The quiet after which a verdict that rests on an absence is final."
    )
    abandon_seconds: PositiveFloat = Field(
        3600, description="The silence after which a run with no end counts as abandoned."
    )


class Retention(Section):
    journal_days: PositiveFloat = Field(7, description="How long `recheck` can reach back.")
    journal_mb: PositiveInt = Field(1024, description="The oldest batches go first.")
    store_days: PositiveFloat = Field(90, description="How long runs are kept.")
    store_mb: PositiveInt = Field(4096, description="The oldest sessions go first.")


class Listen(Section):
    host: str = Field("127.0.0.1", description="Any other than loopback needs a token.")
    grpc_port: int = Field(4317, ge=0, lt=2**16, description="OTLP/gRPC. 0 picks a free port.")
    http_port: int = Field(4318, ge=0, lt=2**16, description="OTLP/HTTP.")
    web_port: int = Field(4319, ge=0, lt=2**16, description="Pages, API and health.")
    max_request_mb: PositiveInt = Field(64, description="Also after decompression.")


class Config(Policy):
    version: Literal[1] = Field(1, description="The version of this format.")
    obligations: dict[str, Annotated[Tuning, BeforeValidator(_spell_out)]] = Field(
        {}, description="Settings for an obligation, by its id."
    )
    suppressions: tuple[Suppression, ...] = ()
    timing: Timing = Timing()
    retention: Retention = Retention()
    listen: Listen = Listen()


def redactor(key: bytes, config: Config) -> Redactor:
    """Registered secrets have the values that they have in this process's environment."""
    try:
        return Redactor(key, {name: value for name in config.secrets if (value := os.getenv(name))})
    except ValueError as error:
        raise UserError(str(error)) from None
