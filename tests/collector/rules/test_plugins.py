"""Obligations in Python, found through a package's real metadata."""

import re
import sys
from pathlib import Path

import pytest

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.rules import plugins
from checkrein.collector.rules.testing import rulings
from checkrein.semconv.dialects import events_of
from tests.support.commands import otlp_file
from tests.support.stories import Story

MANUAL = (Path(__file__).parents[3] / "docs" / "rules.md").read_text("utf-8")
MODULE, ITS_TEST = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
ID = "agent.no-psql"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source, name=ID):
        (tmp_path / "acme_checks.py").write_text(source)
        (metadata := tmp_path / "acme-1.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: acme\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(
            f"[checkrein.obligations]\n{name} = acme_checks:NO_PSQL\n"
        )
        monkeypatch.syspath_prepend(tmp_path)
        plugins.installed.cache_clear()

    yield install
    plugins.installed.cache_clear()
    sys.modules.pop("acme_checks", None)


def story():
    return Story().shell("psql -c 'select 1'").answer()


def results(**config):
    events = [event for export in story().exports() for event in events_of(export)]
    (report,) = judge_all(events, Config.model_validate(config))
    return {verdict.obligation: verdict.result for verdict in report.verdicts}


def test_the_manuals_obligation_is_in_force_once_installed(install):
    install(MODULE)
    assert results()[ID] == "broken"
    assert ID not in results(obligations={ID: "off"})


@pytest.mark.parametrize("given", ["0", "None"])
def test_an_obligation_that_is_no_heuristic_says_so_in_any_way(install, given):
    install(MODULE.replace("check=check", f"check=check, heuristic={given}"))
    assert plugins.installed()[0].heuristic is False  # or its verdicts could not be read back


def test_the_manuals_test_passes_and_the_helpers_read_files(install, tmp_path):
    install(MODULE)
    exec(ITS_TEST, names := {})
    names["test_no_psql"]()
    (ruling,) = rulings(names["NO_PSQL"], otlp_file(tmp_path / "run.json", story().exports()))
    assert ruling.subject.command == "psql -c 'select 1'"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("from checkrein", "import nowhere\nfrom checkrein"),
        ('id="agent.no-psql"', 'id="agent.other"'),
        ("check=check", "check=check, severity='grave'"),
        ("check=check", "check=lambda run, policy: 1 / 0"),
        ("check=check", "check=lambda run, policy: __import__('sys').exit()"),
        ("check=check", "check=lambda run, policy: ['broken']"),
        ('Ruling("broken", call.event', 'Ruling("broken", call'),
        ('Ruling("broken"', 'Ruling("failed"'),
        ("(what_happened(call),)", "[call.event.command]"),
        ("(what_happened(call),)", "(1 / 0 for _ in 'a')"),
    ],
)
def test_a_faulty_package_costs_only_its_own_verdict(install, caplog, old, new):
    install(MODULE.replace(old, new))
    found = results()
    assert (found[ID], found["tools.call-answered"]) == ("unknown", "kept")
    assert ID in caplog.text


def test_a_package_cannot_replace_a_built_in_obligation(install, caplog):
    install(MODULE.replace(ID, "tools.call-answered"), "tools.call-answered")
    assert results()["tools.call-answered"] == "kept"
    assert "that id is taken" in caplog.text
