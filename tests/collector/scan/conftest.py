import json

import pytest
from typer.testing import CliRunner

from checkrein.collector.cli import app


@pytest.fixture
def scan():
    """`checkrein scan --json`, in this process."""

    def run(*arguments):
        done = CliRunner().invoke(app, ["scan", "--json", *arguments], catch_exceptions=False)
        assert done.exit_code == 0
        run.warnings = done.stderr
        return json.loads(done.stdout)

    return run
