"""`install` and `uninstall`."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli import identity_options
from checkrein.collector.cli.command import with_option_groups
from checkrein.collector.cli.common import USAGE, JsonOption, warn
from checkrein.collector.cli.endpoint_options import EndpointOptions
from checkrein.collector.cli.heartbeat import say_farewell
from checkrein.collector.cli.identity_options import IdentityOptions
from checkrein.shims.home import MANAGED, Home

if TYPE_CHECKING:
    from checkrein.collector.service.endpoint import Endpoint
    from checkrein.shims.install.installer import Change
    from checkrein.shims.shim import Shim

    Done = list[tuple[Shim, list[Change]]]

_DELIVERY_SECONDS = 3

Harnesses = Annotated[
    list[str] | None, typer.Argument(metavar="[HARNESS...]", help="By default, every one found.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")
]


@with_option_groups
def install(
    harnesses: Harnesses = None,
    *,
    endpoint_options: EndpointOptions,
    identity: IdentityOptions,
    managed: Annotated[
        bool,
        typer.Option(
            "--managed", help="Install nothing: make the files that an administrator ships."
        ),
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            file_okay=False,
            help="Where --managed writes them. By default it prints them.",
        ),
    ] = None,
    dry_run: DryRun = False,
    json: JsonOption = False,
) -> None:
    """Install the shim in each harness. Installing again changes nothing."""
    from checkrein.shims import registry
    from checkrein.shims.identity.choices import Choices
    from checkrein.shims.install import installer

    home = Home.find()
    if managed:
        from checkrein.collector.cli.install_managed import make

        make(harnesses or [], endpoint_options, identity, output, dry_run=dry_run, json=json)
        return
    if output:
        raise UserError("--output goes with --managed")
    remote = endpoint_options.applied_to(_earlier_endpoint(home))
    if remote and home.own_endpoint.exists():
        warn("an administrator has set this machine's endpoint, and it stays as it is")
        remote = None
    choices = identity.applied_to(Choices.read(home))
    shims = chosen(harnesses, lambda shim: _is_wanted(shim, home))
    if not (shims or home.enrolment.exists()):
        raise UserError(f"no harness was found on PATH. Name one of: {', '.join(registry.NAMES)}")
    if not dry_run:  # first, so that no tap records what is to be left out
        choices.save(home)
    done, errors = _each(shims, lambda shim: installer.install(shim, home, dry_run=dry_run))
    remote = remote if done or not shims else None
    if remote and not dry_run:
        remote.save(home)
    if not dry_run:
        _note_secrets(home)
    _warn_of_versions([shim for shim, _ in done])
    if json:
        print(_as_json(done, errors, remote, dry_run))
    else:
        _tell_installed(done, remote, dry_run)
        identity_options.tell(choices)
    if errors:
        raise typer.Exit(USAGE)
    if shims and not (dry_run or json):
        print(f"Next: checkrein run -- {shims[0].executables[0]} ...    or: checkrein serve")
        print("      checkrein doctor checks that records arrive")


def uninstall(harnesses: Harnesses = None, dry_run: DryRun = False) -> None:
    """Take the shim out of each harness, and restore its files. Stored runs stay."""
    from checkrein.shims import registry
    from checkrein.shims.install import installer

    home = Home.find()
    shims = chosen(harnesses, lambda shim: installer.is_installed(shim, home))
    done, errors = _each(shims, lambda shim: installer.uninstall(shim, home, dry_run=dry_run))
    for shim, changes in done:
        _tell(shim, changes, "not installed", "uninstall" if dry_run else "uninstalled", dry_run)
    if not shims:
        print("No shim is installed.")
    if home.enrolment.exists():
        print(f"What an administrator has installed, in {MANAGED}, stays.")
    elif not dry_run and not any(installer.is_installed(shim, home) for shim in registry.shims()):
        home.tap.unlink(missing_ok=True)
        _tell_undelivered(home)
        say_farewell(home)
        home.endpoint.unlink(missing_ok=True)
    if errors:
        raise typer.Exit(USAGE)


def chosen(names: Sequence[str] | None, is_found: Callable[[Shim], bool]) -> list[Shim]:
    """The shims that are named, or else all that are found."""
    from checkrein.collector.config.yaml_file import nearest
    from checkrein.shims import registry

    for name in names or ():
        if name not in registry.NAMES:
            raise UserError(f"unknown harness `{name}`; {nearest(name, registry.NAMES)}")
    if names:
        return [registry.shim(name) for name in dict.fromkeys(names)]
    return list(filter(is_found, registry.shims()))


def _is_wanted(shim: Shim, home: Home) -> bool:
    from checkrein.shims.install import installer, managed

    is_found = any(map(shutil.which, shim.executables)) and not managed.is_managed(shim, home)
    return is_found or installer.is_installed(shim, home)


def _each(shims: list[Shim], act: Callable[[Shim], list[Change]]) -> tuple[Done, dict[str, str]]:
    """Acts on each shim. One harness's unreadable settings do not hold up the others."""
    from checkrein.shims.shim import SettingsError

    done, errors = [], {}
    for shim in shims:
        try:
            done.append((shim, act(shim)))
        except (SettingsError, OSError) as error:
            warn(f"{shim.name}: {error}")
            errors[shim.name] = str(error)
    return done, errors


