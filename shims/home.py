"""Where Checkrein keeps its state."""

from __future__ import annotations

import contextlib
import os
import secrets
import tempfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

MANAGED = Path("/etc/checkrein")  # what an administrator ships for all of a machine's homes
MANAGED_SETTINGS = MANAGED / "managed.json"
# Set for a throwaway home, such as a probe's, which is no part of the machine's fleet.
UNMANAGED_VARIABLE = "CHECKREIN_UNMANAGED"


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def find(cls) -> Home:
        chosen = os.environ.get("CHECKREIN_HOME") or platformdirs.user_data_dir("checkrein")
        return cls(Path(chosen).expanduser().absolute())

    def create(self) -> Home:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self

    @property
    def spool(self) -> Path:
        return self.root / "spool"

    @property
    def tap(self) -> Path:
        return self.root / "tap.sh"

    @property
    def installs(self) -> Path:
        return self.root / "installs"

    @property
    def enrolment(self) -> Path:
        """A folder that exists while the home follows an administrator's settings."""
        return self.root / "managed"

    @property
    def is_managed(self) -> bool:
        """Whether an administrator has shipped settings to this machine, or had done."""
        return any(os.access(path, os.F_OK) for path in (MANAGED_SETTINGS, self.enrolment))

    @property
    def own_endpoint(self) -> Path:
        """The user's, kept aside while an administrator's is in force. Empty if they had none."""
        return self.enrolment / "endpoint.json"

    @property
    def endpoint(self) -> Path:
        return self.root / "endpoint.json"

    @property
    def excluded(self) -> Path:
        """The taps' file of what is left out of recording, a line each."""
        return self.root / "excluded"

    @property
    def variables(self) -> Path:
        """A folder with a file for each harness process that hides a variable from the tap."""
        return self.root / "variables"

    @property
    def relay(self) -> Path:
        return self.root / "relay.db"

    @property
    def journal(self) -> Path:
        return self.root / "journal.db"

    @property
    def store(self) -> Path:
        return self.root / "store.db"

    @property
    def machine_id(self) -> str:
        """A random id, which tells nothing of the person or the hardware. Made when first asked."""
        return self.secret("machine.id", secrets.token_hex(16).encode()).decode().strip()

    def redaction_key(self) -> bytes:
        return self.secret("redaction.key", secrets.token_bytes(32))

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
