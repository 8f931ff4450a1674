"""A throwaway home with a project in it, and the end of every process that was started there."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Workspace:
    home: Path

    @property
    def project(self) -> Path:
        return self.home / "project"

    @property
    def bin(self) -> Path:
        return self.home / ".local/bin"

    @property
    def tmp(self) -> Path:
        return self.home / "tmp"

    @property
    def checkrein_home(self) -> Path:
        return self.home / ".local/share/checkrein"

    def environment(self) -> dict[str, str]:
        """The harness's variables. None is inherited, so the user's keys stay unseen."""
        return {
            "HOME": str(self.home),
            "CHECKREIN_HOME": str(self.checkrein_home),
            "USER": "dev",
            "SHELL": shutil.which("bash", path=os.defpath) or "/bin/sh",
            "LANG": "C.UTF-8",
            "PWD": str(self.project),
            "TMPDIR": str(self.tmp),
            "PATH": f"{self.bin}:/usr/local/bin:/usr/bin:/bin",
        }

    def write(self, name: str, text: str) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def processes(self) -> list[psutil.Process]:
        """The processes that have this home, or work in it. Ancestry would miss detached ones."""
        return [
            process
            for process in psutil.process_iter(["environ", "cwd"])
            if (process.info["environ"] or {}).get("HOME") == str(self.home)
            or self._is_orphan_at_work(process)
        ]

    def _is_orphan_at_work(self, process: psutil.Process) -> bool:
        """Whether it works in this home with a cleared environment.

        A harness may clear a command's environment. A person's shell that came here has one.
        """
        inside = Path(process.info["cwd"] or "/").is_relative_to(self.home)
        return inside and "HOME" not in (process.info["environ"] or {})

    def end_processes(self) -> None:
        while found := self.processes():
            for process in found:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


@contextlib.contextmanager
def throwaway(files: Mapping[str, str], programs: Mapping[str, Path]) -> Iterator[Workspace]:
    """A workspace with `files` in a new git project, and `programs` on the PATH by those names."""
    # Harnesses show this path to the model, and some respell all but its letters and digits.
    space = Workspace(Path(tempfile.gettempdir()).resolve() / f"dev{secrets.token_hex(5)}")
    space.home.mkdir(mode=0o700)
    try:
        _furnish(space, files, programs)
        yield space
    finally:
        space.end_processes()
        shutil.rmtree(space.home, ignore_errors=True)


def _furnish(space: Workspace, files: Mapping[str, str], programs: Mapping[str, Path]) -> None:
    for folder in (space.project, space.bin, space.tmp):
        folder.mkdir(parents=True)
    for name, text in files.items():
        space.write(f"project/{name}", text)
    found = {name: Path(path) for name in ("node", "git") if (path := shutil.which(name))}
    for name, program in {"python3": Path(sys.executable), **found, **programs}.items():
        (space.bin / name).symlink_to(program.resolve())
    git_init = ["git", "-c", "init.defaultBranch=main", "init", "-q"]
    env = space.environment()
    subprocess.run(git_init, cwd=space.project, env=env, check=True, start_new_session=True)
