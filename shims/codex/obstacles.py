"""What keeps Codex from running the hooks."""

from __future__ import annotations

import json
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import tomlkit

from checkrein.shims.codex.hooks_file import is_tap
from checkrein.shims.codex.install import codex_home
from checkrein.shims.install.asking import ask, signed_out
from checkrein.shims.install.settings import Layer, deciding, up_to_repository, values_of
from checkrein.shims.shim import Obstacle, Start
from checkrein.shims.translation.translator import Json

MANAGED = Path("/etc/codex")
MANAGED_FILES = ("requirements.toml", "managed_config.toml", "config.toml")
_FEATURES = ("hooks", "codex_hooks")  # the second is its older name
# All that bears on hooks. Providers, servers and credentials stay behind.
_COPIED = ("hooks", "features", "projects", "project_root_markers")
_OFFLINE = ("-c", "features.plugins=false", "-c", "analytics.enabled=false")
_QUESTION = (
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "doctor", "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "hooks/list", "params": {}},
)


def settings_files(folder: Path) -> list[Path]:
    managed = [MANAGED / name for name in MANAGED_FILES]
    return [*managed, *(place / ".codex/config.toml" for place in up_to_repository(folder))]


def layers_of(start: Start) -> list[Layer]:
    required, managed, system = (_read(MANAGED / name, managed=True) for name in MANAGED_FILES)
    user = _read(codex_home() / "config.toml")
    layers = [required, managed, *_given(start), *_project(start.folder, user)]
    return [*layers, *_profile(start), user, system]


def obstacles(start: Start) -> list[Obstacle]:
    required, *_, user, _ = layers = layers_of(start)
    found = list(in_features(layers))
    if required.get(key := "allow_managed_hooks_only") is True:
        detail = f"`{key}` in {required.source} lets only an administrator's hooks run"
        found.append(Obstacle(detail, required.removal(key)))
    if "--ignore-user-config" in start.arguments:
        detail = "`--ignore-user-config` leaves out the file that trusts the hooks"
        found.append(Obstacle(detail, "leave it out"))
    return found or list(_in_its_listing(start, user))


def _read(path: Path, *, managed: bool = False) -> Layer:
    return Layer.read(path, lambda data: tomllib.loads(data.decode("utf-8-sig")), managed=managed)


def _given(start: Start) -> Iterator[Layer]:
    for flag, value in (("--disable", False), ("--enable", True)):
        features = dict.fromkeys(values_of(start.arguments, flag), value)
        yield Layer("the command line", {"features": features})
    for setting in values_of(start.arguments, "-c", "--config"):
        with suppress(ValueError):
            yield Layer("the command line", tomllib.loads(setting))


def _profile(start: Start) -> list[Layer]:
    names = values_of(start.arguments, "-p", "--profile")[:1]
    return [_read(codex_home() / f"{name}.config.toml") for name in names]


def _project(folder: Path, user: Layer) -> Iterator[Layer]:
    # Codex reads a project's settings only if the user trusts it.
    places = up_to_repository(folder)
    for place in places:
        levels = (user.get("projects", str(one), "trust_level") for one in (place, places[-1]))
        if next(filter(None, levels), None) == "trusted":
            yield _read(place / ".codex/config.toml")


def in_features(layers: list[Layer]) -> Iterator[Obstacle]:
    for name in _FEATURES:
        value, layer = deciding(layers, "features", name)
        if value is False:
            detail = f"`features.{name} = false` in {layer.source} turns all hooks off"
            yield Obstacle(detail, layer.removal(f"{name} = false"))
        if value is not None:
            return


def _in_its_listing(start: Start, user: Layer) -> Iterator[Obstacle]:
    if (hooks := _listed_hooks(start, user)) is None:
        return
    taps = [hook for hook in hooks if is_tap(hook)]
    if not taps:
        fix = "see `/hooks` in Codex, and `/debug-config` for the settings in force"
        yield Obstacle("Codex lists none of the hooks", fix)
    elif off := [hook for hook in taps if hook.get("enabled") is False]:
        detail = f"{len(off)} of the {len(taps)} hooks are disabled in {user.source}"
        yield Obstacle(detail, "enable them with `/hooks` in Codex")
    elif any(hook.get("trustStatus") in ("untrusted", "modified") for hook in taps):
        yield Obstacle("Codex lists the hooks as not trusted", "trust them with `/hooks` in Codex")


def _listed_hooks(start: Start, user: Layer) -> list[Json] | None:
    """The hooks that Codex lists, if it answers. It fills its home, so it gets a throwaway one."""
    if start.executable is None:
        return None
    with (
        suppress(OSError, ValueError, TypeError, LookupError, AttributeError),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        _copy_hooks(user, Path(scratch).resolve())
        said = ask(
            [start.executable, "app-server", *_OFFLINE],
            signed_out() | {"CODEX_HOME": scratch},
            start.folder,
            question="".join(json.dumps(message) + "\n" for message in _QUESTION),
            is_answered=lambda text: bool(_answer(text)),
        )
        (listing,) = _answer(said)["result"]["data"]
        # In the user's home folder, the real files are listed too, as a project's.
        own = [hook for hook in listing["hooks"] if hook["source"] != "project"]
        return None if listing.get("errors") else own
    return None


def _copy_hooks(user: Layer, home: Path) -> None:
    # A hook is trusted under its file's path, so the trust moves with it.
    settings = {key: user.get(key) for key in _COPIED if user.get(key)}
    state = {
        key.replace(str(codex_home()), str(home), 1): entry
        for key, entry in (user.get("hooks", "state") or {}).items()
    }
    settings["hooks"] = settings.get("hooks", {}) | {"state": state}
    (home / "config.toml").write_text(tomlkit.dumps(settings), "utf-8")
    with suppress(FileNotFoundError):
        (home / "hooks.json").write_bytes((codex_home() / "hooks.json").read_bytes())


def _answer(text: str) -> Json:
    messages = map(json.loads, text.split("\n")[:-1])
    return next((message for message in messages if message.get("id") == 2), {})
