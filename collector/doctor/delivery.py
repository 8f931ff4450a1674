"""Sends a canary through an installed tap, and follows it to the collector and the endpoint."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import urlsplit

from checkrein.collector import shipper
from checkrein.collector.doctor.results import Check, failed, passed, untried
from checkrein.collector.service import endpoint, shipment
from checkrein.collector.service.local import LocalBackend
from checkrein.exporters.delivery import Dropped, Retry
from checkrein.exporters.otlp.destination import Request
from checkrein.shims.home import Home
from checkrein.shims.install import managed
from checkrein.shims.relay import canary
from checkrein.shims.shim import Edit, Shim
from checkrein.shims.taps.command import Tap
from checkrein.shims.taps.managed import ManagedTap

_NAME = "delivering"
_LIMIT_S = 30
_ANSWER_S = 5
# The loader starts the tap only once LangChain is there, so its settings are taken from its text.
_PYTHON_TAP = """
import ast, json, sys
from checkrein.shims.deepagents.tap.spool import Spool
body = ast.parse(open(sys.argv[1], "rb").read()).body
settings = next(ast.literal_eval(node.value) for node in body if isinstance(node, ast.Assign))
settings.pop("variables", None)  # only the installed copy can read a checkout
spool = Spool(settings)
spool.is_on() and spool.write(json.load(sys.stdin))
"""


def through_tap(shim: Shim, backend: LocalBackend) -> Check:
    """Sends a canary through the tap. That runs the shim's files, so they must be as installed."""
    name, journal = secrets.token_hex(8), backend.journal
    # The end of a session, after which a tap keeps nothing of it.
    event = json.dumps({canary.KEY: name, "session_id": name, "event": "SessionEnd"})
    if (launch := _launch(shim, backend.home, event)) is None:
        return untried(_NAME, "its plugin cannot be run without `node` on PATH")
    position, again = journal.head(), f"checkrein install {shim.name}"
    try:
        subprocess.run(
            launch[0],
            input=launch[1].encode(),
            cwd="/",  # the working folder may be left out of recording
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_LIMIT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return failed(_NAME, "the tap could not be run, or did not return", again)
    backend.relay.drain(patient=False)
    backend.collect()
    while entries := journal.read(position):
        position = entries[-1].offset
        if not any(name.encode() in entry.body for entry in entries):
            continue
        if not backend.flush(_LIMIT_S):  # only now, since it may trim the journal
            detail = "a canary reached the journal, but the running collector does not read it"
            return failed(_NAME, detail, "restart `checkrein serve`, and see what it logs")
        return passed(_NAME, "a canary went through the tap, the relay and the collector")
    return failed(_NAME, "the tap ran, but its canary did not reach the collector", again)


def _launch(shim: Shim, home: Home, event: str) -> tuple[list[str], str] | None:
    """A command that makes the tap spool the event, and that command's input."""
    if shim.managed and managed.is_managed(shim, home):
        tap = ManagedTap.for_any_home(has_endpoint=True)
        plugin = next((path for path in shim.managed.files(tap) if path.suffix == ".js"), None)
        if plugin is None:
            return ["/bin/sh", "-c", tap.hook_command(shim.name)], event
        if plugin.is_file():
            node, source = shutil.which("node"), plugin.read_text("utf-8-sig")
            return ([node, "--input-type=module"], f"{source}\nspool({event});") if node else None
    for edit in shim.edits(Tap(home)):
        if edit.path.name == "hooks.json":  # never the user's own hooks in the same file
            if (text := _our_text(edit)) is None:  # Codex's are in its config.toml
                return ["/bin/sh", "-c", Tap(home).hook_command(shim.name)], event
            hooks = json.loads(text)["hooks"]
            return ["/bin/sh", "-c", next(iter(hooks.values()))[0]["hooks"][0]["command"]], event
        if edit.path.suffix in (".js", ".mjs") and (node := shutil.which("node")):
            return [node, "--input-type=module"], f"{_our_text(edit)}\nspool({event});"
        if edit.path.suffix == ".py":
            return [sys.executable, "-P", "-c", _PYTHON_TAP, os.fspath(edit.path)], event
    return None


def _our_text(edit: Edit) -> str | None:
    """What the harness runs, which an earlier release may have written."""
    text = edit.path.read_text("utf-8-sig") if edit.path.is_file() else None
    return text if text and edit.revert(text) is None else edit.apply(None)


def to_endpoint(backend: LocalBackend, *, tapped: bool) -> Check | None:
    """Checks that a record reaches the endpoint.

    `tapped`: a tap has just spooled a canary, and so has started a relay if none ran.
    """
    fix = "checkrein install --endpoint URL, with --token or --ca if it needs them"
    try:
        if (remote := endpoint.Endpoint.load(backend.home)) is None:
            return None
        body = canary.record(secrets.token_hex(8), time.time_ns()).SerializeToString()
        with closing(remote.destination()) as destination:
            outcome = destination.send(Request("logs", body, 1), _ANSWER_S)
    except (ValueError, OSError):  # their messages may quote a credential
        return failed("endpoint", f"{backend.home.endpoint}, or its CA, cannot be used", fix)
    where, outbox = urlsplit(remote.url).netloc, backend.relay.outbox
    if isinstance(outcome, Retry | Dropped):
        outbox.note(endpoint.READER, outcome.reason)
        if shipment.is_token_refused(outbox):
            detail = f"{where} refuses this machine's token, or it has none: {outcome.reason}"
            return failed("endpoint", detail, endpoint.how_to_change_the_token(backend.home))
        detail = f"{where} did not take a canary: {outcome.reason}"
        return failed("endpoint", detail, f"start that collector, or: {fix}")
    if not tapped:
        shipper.flush(backend.home, _ANSWER_S, backend.config)
        return passed("endpoint", f"{where} takes records")
    deadline = time.monotonic() + _LIMIT_S
    outbox.hasten_aside()
    head, began_ns = outbox.head(), time.time_ns()
    while (outbox.cursor(endpoint.READER) or 0) < head or outbox.due_aside(began_ns):
        if time.monotonic() > deadline:
            detail = f"{where} answers, but the relay has not delivered all that waits for it"
            return failed("endpoint", detail, f"see {backend.home.root / 'relay.log'}")
        time.sleep(0.1)
    return passed("endpoint", f"the relay delivered the canary to {where}")


def arrears(backend: LocalBackend, *, flowing: bool) -> Iterator[Check]:
    """Failed checks for the records that wait, or were lost.

    `flowing`: the endpoint has just taken all that there was, so what waits now is only new.
    """
    outbox = backend.relay.outbox
    for detail in shipment.set_aside(outbox) if flowing else shipment.backlog(outbox):
        yield failed("waiting", detail, "have the endpoint, or its gateway, accept them")
    for detail in shipment.losses(outbox):
        fix = "mend the cause, then `checkrein install --endpoint URL` starts the count again"
        yield failed("lost", detail, fix)
