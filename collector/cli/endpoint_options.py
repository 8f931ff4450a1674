"""The options of `install` for the endpoint. Whatever is not given anew stays as it was."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.base.errors import UserError

if TYPE_CHECKING:
    from checkrein.collector.service.endpoint import Endpoint


@dataclass
class EndpointOptions:
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Also send to this OTLP/HTTP collector.")
    ] = None
    token: Annotated[
        str | None,
        typer.Option(
            metavar="TOKEN",
            help="The endpoint's bearer token. With --endpoint, CHECKREIN_TOKEN is the default.",
        ),
    ] = None
    header: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A header for the endpoint. `NAME=` removes it."),
    ] = None
    ca: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Certificates to trust the endpoint by.",
        ),
    ] = None
    content: Annotated[
        bool | None,
        typer.Option(
            help="Send the endpoint redacted prompts and outputs, for it to judge.",
            show_default=False,
        ),
    ] = None
    verdicts: Annotated[
        bool,
        typer.Option(
            "--verdicts", help="Judge here, and send only verdicts. A new endpoint's default."
        ),
    ] = False

    def applied_to(self, earlier: Endpoint | None) -> Endpoint | None:
        """The new endpoint, or None if nothing was given. Another URL inherits no credential."""
        from checkrein.collector.service.endpoint import Endpoint

        if self.content and self.verdicts:
            raise UserError("give --content or --verdicts, not both")
        if self in (EndpointOptions(), EndpointOptions(token="")):  # as from an unset variable
            return None
        if (url := earlier.url if earlier and self.endpoint is None else self.endpoint) is None:
            raise UserError("--token, --header, --ca, --content and --verdicts go with --endpoint")
        same = earlier if earlier and earlier.url == url else Endpoint(url=url)
        kept_ca = same.ca if same.ca and same.ca.exists() else None
        ca = self.ca.absolute() if self.ca else kept_ca
        endpoint = Endpoint(url=url, headers=self._headers(same.headers), ca=ca)
        try:
            endpoint.destination().close()
        except ValueError as error:
            raise UserError(f"--endpoint: {error}") from None
        return endpoint.in_mode(earlier, self.content, verdicts=self.verdicts)

    def _headers(self, earlier: dict[str, str]) -> dict[str, str]:
        from checkrein.collector.receivers.auth import INGEST_VARIABLE

        pairs = [pair.partition("=") for pair in self.header or ()]
        if not all(equals for _, equals, _ in pairs):
            raise UserError("--header takes NAME=VALUE")
        given = [(name.strip(), value.strip()) for name, _, value in pairs]
        # The variable is also that of `serve`, so it alone must not replace a token.
        token = self.token or (self.endpoint and os.environ.get(INGEST_VARIABLE)) or ""
        if token := token.strip():
            given.append(("Authorization", f"Bearer {token}"))
        last = {name.lower(): (name, value) for name, value in (*earlier.items(), *given)}
        return {name: value for name, value in last.values() if value}
