"""The hooks in Claude Code's managed settings."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from checkrein.shims.claude_code import obstacles, plugin
from checkrein.shims.install.managed import SHIP_AGAIN
from checkrein.shims.install.settings import Layer, deciding
from checkrein.shims.shim import Managed, Obstacle, Start
from checkrein.shims.taps.managed import SCRIPT, ManagedTap

_FILE = "managed-settings.d/checkrein.json"  # beside the administrator's own, whose hooks stay


def _files(tap: ManagedTap) -> dict[Path, str]:
    return {obstacles.MANAGED / _FILE: plugin.hooks_file(tap)}


def _obstacles(_: Start) -> Iterator[Obstacle]:
    # No flag turns an administrator's hooks off, nor does a user's `disableAllHooks`.
    user = Layer.read(obstacles.user_file(), json.loads)
    policy = obstacles.served_policy(user) or obstacles.policy_on_this_machine()
    files = [Layer.read(path, json.loads, managed=True) for path in obstacles.managed_files()]
    if deciding(policy, "managedSourcesBehavior")[0] == "merge":
        policy += files
    if not any(map(_has_the_hooks, policy)):
        if any(map(_has_the_hooks, files)):
            yield Obstacle(
                f"the policy in {policy[0].source} takes the place of the managed files",
                f"have an administrator add the `hooks` of {obstacles.MANAGED / _FILE} to it",
            )
        else:
            yield Obstacle("Claude Code's managed settings lack the hooks", SHIP_AGAIN)
    yield from obstacles.all_hooks_off(policy)
    yield from obstacles.in_environment([*policy, user], modes=())


def _has_the_hooks(layer: Layer) -> bool:
    return os.fspath(SCRIPT) in str(layer.get("hooks"))


MANAGED = Managed(_files, _obstacles)
