"""The files that `install --managed` makes, by their place on each machine."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from checkrein.collector.service.endpoint import Endpoint
from checkrein.shims import registry
from checkrein.shims.home import MANAGED, MANAGED_SETTINGS
from checkrein.shims.identity.choices import Choices
from checkrein.shims.install import installer
from checkrein.shims.install.managed import ManagedSettings
from checkrein.shims.shim import SettingsError, Shim
from checkrein.shims.taps.managed import SCRIPT, ManagedTap

TOKEN = MANAGED / "token"
_CA = MANAGED / "ca.pem"
_AUTHORIZATION, _BEARER = "Authorization", "Bearer "


@dataclass
class Bundle:
    harnesses: list[str] = field(default_factory=list)
    endpoint: Endpoint | None = None
    choices: Choices = field(default_factory=Choices)

    @classmethod
    def read(cls, root: Path = Path("/")) -> Bundle:
        """The bundle that was written into that folder. An empty one, if none was."""
        if not (path := under(root, MANAGED_SETTINGS)).exists():
            return cls()
        settings, endpoint = ManagedSettings.read(path), None
        if settings.endpoint:
            try:
                endpoint = Endpoint.model_validate(settings.endpoint)
            except ValueError:  # its message may quote a credential
                raise SettingsError(f"{path}: `endpoint` is not valid") from None
            endpoint.ca = under(root, _CA) if endpoint.ca == _CA else endpoint.ca
            endpoint.headers |= _bearing(under(root, TOKEN).read_text("utf-8-sig", "replace"))
        return cls(settings.harnesses, endpoint, settings.choices)

    def files(self) -> dict[Path, str]:
        settings, found = ManagedSettings(harnesses=self.harnesses, choices=self.choices), {}
        if endpoint := self.endpoint and self.endpoint.model_copy(deep=True):
            found[TOKEN] = ""
            if endpoint.headers.get(_AUTHORIZATION, "").startswith(_BEARER):
                found[TOKEN] = endpoint.headers.pop(_AUTHORIZATION).removeprefix(_BEARER) + "\n"
            if endpoint.ca:
                found[_CA], endpoint.ca = endpoint.ca.read_text("utf-8-sig", "replace"), _CA
            settings.endpoint = endpoint.model_dump(mode="json", exclude={"version", "since_ns"})
        found |= {
            MANAGED_SETTINGS: settings.model_dump_json(indent=2) + "\n",
            SCRIPT: self._tap.script(),
        }
        for shim in registry.shims():
            found |= self._files_of(shim) if shim.name in self.harnesses else {}
        return found

    def write(self, root: Path, *, earlier: Bundle, dry_run: bool = False) -> None:
        """Writes the files, readable by all, since every user's harness and relay reads them."""
        made = self.files()
        for place in made:
            path = under(root, place)
            if path.resolve() == place.resolve():
                raise SettingsError(f"{path} is this machine's own: name a folder to ship from")
            if place.parent != MANAGED and path.exists() and b"checkrein" not in path.read_bytes():
                raise SettingsError(f"{path} is not Checkrein's: name another folder, and merge")
        if dry_run:
            return
        for place in earlier.files().keys() - made.keys():
            under(root, place).unlink(missing_ok=True)
        for place, text in made.items():
            installer.write_file(path := under(root, place), text)
            path.chmod(0o644)
            for parent in path.parents[: len(place.parents) - 1]:
                parent.chmod(0o755)

    def has_this_releases_tap(self, shim: Shim) -> bool:
        """Whether no tap on this machine differs from this release's. Other files may be merged."""
        plugins = {
            path: text for path, text in self._files_of(shim).items() if path.suffix == ".js"
        }
        taps = plugins or {SCRIPT: self._tap.script()}
        return all(not path.exists() or path.read_bytes() == taps[path].encode() for path in taps)

    @property
    def _tap(self) -> ManagedTap:
        return ManagedTap.for_any_home(has_endpoint=self.endpoint is not None)

    def _files_of(self, shim: Shim) -> dict[Path, str]:
        return dict(shim.managed.files(self._tap)) if shim.managed else {}


def _bearing(token: str | None) -> dict[str, str]:
    """The header for a token, if there is one."""
    if not (token := (token or "").strip()):
        return {}
    if not (token.isascii() and token.isprintable()):
        raise SettingsError(f"a token is one line of ASCII, as {TOKEN} must be")
    return {_AUTHORIZATION: _BEARER + token}


def under(root: Path, place: Path) -> Path:
    return root / place.relative_to("/")


def unusable() -> str | None:
    """Why what an administrator shipped to this machine does not work, if it does not."""
    try:
        Bundle.read()
        landmark = ManagedTap.landmark_in(SCRIPT.read_text("utf-8", "replace"))
    except SettingsError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename} cannot be read: {error.strerror}"
    if not (landmark and landmark.exists()):
        return f"{SCRIPT} is damaged, or was made for a Checkrein that is installed elsewhere"
    return None
