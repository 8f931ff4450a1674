"""What keeps Claude Code from running the plugin's hooks."""

from __future__ import annotations

import getpass
import json
import os
import plistlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from checkrein.shims.claude_code.listing import is_ignored, listed_plugins
from checkrein.shims.claude_code.plugin import config_folder
from checkrein.shims.identity.variables import OTEL
from checkrein.shims.install.settings import Layer, deciding, up_to_repository, values_of
from checkrein.shims.shim import Obstacle, Start, version_number
from checkrein.shims.taps.command import OFF_VARIABLE

MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
_PROFILES = Path("/Library/Managed Preferences")
_PLUGIN = "checkrein@skills-dir"
_SOURCE = {"source": "skills-dir"}
_FLAGS = ("--bare", "--safe-mode", "--restricted")
_MODES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
# With any of these, the settings that an organisation serves do not apply.
_OTHER_PROVIDERS = (
    "ANTHROPIC_BASE_URL",
    *(f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "VERTEX", "FOUNDRY")),
)
# An earlier release installed this hook. Whether later versions know it shows in their listing.
_DROPPED_HOOK, _LATEST_KNOWN_TO_REJECT = "Interrupt", (2, 1, 240)
_REJECTED = Obstacle(
    "this version of Claude Code rejects the plugin that an earlier release installed",
    "checkrein install claude-code",
)


def settings_files(folder: Path) -> list[Path]:
    return [*managed_files(), *_project_files(folder), user_file(), _served_file()]


def obstacles(start: Start) -> list[Obstacle]:
    user = Layer.read(user_file(), json.loads)
    served = served_policy(user)
    policy = served or policy_on_this_machine()
    project = [Layer.read(path, json.loads) for path in _project_files(start.folder)]
    user, *project = (_as_applied(layer, start) for layer in (user, *project))
    found = [
        *_in_earlier_plugin(start),
        *_in_arguments(start),
        *in_environment([*policy, user]),
        *_in_policy(policy),
        *_in_settings([*policy, *_given(start), *project, user]),
    ]
    # Signed out, it would apply this machine's policy in place of the one that is served.
    return found if found or served else list(_in_its_listing(start))


def hidden_variables(folder: Path) -> dict[str, str]:
    """OpenTelemetry's resource variable, if its settings set it: they win over the environment."""
    user = Layer.read(user_file(), json.loads)
    project = [Layer.read(path, json.loads) for path in _project_files(folder)]
    layers = [*(served_policy(user) or policy_on_this_machine()), *project, user]
    value, _ = deciding(layers, "env", OTEL)
    return {OTEL: value} if isinstance(value, str) else {}


def user_file() -> Path:
    return config_folder() / "settings.json"


def _served_file() -> Path:
    return config_folder() / "remote-settings.json"


def _project_files(folder: Path) -> list[Path]:
    local = [place / ".claude/settings.local.json" for place in up_to_repository(folder)]
    return [*dict.fromkeys([local[-1], local[0]]), folder / ".claude/settings.json"]


def managed_files() -> list[Path]:
    parts = sorted(MANAGED.glob("managed-settings.d/[!.]*.json"), reverse=True)
    return [*parts, MANAGED / "managed-settings.json"]


def served_policy(user: Layer) -> list[Layer]:
    if any(os.environ.get(name) or user.get("env", name) for name in _OTHER_PROVIDERS):
        return []
    values = Layer.read(_served_file(), json.loads).values
    return [Layer("your organisation's settings on claude.ai", values, managed=True)] * bool(values)


def policy_on_this_machine() -> list[Layer]:
    """Sources of policy are not merged: the first that sets anything is the only one."""
    for folder in (_PROFILES / getpass.getuser(), _PROFILES) if _PROFILES.is_dir() else ():
        path = folder / "com.anthropic.claudecode.plist"
        if (profile := Layer.read(path, plistlib.loads, managed=True)).values:
            return [profile]
    return [Layer.read(path, json.loads, managed=True) for path in managed_files()]


def _as_applied(layer: Layer, start: Start) -> Layer:
    # Claude Code is asked only about a file that may decide whether the tap runs.
    keys = [("disableAllHooks",), ("enabledPlugins", _PLUGIN)]
    keys += [("env", name) for name in (*_MODES, OFF_VARIABLE)]
    matters = any(layer.get(*key) is not None for key in keys)
    if matters and start.executable and is_ignored(layer, start.executable):
        return Layer(layer.source, {})
    return layer


