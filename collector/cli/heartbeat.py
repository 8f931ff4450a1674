"""`heartbeat`, and what every other command does for a fleet."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli.common import JsonOption, warn
from checkrein.shims.home import UNMANAGED_VARIABLE, Home

UNDELIVERED = 1
_APART_SECONDS = 60
_APART_FROM_THE_HOME = {"demo", "probe", "schema", "obligations", "check"}
_CHANGING_NOTHING = {"-h", "--help", "--version", "--dry-run", "--managed"}
_MENDING = {"install", "uninstall", "doctor"}


def heartbeat(json: JsonOption = False) -> None:
    """Tell the endpoint how this machine is. Schedule it, since a dead shim starts no relay."""
    from checkrein.collector.fleet import heartbeat

    home = Home.find()
    try:
        sent = heartbeat.look_and_send(home)
    except heartbeat.UndeliveredError as error:
        warn(str(error))
        raise typer.Exit(UNDELIVERED) from None
    except ValueError:  # its message may quote a credential
        raise UserError(f"{home.endpoint}, or its CA, cannot be used") from None
    if json:
        print(sent.model_dump_json(indent=2) if sent else "null")
    elif sent is None:
        print("This machine has no endpoint, so nothing was sent.")
    else:
        print(f"Sent: this machine is {'broken' if sent.faults else 'in order'}.")
        for fault in sent.faults:
            print(f"  {fault.harness or fault.cause}: {fault.detail}. Fix: {fault.fix}")


@contextmanager
def as_one_of_a_fleet(arguments: Sequence[str]) -> Iterator[None]:
    """Follows the administrator's settings before a command, and sends a heartbeat after it."""
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    with ExitStack() as stack:
        if _concerns_the_fleet(own):
            _enrol(home := Home.find())
            if own[0] == "serve" and os.access(home.endpoint, os.F_OK):  # it is then the relay
                from checkrein.collector.fleet.heartbeat import at_intervals

                stack.enter_context(at_intervals(home))
            elif own[0] != "heartbeat":
                stack.callback(_send_later, home, mended=own[0] in _MENDING)
        yield


def say_farewell(home: Home) -> None:
    """Sends the endpoint a last heartbeat, or a machine that was broken would stay so."""
    if _concerns_the_fleet(["uninstall"]):
        from checkrein.collector.fleet.heartbeat import try_to_send

        try_to_send(home)


def _concerns_the_fleet(words: Sequence[str]) -> bool:
    if not words or words[0] in _APART_FROM_THE_HOME or _CHANGING_NOTHING.intersection(words):
        return False
    return not os.environ.get(UNMANAGED_VARIABLE)


def _enrol(home: Home) -> None:
    if home.is_managed:
        from checkrein.collector.fleet.enrolment import enrol

        try:
            enrol(home)
        except Exception as error:  # noqa: BLE001 - the command may be an agent's
            warn(f"cannot follow the administrator's settings: {error}")


def _send_later(home: Home, *, mended: bool) -> None:
    """Sends a heartbeat from a process of its own, so that no command waits for the network."""
    mark = home.root / "heartbeat"
    with suppress(OSError):
        if os.environ.get("CHECKREIN_DISABLED") or not home.endpoint.exists():
            return
        if mended or not mark.exists() or abs(time.time() - mark.stat().st_mtime) > _APART_SECONDS:
            mark.touch(mode=0o600)
            module = ["-P", "-m", "checkrein.collector.fleet.heartbeat"]
            null = subprocess.DEVNULL
            subprocess.Popen(
                [sys.executable, *module, home.root, *["--ask-versions"] * mended],
                stdin=null,
                stdout=null,
                stderr=null,
                cwd="/",
                start_new_session=True,
            )
