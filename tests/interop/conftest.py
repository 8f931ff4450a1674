import os

import pytest


@pytest.fixture(autouse=True)
def nothing_of_the_users(monkeypatch):
    """No destination, token or configuration comes from the shell."""
    for name in list(os.environ):
        if name.startswith(("OTEL_", "CHECKREIN_")) and name != "CHECKREIN_HOME":
            monkeypatch.delenv(name)
