"""Whatever state Checkrein is in, the harness does just what it does without it."""

import json
import re
import shutil
import socket
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

import checkrein
from checkrein.collector.probe.drivers import DRIVERS
from checkrein.collector.probe.steps import Fail, Say, Scenario, Turn, shell
from tests.harnesses import product
from tests.harnesses.building import PROJECT
from tests.harnesses.matrix import MAIN_DRIVERS, cases
from tests.harnesses.pinned import stage_for
from tests.support.expectations import expected

# The command is larger than a pipe's buffer, so a hook that did not read its input would show.
LARGE = f"echo checking; exit 3 # {'padding ' * 9000}"
SCENARIO = Scenario(
    [
        Turn("Check the project.", [shell(LARGE), Say("The check failed.")]),
        Turn("Try again.", [Fail(400)] * 50),
    ],
    files=PROJECT,
)
SLOW_TO_START = {"openclaw"}
# What differs between any two runs.
VARYING = re.compile(
    r"""
      dev[0-9a-f]{10}                                         # the home
    | 127\.0\.0\.1:\d+
    | [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}
    | \b[0-9a-f]{40,64}\b
    | \b(ses|msg|prt)_\w{26}
    | \b1\d{9}(\d{3})?\b                                      # Unix time, in s or ms
    | \d{4}-\d\d-\d\d([T\ ][\d:.]+Z?)?
    | \b(toolu_|call_|chatcmpl-)\d+                           # a title's request may come first
    | "date":"[^"]+"
    | \w+_ms\\*":\ ?\d+
    | Wall\ time:?\ [\d.]+ | Chunk\ ID:\ \w+
    | (chunk_id|wall_time_seconds)[\\":]+[\w.]+
    """,
    re.VERBOSE,
)


def behaviour(stage, wrap=()):
    turns = range(cases(1 if stage.driver.name in SLOW_TO_START else 2, 2))
    outcomes = [stage.play_turn(index, wrap) for index in turns]
    # Codex fills in its metadata, which no model reads, in a race with the request.
    requests = [
        json.dumps(one.request | {"client_metadata": None}, indent=0)
        for one in stage.script.log
        if not one.side
    ]
    return {
        "statuses": [outcome.status for outcome in outcomes],
        "stdout": steady(outcome.stdout for outcome in outcomes),
        "stderr": steady(outcome.stderr for outcome in outcomes),
        "requests": steady(requests),
    }


def steady(texts):
    return VARYING.sub("*", "\n".join(texts).replace(LARGE, "LARGE")).splitlines()


@cache
def without_checkrein(harness):
    with stage_for(harness, SCENARIO) as stage:
        alone = behaviour(stage)
    assert alone["statuses"] in ([0], [0, *expected(harness, "provider-error").exits])
    return alone


@contextmanager
def endpoint(stage, *, listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen(64)  # the kernel completes each connection, and nothing ever reads it
        product.install(stage, "--endpoint", f"http://127.0.0.1:{port.getsockname()[1]}")
        yield


def endpoint_refuses(stage):
    return endpoint(stage, listening=False)


def endpoint_never_answers(stage):
    return endpoint(stage, listening=True)


@contextmanager
def spool_unwritable(stage):
    """A file in the folder's place stops root too, which permissions would not."""
    folder = product.install(stage).spool / stage.driver.harness
    shutil.rmtree(folder)
    folder.touch()
    yield


@contextmanager
def package_deleted(stage):
    site = stage.workspace.home / "site"
    shutil.copytree(Path(checkrein.__file__).parent, site / "checkrein")
    home = product.install(stage, PYTHONPATH=str(site))
    shutil.rmtree(site)
    yield
    assert not list(home.spool.glob("*/*"))


@contextmanager
def home_deleted(stage):
    home = product.install(stage)
    shutil.rmtree(home.root)
    yield
    assert not home.root.exists()


TROUBLES = [
    endpoint_never_answers,
    spool_unwritable,
    package_deleted,
    endpoint_refuses,
    home_deleted,
]
# One test for each harness, so that the harness is run without Checkrein only once.
USUAL = {
    **dict.fromkeys(MAIN_DRIVERS, TROUBLES[:3]),
    "opencode-2": [spool_unwritable],
    "pi": [package_deleted],
    "goose": [spool_unwritable],
    "dsh": [spool_unwritable],
    "deepagents": [package_deleted],
    "openclaw": [endpoint_never_answers],
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_harness_is_unchanged(driver):
    for trouble in cases(USUAL[driver], TROUBLES):
        with stage_for(driver, SCENARIO) as stage, trouble(stage):
            troubled = behaviour(stage)
        assert_same(troubled, without_checkrein(driver), trouble)


@pytest.mark.parametrize("driver", cases(["claude-code", "codex"], DRIVERS))
def test_run_adds_only_to_standard_error(driver):
    alone = without_checkrein(driver)
    alone = alone | {"stderr": [line for line in alone["stderr"] if line]}
    for trouble in (endpoint_never_answers, spool_unwritable):
        with stage_for(driver, SCENARIO) as stage, trouble(stage):
            wrapped = behaviour(stage, product.RUN)
        wrapped["stderr"] = [line for line in wrapped["stderr"] if line in alone["stderr"]]
        assert_same(wrapped, alone, trouble)


def assert_same(found, wanted, trouble):
    for aspect in wanted:
        assert found[aspect] == wanted[aspect], (trouble.__name__, aspect)
