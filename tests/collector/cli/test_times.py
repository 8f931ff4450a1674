"""Times in the terminal."""

import time

import pytest

from checkrein.collector.render.terminal.run_list import run_list
from checkrein.collector.render.terminal.text import console, local_time
from tests.support.stored_runs import MONDAY_NS, run


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_berlin")
def test_a_time_is_local_and_names_its_zone(capsys):
    assert local_time(MONDAY_NS) == "2026-12-07 01:00:00 CET"
    console().print(run_list([run(started_ns=MONDAY_NS - 100 * 86400 * 10**9), run()], {}))
    heading, summer, winter = capsys.readouterr().out.splitlines()
    assert "Started CEST/CET" in heading
    assert ("08-29 02:00" in summer, "12-07 01:00" in winter) == (True, True)
