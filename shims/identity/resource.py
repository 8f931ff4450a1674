"""The resource attributes that say whose a run is and where it ran."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import islice

from checkrein.semconv import attributes
from checkrein.shims.home import Home
from checkrein.shims.identity import variables
from checkrein.shims.identity.checkout import Checkout, web_address
from checkrein.shims.identity.choices import Choices

MOST_CHOSEN = 32
LONGEST_VALUE = 256
_NAME = re.compile(r"[\w.:/-]{1,120}", re.ASCII)
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]{0,256}@")


class Identity:
    """Works out whose a run is. It remembers what it read, so make one for each piece of work."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.checkout_of = cache(Checkout.of)
        self.leaves_out = cache(lambda checkout: checkout.is_left_out(self.choices.excluded))
        self.leaves_out_folder = cache(lambda folder: self.leaves_out(self.checkout_of(folder)))
        self._remotes = cache(Checkout.remotes)

    @cached_property
    def choices(self) -> Choices:
        return Choices.load(self._home)

    def resource(self, checkout: Checkout, environment: Mapping[str, str]) -> dict[str, str]:
        """A run's resource. The agent's variable beats `--attribute`, which beats what is found."""
        found = variables.job(environment)
        remote = next(iter(self._remotes(checkout)), "")
        in_git = {attributes.REPOSITORY: remote, attributes.BRANCH: checkout.branch}
        found |= {name: value for name, value in in_git.items() if value}
        given = self.choices.attributes | variables.declared(environment)
        usable = ((name, value) for name, value in given.items() if not refusal(name, value))
        chosen = dict(islice(usable, MOST_CHOSEN))
        resource = {name: _cleaned(name, value) for name, value in (found | chosen).items()}
        return resource | ({attributes.CHOSEN: ",".join(sorted(chosen))} if chosen else {})


def refusal(name: str, value: str) -> str | None:
    """Why a user may not set this attribute."""
    if not _NAME.fullmatch(name):
        return "a name has up to 120 letters, digits and `_ . : / -`"
    is_ours = name.startswith("checkrein.") and name != attributes.TASK
    if is_ours or name in (attributes.SERVICE_NAME, attributes.SERVICE_VERSION):
        return f"Checkrein sets `{name}` itself"
    return None if value.strip() else "it has no value"


def _cleaned(name: str, value: str) -> str:
    address = web_address(value) if name == attributes.REPOSITORY else None
    line = " ".join((address or value).encode(errors="replace").decode().split())
    return _CREDENTIALS.sub("", line)[:LONGEST_VALUE]
