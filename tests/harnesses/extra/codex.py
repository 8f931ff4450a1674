"""Situations that only Codex has. `codex_dialogues` has those that the recorder cannot play."""

from checkrein.collector.probe.steps import Say, Scenario, Turn, do, shell
from tests.harnesses.building import PROJECT

PATCH_IN_SHELL = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: z.txt\n+z\n*** End Patch\nEOF"

SCENARIOS = {
    "failed-patch": Scenario(
        [
            Turn(
                "Edit the files.",
                [
                    do("edit", path="calc.py", old="no such line", new="x"),
                    do("write", path="../outside.txt", content="x\n"),
                    shell(PATCH_IN_SHELL),
                    shell("touch ../outside.txt"),
                    Say("Only z.txt was written."),
                ],
            )
        ],
        files=PROJECT,
        # The throwaway home is in the temporary folder, which is otherwise writable.
        flags=[
            *("-c", "sandbox_workspace_write.exclude_slash_tmp=true"),
            *("-c", "sandbox_workspace_write.exclude_tmpdir_env_var=true"),
        ],
    ),
}
