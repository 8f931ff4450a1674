"""What takes several processes, or every recording."""

import json

from checkrein.shims.home import Home
from checkrein.shims.tap import Tap
from tests import support_table
from tests.commands import checkrein, eventually, serving


def test_the_support_table_is_current():
    assert support_table.PATH.read_text("utf-8") == support_table.as_json(), "run `make docs`"


def test_a_canary_reaches_the_endpoint_and_is_no_run_there(tmp_path):
    remote, home = str(tmp_path / "remote"), Home.find()
    with serving(tmp_path / "log", CHECKREIN_HOME=remote) as served:
        checkrein("install", "collie", "--endpoint", served.http_url)
        try:
            found = json.loads(checkrein("doctor", "collie", "--json").stdout)
        finally:
            home.endpoint.unlink()  # which ends the relay that the tap started
            eventually(lambda: not Tap(home).relay_pid.exists())
        assert "the relay delivered the canary" in found["checks"][-1]["detail"]
        assert json.loads(checkrein("runs", "--json", env={"CHECKREIN_HOME": remote}).stdout) == []
