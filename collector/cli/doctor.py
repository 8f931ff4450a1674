"""`doctor`, which checks the install."""

from __future__ import annotations

import typer

from checkrein.collector.cli.common import ConfigOption, JsonOption, configuration, display
from checkrein.collector.cli.install import Harnesses, chosen
from checkrein.shims.home import Home

PROBLEM = 1


def doctor(
    harnesses: Harnesses = None, json: JsonOption = False, config: ConfigOption = None
) -> None:
    """Check that each harness's shim is installed and delivering. Exits 1 on a problem."""
    from checkrein.collector.doctor import page
    from checkrein.collector.doctor.examination import examine
    from checkrein.shims.install.asking import executable_of
    from checkrein.shims.install.installer import is_installed
    from checkrein.shims.install.managed import is_managed

    home = Home.find()
    shims = chosen(harnesses, lambda shim: is_installed(shim, home) or bool(executable_of(shim)))
    # An administrator covers harnesses that a user may not have, or has only inside an editor.
    shims = shims or chosen(harnesses, lambda shim: is_managed(shim, home))
    diagnosis = examine(shims, home, configuration(config))
    if json:
        print(diagnosis.model_dump_json(indent=2, ensure_ascii=True))
    else:
        display(*page.lines(diagnosis), soft_wrap=True)
    if diagnosis.problems:
        raise typer.Exit(PROBLEM)
