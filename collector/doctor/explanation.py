"""Why `checkrein run` saw no run, by the checks that `doctor` makes."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from checkrein.collector.doctor import setup
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.install.asking import executable_of
from checkrein.shims.install.managed import installs_of
from checkrein.shims.relay import backfill
from checkrein.shims.relay.coverage import Coverage
from checkrein.shims.shim import Shim, Start


def why_no_run(shim: Shim | None, command: Sequence[str], home: Home, began_ns: int) -> str:
    """Says why no run was recorded. `shim`: that of the command's own program, if it has one."""
    if not (switch := setup.switch()).ok:
        return f"{switch.detail}."
    if shim is None:
        return _of_another_program(home, began_ns)
    if not installs_of(shim, home):
        return f"First: checkrein install {shim.name}"
    # Another program of that name may be a script that starts the agent whatever it is asked.
    on_path = shutil.which(command[0]) == executable_of(shim)
    start = setup.start_of(shim, command[1:]) if on_path else Start(arguments=command[1:])
    hint = f"`checkrein doctor` checks it. {shim.unseen_note}".rstrip()
    return (
        _cause(shim, home, start)
        or f"{shim.title} took no prompt, or did not load the shim. {hint}"
    )


def _of_another_program(home: Home, began_ns: int) -> str:
    # It may have started a harness, which then has a session to show for it.
    installed = [shim for shim in registry.shims() if installs_of(shim, home)]
    if not installed:
        return "The command needs a shim (`checkrein install`), or must export GenAI spans."
    for shim in installed:
        has_run = backfill.find(shim, began_ns, Coverage())
        if has_run and (cause := _cause(shim, home, setup.start_of(shim))):
            return f"{shim.title} ran meanwhile. {cause}"
    return (
        f"The command exported no GenAI spans, and no installed shim saw a prompt "
        f"({', '.join(shim.name for shim in installed)}). `checkrein doctor` checks them."
    )


def _cause(shim: Shim, home: Home, start: Start) -> str | None:
    problems = [check for check in setup.harness_of(shim, home, start) if check.ok is False]
    return " ".join(f"Cause: {check.detail}. Fix: {check.fix}." for check in problems) or None