def _warn_of_versions(shims: list[Shim]) -> None:
    from checkrein.collector.doctor.setup import support_of_version
    from checkrein.shims.install.asking import version_of

    for shim in shims:
        for check in support_of_version(shim, version_of(shim) if shim.versions else None):
            if not check.ok:
                warn(check.detail + (f". Fix: {check.fix}" if check.fix else ""))


def _tell_undelivered(home: Home) -> None:
    from checkrein.collector import shipper

    # Nothing may stop an uninstall.
    with suppress(OSError, ValueError, UserError, sqlite3.DatabaseError):
        if shipper.flush(home, _DELIVERY_SECONDS):
            warn("the endpoint has not taken every record, and will now be sent no more")


def _tell_installed(done: Done, remote: Endpoint | None, dry_run: bool) -> None:
    for shim, changes in done:
        _tell(shim, changes, "already installed", "install" if dry_run else "installed", dry_run)
        if changes and shim.install_note and not dry_run:
            print(f"  {shim.install_note}")
    if remote:
        print(f"{remote.url} gets {remote.gets}.")


def _as_json(done: Done, errors: dict[str, str], remote: Endpoint | None, dry_run: bool) -> str:
    harnesses: list[dict[str, object]] = [
        {
            "name": shim.name,
            "changes": [{"path": str(change.path), "action": change.verb} for change in changes],
            "note": shim.install_note or None,
            "error": None,
        }
        for shim, changes in done
    ]
    harnesses += [{"name": n, "changes": [], "note": None, "error": e} for n, e in errors.items()]
    endpoint = remote and remote.model_dump(include={"url", "content", "verdicts"})
    result = {"version": 1, "dry_run": dry_run, "harnesses": harnesses, "endpoint": endpoint}
    return dumps(result, indent=2)


def _tell(shim: Shim, changes: list[Change], unchanged: str, verb: str, dry_run: bool) -> None:
    print(f"{shim.title}: {('would ' * dry_run + verb) if changes else unchanged}")
    for change in changes:
        print(f"  {change.verb}{'' if dry_run else 'd'} {change.path}")


def _earlier_endpoint(home: Home) -> Endpoint | None:
    from checkrein.collector.service.endpoint import Endpoint

    with suppress(ValueError):  # a damaged one is replaced
        return Endpoint.load(home)
    return None


def _note_secrets(home: Home) -> None:
    """Stores the secrets' fingerprints, for relays that start from a shell without them."""
    from checkrein.collector.service.config_loader import load_config
    from checkrein.collector.service.endpoint import Endpoint
    from checkrein.collector.service.known_secrets import known_secrets

    if (remote := Endpoint.load(home)) and remote.content:
        known_secrets(home, load_config(home)).allow_content()