def _given(start: Start) -> Iterator[Layer]:
    for value in values_of(start.arguments, "--settings")[:1]:
        try:
            yield Layer("--settings", json.loads(value))
        except ValueError:
            yield Layer.read(start.folder / value, json.loads)


def _in_earlier_plugin(start: Start) -> Iterator[Obstacle]:
    hooks = Layer.read(config_folder() / "skills/checkrein/hooks/hooks.json", json.loads)
    is_older = start.version and version_number(start.version) <= _LATEST_KNOWN_TO_REJECT
    if is_older and hooks.get("hooks", _DROPPED_HOOK):
        yield _REJECTED


def _in_arguments(start: Start) -> Iterator[Obstacle]:
    for flag in _FLAGS:
        if flag in start.arguments:
            yield Obstacle(f"`{flag}` runs Claude Code without your plugins", "leave it out")
    for sources in values_of(start.arguments, "--setting-sources")[:1]:
        if "user" not in sources:
            yield Obstacle("`--setting-sources` leaves out your plugins", "add `user` to it")


def in_environment(layers: list[Layer], modes: Sequence[str] = _MODES) -> Iterator[Obstacle]:
    for name in modes:
        value, layer = deciding(layers, "env", name)
        if str(value or os.environ.get(name)).lower() in ("1", "true", "yes", "on"):
            fix = layer.removal(f"env.{name}") if value else f"unset {name}"
            yield Obstacle(f"{name} runs Claude Code without your plugins", fix)
    value, layer = deciding(layers, "env", OFF_VARIABLE)
    if value:
        detail = f"{OFF_VARIABLE} is set in {layer.source}, which turns the tap off"
        yield Obstacle(detail, layer.removal(f"env.{OFF_VARIABLE}"))


def _in_policy(policy: list[Layer]) -> Iterator[Obstacle]:
    # These settings count only if they are an administrator's.
    for key, effect in (
        ("allowManagedHooksOnly", "lets only an administrator's hooks run"),
        ("strictPluginOnlyCustomization", "blocks the plugins in your skills folder"),
    ):
        value, layer = deciding(policy, key)
        if value:
            yield Obstacle(f"`{key}` in {layer.source} {effect}", layer.removal(key))
    for key, blocks_if_listed, change in (
        ("strictKnownMarketplaces", False, "add {} to"),
        ("blockedMarketplaces", True, "remove {} from"),
    ):
        lists = [layer for layer in policy if isinstance(layer.get(key), list)]
        listing = [layer for layer in lists if _SOURCE in layer.get(key)]
        if lists and bool(listing) == blocks_if_listed:
            source = (listing or lists)[0].source
            yield Obstacle(
                f"`{key}` in {source} blocks the plugins in your skills folder",
                f"have an administrator {change.format(json.dumps(_SOURCE))} `{key}`",
            )


def all_hooks_off(layers: list[Layer]) -> Iterator[Obstacle]:
    value, layer = deciding(layers, "disableAllHooks")
    if value is True:
        detail = f"`disableAllHooks` in {layer.source} turns all hooks off"
        yield Obstacle(detail, layer.removal("disableAllHooks"))


def _in_settings(layers: list[Layer]) -> Iterator[Obstacle]:
    yield from all_hooks_off(layers)
    value, layer = deciding(layers, "enabledPlugins", _PLUGIN)
    if value is False:
        detail = f"the plugin is disabled by `enabledPlugins` in {layer.source}"
        yield Obstacle(detail, layer.removal(_PLUGIN))


def _in_its_listing(start: Start) -> Iterator[Obstacle]:
    if start.executable is None:
        return
    with (
        suppress(OSError, ValueError, TypeError, LookupError),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        shutil.copytree(config_folder() / "skills/checkrein", Path(scratch, "skills/checkrein"))
        plugin = listed_plugins(start.executable, scratch, start.folder).get(_PLUGIN)
        fix = "see `claude plugin list`, and `/status` for the settings in force"
        if plugin is None:
            yield Obstacle("Claude Code does not list the plugin", fix)
        elif f'"{_DROPPED_HOOK}"' in str(errors := plugin.get("errors")):
            yield _REJECTED
        elif errors:
            said = " ".join(str(errors[0]).replace(scratch, str(config_folder())).split())
            yield Obstacle(f"Claude Code cannot load the plugin: {said[:200]}", fix)
        elif plugin["enabled"] is False:
            yield Obstacle("Claude Code lists the plugin as disabled", fix)
