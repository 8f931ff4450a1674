"""Deep Agents, over OpenAI Chat Completions. It is a library: deepagents_app.py is the program."""

from __future__ import annotations

import json
import shlex
import shutil
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from checkrein.collector.base.errors import UserError
from checkrein.collector.probe.driver import DUMMY_KEY, NO_BACKGROUND, Asked, Driver
from checkrein.collector.probe.steps import Json, Scenario


class DeepAgents(Driver):
    name = harness = "deepagents"
    # A link to a virtual environment's `python` leads out of it. This script comes with
    # langchain-core, so the interpreter beside it is the right one.
    program = "jsonpatch"
    unsupported = NO_BACKGROUND

    @classmethod
    def locate(cls, named: Path | None) -> Path:
        """Finds the program beside `named`, the interpreter of an environment with the library."""
        python = named or Path(shutil.which("python3") or "python3")
        if found := shutil.which(python.absolute().parent / cls.program):
            return Path(found)
        raise UserError(
            f"Deep Agents is not installed for {python}. Activate its virtual environment, or name "
            "that environment's python with --executable"
        )

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        space = self.workspace
        app = files(__package__).joinpath("deepagents_app.py").read_text("utf-8")
        space.write(".agent/agent.py", app)
        settings = {"deny": scenario.deny, "compact": scenario.compact}
        space.write(".agent/settings.json", json.dumps(settings))
        launcher = space.bin / self.program
        command = [launcher.resolve().with_name("python3"), space.home / ".agent/agent.py"]
        launcher.unlink()
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        launcher.chmod(0o700)
        return {
            "OPENAI_BASE_URL": f"{model_url}/v1",
            "OPENAI_API_KEY": DUMMY_KEY,
            # What `install` asks of the user. The folder is there only after an install.
            "PYTHONPATH": str(space.home / ".local/share/checkrein/deepagents"),
        }

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return [*flags, prompt]  # the program always continues its one thread

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        file: Json = {"file_path": f"/{asked.path}"}  # the file tools see the project as the root
        return {
            "shell": ("execute", {"command": asked.command, "timeout": asked.timeout_s}),
            "read": ("read_file", file),
            "write": ("write_file", file | {"content": asked.content}),
            "edit": ("edit_file", file | {"old_string": asked.old, "new_string": asked.new}),
            "delegate": ("task", {"description": asked.prompt, "subagent_type": "general-purpose"}),
        }
