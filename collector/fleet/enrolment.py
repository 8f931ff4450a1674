"""Brings a user's home into line with what its administrator has shipped, or taken away."""

from __future__ import annotations

import os
from contextlib import suppress

from checkrein.collector.base.locks import FileLock
from checkrein.collector.fleet.bundle import Bundle
from checkrein.collector.service.endpoint import Endpoint
from checkrein.shims import registry
from checkrein.shims.home import UNMANAGED_VARIABLE, Home
from checkrein.shims.install import installer, managed


def enrol(home: Home) -> None:
    """Applies the administrator's settings to the home. A second call changes nothing."""
    if os.environ.get(UNMANAGED_VARIABLE) or not home.is_managed:
        return
    shipped = Bundle.read()
    with FileLock(home.create().root / "managed.lock").held():
        home.enrolment.mkdir(mode=0o700, exist_ok=True)
        shipped.choices.in_this_home().save(home, managed=True)
        _set_endpoint(home, shipped.endpoint)
        for shim in registry.shims():
            if (is_wanted := shim.name in shipped.harnesses) != managed.is_managed(shim, home):
                change = installer.install if is_wanted else installer.uninstall
                change(managed.in_the_home(shim), home)
        if not shipped.harnesses:
            with suppress(OSError):
                home.enrolment.rmdir()


def _set_endpoint(home: Home, wanted: Endpoint | None) -> None:
    own, current = home.own_endpoint, None
    with suppress(ValueError):  # a damaged one is replaced
        current = Endpoint.load(home)
    if wanted:
        if not own.exists():
            installer.write_file(own, current.model_dump_json() if current else "")
        if (wanted := wanted.in_mode(current, wanted.content, verdicts=wanted.verdicts)) != current:
            wanted.save(home)
    elif own.exists():
        home.endpoint.unlink(missing_ok=True)  # so that nothing recorded till now goes elsewhere
        if text := own.read_bytes():
            Endpoint.model_validate_json(text).model_copy(update={"since_ns": 0}).save(home)
        own.unlink()
