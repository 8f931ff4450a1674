"""How much is run. By default a telling part; with ALL_SCENARIOS=1, everything on every harness."""

import os

EVERYTHING = os.environ.get("ALL_SCENARIOS") == "1"
MAIN_DRIVERS = ("claude-code", "codex", "codex-code-mode", "opencode")


def cases(usual, every):
    return every if EVERYTHING else usual
