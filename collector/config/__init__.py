"""Everything that the configuration file can set."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from checkrein.collector.base.errors import UserError
from checkrein.collector.config.alerts import Alerts
from checkrein.collector.config.cluster import Cluster
from checkrein.collector.config.exporters import Exporter
from checkrein.collector.config.labels import Metrics
from checkrein.collector.config.policy import YEAR_SECONDS, Policy, Section
from checkrein.collector.config.rules import Rule
from checkrein.collector.config.suppressions import Suppression
from checkrein.collector.config.tokens import Token
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.semconv.redaction.registered import Fingerprint, check_name, compile_pattern
from checkrein.semconv.results import Severity

_SWITCHES = {"on": True, "off": False, "yes": True, "no": False}
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,79}")

# Bounded, so that they still fit 64 bits as nanoseconds or bytes.
Days = Annotated[float, Field(gt=0, le=36_500)]
Megabytes = Annotated[int, Field(gt=0, le=2**30)]


class Tuning(Section):
    enabled: bool = Field(True, description="`ID: off` is short for `ID: {enabled: false}`.")
    severity: Severity | None = Field(None, description="In place of the obligation's own.")


def _spell_out(value: Any) -> Any:
    switch = _SWITCHES.get(value.lower(), value) if isinstance(value, str) else value
    if isinstance(switch, str):
        raise ValueError("give `on`, `off`, or keys such as `{severity: low}`")
    return {"enabled": switch} if isinstance(switch, bool) else value


_TuningOrSwitch = Annotated[
    Tuning, BeforeValidator(_spell_out, json_schema_input_type=Tuning | bool | Literal["on", "off"])
]


def _is_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


class Redaction(Section):
    patterns: dict[str, Annotated[str, AfterValidator(_is_pattern)]] = Field(
        {}, description="More to redact: regular expressions in RE2's syntax, each under a name."
    )

    @field_validator("patterns", mode="before")
    @classmethod
    def _are_named(cls, given: Any) -> Any:
        if isinstance(given, list | str):
            raise ValueError("give each pattern a name, as in `acme-key: 'acme_[a-z0-9]{32}'`")
        for name in given if isinstance(given, dict) else ():
            check_name(str(name))
        return {} if given is None else given


class Timing(Section):
    grace_seconds: float = Field(
        2,
        ge=0,
        le=YEAR_SECONDS,
        description="The quiet after which a verdict that rests on an absence is final.",
    )
    abandon_seconds: float = Field(
        3600,
        gt=0,
        le=YEAR_SECONDS,
        description="The silence after which a run with no end counts as abandoned.",
    )


class Retention(Section):
    journal_days: Days = Field(
        7, description="How long a batch waits for a destination, or `recheck`."
    )
    journal_mb: Megabytes = Field(
        1024, description="The oldest batches go first. Not in a cluster."
    )
    journal_share: float = Field(
        0.3,
        ge=0,
        le=10**6,
        description="Batches that are checked and delivered stay only while the journal is under "
        "this many times the store's size, or 1 MiB. Not in a cluster.",
    )
    store_days: Days = Field(90, description="How long runs are kept.")
    store_mb: Megabytes = Field(
        4096, description="The oldest sessions go first, and live ones last. Not in a cluster."
    )
    memory_mb: Megabytes = Field(
        160, description="About how much memory live sessions take. The idlest leave first."
    )
    memory_events: int = Field(
        6000,
        ge=1,
        description="Events of the latest sessions to keep whole, within a quarter of `memory_mb`. "
        "Another session keeps its last events, and is read from the store to be evaluated.",
    )


class Listen(Section):
    host: str = Field("127.0.0.1", description="Any other than loopback needs a token.")
    grpc_port: int = Field(4317, ge=0, lt=2**16, description="OTLP/gRPC. 0 picks a free port.")
    http_port: int = Field(4318, ge=0, lt=2**16, description="OTLP/HTTP.")
    web_port: int = Field(4319, ge=0, lt=2**16, description="Pages, API and health.")
    max_request_mb: int = Field(64, gt=0, lt=2048, description="Also after decompression.")
    max_backlog_mb: Megabytes = Field(
        256, description="With this much of the journal not yet checked, senders must wait."
    )
    tls_cert: Path | None = Field(None, description="A PEM certificate for every listener.")
    tls_key: Path | None = Field(None, description="Its private key.")
    allow_anonymous: bool = Field(False, description="Ask for no token, even beyond loopback.")
    public_url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="Where people reach the pages, for links."
    )


class Config(Policy):
    version: Literal[1] = Field(1, description="The version of this format.")
    obligations: dict[str, _TuningOrSwitch] = Field(
        {}, description="Settings for an obligation, by its id."
    )
    suppressions: tuple[Suppression, ...] = ()
    rules: tuple[Rule, ...] = Field((), description="Obligations of your own.")
    rule_files: tuple[str, ...] = Field(
        (), description="Files with more `rules`. A relative path starts at this file's folder."
    )
    redaction: Redaction = Redaction()
    timing: Timing = Timing()
    retention: Retention = Retention()
    listen: Listen = Listen()
    tokens: tuple[Token, ...] = Field((), description="Who may send, read and triage.")
    exporters: tuple[Exporter, ...] = Field((), description="Where `serve` sends what it has.")
    metrics: Metrics = Metrics()
    alerts: Alerts = Alerts()
    cluster: Cluster | None = Field(None, description="Kafka and PostgreSQL, for many machines.")

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, given: Any) -> Any:
        """Drops null sections: to YAML, those whose lines are all commented out."""
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}

    @field_validator("secrets")
    @classmethod
    def _are_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(_VARIABLE_NAME.fullmatch, names)):
            raise ValueError("give names of environment variables, without `$`, and never a value")
        return names


def redactor(key: bytes, config: Config, fingerprints: Iterable[Fingerprint] = ()) -> Redactor:
    try:
        return Redactor(key, config.secret_values(), config.redaction.patterns, fingerprints)
    except ValueError as error:
        raise UserError(str(error)) from None
