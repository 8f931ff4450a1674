"""Where Checkrein keeps its state. Even `--help` loads it, so it imports little."""

from __future__ import annotations

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

MANAGED = Path("/etc/checkrein")  # what an administrator ships for all of a machine's homes
MANAGED_SETTINGS = MANAGED / "managed.json"
# Set for a throwaway home, such as a probe's, which is no part of the machine's fleet.
UNMANAGED_VARIABLE = "CHECKREIN_UNMANAGED"


@dataclass(frozen=True)
class HomePath:
    """An attribute of a `Home` that gives the path of this name under its root."""

    name: str | Path

    def __get__(self, home: Home, _: type[Home]) -> Path:
        return home.root / self.name


@dataclass(frozen=True)
class Home:
    root: Path

    spool = HomePath("spool")
    tap = HomePath("tap.sh")
    installs = HomePath("installs")
    relay = HomePath("relay.db")
    journal = HomePath("journal.db")
    store = HomePath("store.db")
    endpoint = HomePath("endpoint.json")
    # A folder that exists while the home follows an administrator's settings.
    enrolment = HomePath("managed")
    # The user's, kept aside while an administrator's is in force. Empty if they had none.
    own_endpoint = HomePath("managed/endpoint.json")
    # The taps' file of what is left out of recording, a line each.
    excluded = HomePath("excluded")
    # A folder with a file for each harness process that hides a variable from the tap.
    variables = HomePath("variables")

    @classmethod
    def find(cls) -> Home:
        chosen = os.environ.get("CHECKREIN_HOME") or platformdirs.user_data_dir("checkrein")
        return cls(Path(chosen).expanduser().absolute())

    def create(self) -> Home:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self

    @property
    def is_managed(self) -> bool:
        """Whether an administrator has shipped settings to this machine, or had done."""
        return any(os.access(path, os.F_OK) for path in (MANAGED_SETTINGS, self.enrolment))

    @property
    def machine_id(self) -> str:
        """A random id, which tells nothing of the person or the hardware. Made when first asked."""
        return self.secret("machine.id", os.urandom(16).hex().encode()).decode().strip()

    def redaction_key(self) -> bytes:
        return self.secret("redaction.key", os.urandom(32))

    def secret(self, name: str, fresh: bytes) -> bytes:
        """The file of that name. Of several first callers, one makes it, from its `fresh`."""
        path = self.root / name
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=self.create().root) as draft:
                draft.write(fresh)
                draft.flush()
                os.fsync(draft.fileno())  # or a power cut could leave it empty for good
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_bytes()
