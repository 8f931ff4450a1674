"""Who may send to a collector, read from it, and triage its findings."""

from __future__ import annotations

import hashlib
import hmac
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from checkrein.collector.base.errors import UserError
from checkrein.collector.config import Config
from checkrein.collector.config.env import expand
from checkrein.collector.config.tokens import Right, Token
from checkrein.collector.receivers.listening import NO_BROWSERS, NO_TOKEN, Refusal, Tls, is_loopback
from checkrein.semconv.attributes import TOKEN_NAME

INGEST_VARIABLE = "CHECKREIN_TOKEN"
READ_VARIABLE = "CHECKREIN_READ_TOKEN"
RIGHTS: frozenset[Right] = frozenset(get_args(Right))
_VARIABLES: dict[str, Right] = {INGEST_VARIABLE: "send", READ_VARIABLE: "read"}


@dataclass(frozen=True)
class Caller:
    """Whoever made a request. Only a token of the configuration has a name and attributes."""

    rights: frozenset[Right] = RIGHTS
    name: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)

    @property
    def stamps(self) -> dict[str, str]:
        """What each resource that it sends carries."""
        return {**self.attributes, TOKEN_NAME: self.name} if self.name else {}

    def may(self, right: Right) -> bool:
        return right in self.rights

    def sees(self, resource: Mapping[str, str]) -> bool:
        return all(resource.get(name) == value for name, value in self.attributes.items())


class Tokens:
    """Finds whose a secret is, in a time that tells nothing of any. It keeps only digests."""

    def __init__(self, callers: Mapping[str, Caller] | None = None) -> None:
        self._known = [(_digest(secret), caller) for secret, caller in (callers or {}).items()]
        self.rights = frozenset(right for _, caller in self._known for right in caller.rights)

    def holder_of(self, secret: str) -> Caller | None:
        given = _digest(secret)
        found = [caller for digest, caller in self._known if hmac.compare_digest(given, digest)]
        return found[0] if found else None

    def bearer_of(self, authorization: str) -> Caller | None:
        scheme, _, given = authorization.partition(" ")
        return self.holder_of(given.strip()) if scheme.lower() == "bearer" else None

    def sender_of(self, headers: Mapping[str, Any]) -> Caller:
        """Who sends a request. Where no token may, anyone may. Raises `Refusal`."""
        if "origin" in headers:
            raise Refusal(403, NO_BROWSERS)
        if "send" not in self.rights:
            return Caller()
        if (caller := self.bearer_of(str(headers.get("authorization", "")))) and caller.may("send"):
            return caller
        raise Refusal(401, NO_TOKEN)


@dataclass(frozen=True)
class Access:
    tokens: Tokens = field(default_factory=Tokens)
    tls: Tls | None = None
    anonymous: bool = False  # sending or reading is open if no token has it, even beyond loopback

    @classmethod
    def of(cls, config: Config) -> Access:
        """Reads the secrets, which only a server needs."""
        certificate, key = config.listen.tls_cert, config.listen.tls_key
        if bool(certificate) != bool(key):
            raise UserError("TLS needs both a certificate and its key")
        tls = Tls(certificate, key) if certificate and key else None
        named = _named(config.tokens)
        # A variable that the configuration names gives only what the configuration says.
        return cls(Tokens(dict(_unnamed()) | named), tls, config.listen.allow_anonymous)

    def check(self, host: str) -> None:
        """Listening for OTLP beyond loopback needs a token that may send, or else `anonymous`."""
        if not (is_loopback(host) or "send" in self.tokens.rights or self.anonymous):
            raise UserError(
                f"listening on {host!r}, beyond loopback, needs a token: set {INGEST_VARIABLE}, "
                "give one of `tokens` the right `send`, or pass --allow-anonymous"
            )


def _unnamed() -> Iterator[tuple[str, Caller]]:
    secrets = {right: os.getenv(name, "").strip() for name, right in _VARIABLES.items()}
    if secrets["send"] and secrets["send"] == secrets["read"]:
        raise UserError(f"{READ_VARIABLE} must differ from {INGEST_VARIABLE}")
    return ((secret, Caller(frozenset([right]))) for right, secret in secrets.items() if secret)


def _named(tokens: Sequence[Token]) -> dict[str, Caller]:
    callers: dict[str, Caller] = {}
    for one in tokens:
        caller = Caller(frozenset(one.rights), one.name, one.attributes)
        if (first := callers.setdefault(_secret(one), caller)) != caller:
            raise UserError(f"tokens: `{first.name}` and `{one.name}` have the same secret")
    return callers


def _secret(token: Token) -> str:
    path, where = token.token_file, f"tokens: `{token.name}`"
    try:
        secret = (path.read_text("utf-8-sig") if path else expand(token.token or "")).strip()
    except OSError as error:
        raise UserError(f"{where}: cannot read its token_file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{where}: its token_file is not UTF-8 text") from None
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None
    if not (secret and secret.isprintable()):
        raise UserError(f"{where}: the secret must be one line of text")
    if not path and secret.startswith("$") and secret == token.token:
        raise UserError(f"{where}: write a variable as `${{NAME}}`")  # or that would be the secret
    return secret


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).digest()
