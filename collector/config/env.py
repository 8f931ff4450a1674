"""Environment variables in settings, which keep credentials out of the configuration file."""

import os
import re

_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)\}")


def expand(text: str) -> str:
    """Fill in each `${NAME}`, which the OpenTelemetry Collector spells `${env:NAME}`."""
    if unset := [name for name in _VARIABLE.findall(text) if not os.getenv(name, "").strip()]:
        raise ValueError(f"the environment variable {unset[0]} is not set")
    return _VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)
