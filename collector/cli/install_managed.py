"""`install --managed`, which makes the files that an administrator ships."""

from __future__ import annotations

import os
from json import dumps
from pathlib import Path

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli import identity_options
from checkrein.collector.cli.common import warn
from checkrein.collector.cli.endpoint_options import EndpointOptions
from checkrein.collector.cli.identity_options import IdentityOptions
from checkrein.collector.fleet.bundle import Bundle, under
from checkrein.shims import registry
from checkrein.shims.shim import SettingsError
from checkrein.shims.taps.managed import ManagedTap


def make(
    named: list[str],
    endpoint: EndpointOptions,
    identity: IdentityOptions,
    folder: Path | None,
    *,
    dry_run: bool,
    json: bool,
) -> None:
    """Writes the files, or prints them. What was not given stays as it is in the folder."""
    if folder is None and (paths := [one for one in named if "/" in one][:1]):
        folder = Path(paths[0])  # as in `install --managed ./out`
        named.remove(paths[0])
    try:
        earlier = Bundle.read(folder) if folder else Bundle()
        bundle = Bundle(
            _harnesses(named or earlier.harnesses),
            endpoint.applied_to(earlier.endpoint) or earlier.endpoint,
            identity.applied_to(earlier.choices, for_any_home=True),
        )
        files = bundle.files()
        if folder:
            bundle.write(folder, earlier=earlier, dry_run=dry_run)
    except (SettingsError, OSError) as error:
        raise UserError(str(error)) from None
    landmark = ManagedTap.for_any_home(has_endpoint=False).landmark
    if landmark.is_relative_to(Path.home()):
        warn(f"the files run {landmark}, which is in your home. Install it where all users have it")
    for one in bundle.choices.excluded:
        if Path(one).is_relative_to(Path.home()):
            warn(f"{one} is in your own home. For everyone's, quote it, as in '~/src/payroll'")
    if json:
        listed = [{"path": str(place), "text": text} for place, text in files.items()]
        result = {"version": 1, "dry_run": dry_run, "folder": folder, "files": listed}
        print(dumps(result, indent=2, default=os.fspath))
    elif folder is None:
        print("\n".join(f"==> {place} <==\n{text}" for place, text in files.items()), end="")
    else:
        for place in files:
            print(f"{'would write' if dry_run else 'wrote'} {under(folder, place)}")
        if bundle.endpoint:
            print(f"{bundle.endpoint.url} gets {bundle.endpoint.gets}.")
        identity_options.tell(bundle.choices)
        print(f"Next: put these files at the same paths on each machine that has {landmark}")


def _harnesses(named: list[str]) -> list[str]:
    possible = [shim.name for shim in registry.shims() if shim.managed]
    for name in named:
        if name not in possible:
            hint = ". Name a folder with --output" * (name not in registry.NAMES)
            raise UserError(f"--managed is for {', '.join(possible)}, and not `{name}`{hint}")
    return [name for name in possible if name in named or not named]
