"""The commands, the pages and the API, on a store that `migrate` has moved into PostgreSQL."""

import json
import random
import re
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest
from aiohttp.test_utils import TestClient, TestServer
from typer.testing import CliRunner

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli import app
from checkrein.collector.cluster.backend import KEY_VARIABLE
from checkrein.collector.cluster.migration import copy_store
from checkrein.collector.cluster.postgres import PostgresStore
from checkrein.collector.config import Config
from checkrein.collector.evaluation.catalog import entries
from checkrein.collector.service.local import LocalBackend
from checkrein.collector.store import Store, listing
from checkrein.collector.store.feed import Feed
from checkrein.collector.store.view import View
from checkrein.collector.web.site import application
from checkrein.shims.home import Home
from tests.cluster.inputs import by_one_process, export_of, recordings, scattered_runs, whole
from tests.cluster.nodes import PATIENCE
from tests.collector.web.test_pages import text
from tests.support.commands import checkrein, eventually
from tests.support.peers import kafka, postgres
from tests.support.stored_runs import put
from tests.support.stored_runs import run as stored_run
from tests.support.stories import Story
from tests.support.varied_runs import varied_runs

EXIT_STATUS = "execution.exit-status-relayed"
AT_ONCE = {"timing": {"grace_seconds": 0}}


@pytest.fixture
def machine():
    with LocalBackend(Home.find(), Config.model_validate(AT_ONCE)) as pipeline:
        for export in (*recordings("opencode"), export_of(*scattered_runs(5))):
            pipeline.ingester.accept(export)
        pipeline.flush()
        yield pipeline


def printed(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert (done.exit_code, bool(done.stdout)) == (0, True)
    return done.stdout


def roughly(number):
    """Sums of floats depend on their order."""
    return pytest.approx(float(number), rel=1e-9)


def timeless(printed, parse_float=float):
    return json.loads(
        printed,
        parse_float=parse_float,
        object_hook=lambda fields: fields | {"generated": None},
    )


def test_the_commands_say_the_same_after_a_migration(cluster, machine):
    config, runs = cluster.file(), len(machine.store.reports())
    assert f"Copied {runs} runs" in printed("migrate", "--config", config)
    again = printed("migrate", "--config", config)
    assert re.search(r"Copied 0 runs.*\nLeft out \d+ sessions", again)
    assert Feed(cluster.store).head() == 0
    for command in (["runs", "--json"], ["show"], ["export"]):
        assert printed(*command, "--config", config) == printed(*command)
    report = ["report", "--json", "--by", "model,day"]
    assert timeless(printed(*report, "--config", config)) == timeless(printed(*report), roughly)
    assert printed("recheck", "--config", config).startswith("0 runs changed")


async def test_the_api_answers_the_same_and_the_pages_open(cluster, machine):
    copy_store(machine.store, cluster.store)
    run = machine.store.reports()[-1].id
    paths = [
        "/runs?limit=7",
        "/runs?harness=opencode&findings=true&roots=true&since=2020-01-01&until=2200-01-01",
        f"/runs?obligation={EXIT_STATUS}&status=completed&attribution=harness_verified",
        "/runs?dimension=tools&result=kept&where=a=b",
        f"/runs/{run}",
        f"/runs/{run}/timeline",
        "/runs/%00",
        "/findings?limit=3",
        "/report?by=harness,version,week,host.name",
        "/report?by=hour&model=%00",
        "/trend",
        "/obligations",
        f"/obligations/{EXIT_STATUS}",
    ]
    pages = ["/", "/runs", f"/runs/{run}", "/report", "/obligations", f"/obligations/{EXIT_STATUS}"]
    answers = []
    for store, number in ((machine.store, float), (cluster.store, roughly)):
        loads = partial(timeless, parse_float=number)
        async with TestClient(TestServer(application(store, Config(), None))) as client:
            answers.append(
                {p: await (await client.get(f"/api/v1{p}")).json(loads=loads) for p in paths}
            )
            following = answers[-1][paths[0]]["next_cursor"]
            answers[-1]["next"] = await (
                await client.get(f"/api/v1/runs?cursor={following}")
            ).json()
            assert [(await client.get(page)).status for page in pages] == [200] * len(pages)
    assert answers[1] == answers[0]


async def test_the_two_stores_group_and_count_alike(cluster, tmp_path):
    runs, answers = varied_runs(), []
    paths = ["/report?by=team,day,version", f"/obligations/{EXIT_STATUS}?by=team"]
    pages = ["/?by=team", "/runs?by=team&figure=agent_pass", "/obligations?by=team"]
    pages += ["/runs?where=team=(not set)&version=(not set)", "/runs?where=team=rde"]
    with closing(Store.open(tmp_path / "store.db")) as local:
        for store, number in ((local, float), (cluster.store, roughly)):
            app = application(put(store, runs), Config(), None)
            async with TestClient(TestServer(app)) as client:
                texts = [await text(client, f"/api/v1{path}") for path in paths]
                answers.append([timeless(one, number) for one in texts])
                for page in pages:
                    answers[-1].append(
                        re.findall(r'href="(\./runs\?.*?)</a>', await text(client, page))
                    )
    assert answers[1] == answers[0]


def test_the_widest_run_fits_the_indexes_and_its_last_attribute_still_holds_a_reader(cluster):
    chance, catalog = random.Random(1), [entry.id for entry in entries(Config())]
    texts = ("".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(99)) for _ in range(99))
    longest = {name: next(texts) for name in ("harness", "version", "model", "provider", "task")}
    resource = {f"name{number}": next(texts) for number in range(70)} | {"team": "a"}
    root = stored_run(**longest, resource=resource, kept=catalog, tokens=1, tree_cost_usd=0.1)
    child = stored_run(parent_id=root.id, broken=catalog, attribution="harness_only")
    put(cluster.store, [root, child])
    [(blame, below)] = listing.blames(
        View(cluster.store, {"team": "a"}), [root.id, child.id]
    ).values()
    assert (blame, len(below)) == ("harness_only", len(catalog))


def test_a_run_goes_on_across_a_migration(cluster):
    story = Story().shell("./check", "ok", 3, told="ok")
    with LocalBackend(Home.find(), Config()) as machine:
        machine.publish(story.exports())
        machine.flush()
        copy_store(machine.store, cluster.store)
    exports = story.answer().exit().exports()
    for export in exports:
        cluster.ingester.accept(export)
    node, expected = cluster.node(**AT_ONCE), whole(by_one_process(exports))
    eventually(lambda: list(node.work()) and whole(cluster.store.reports()) == expected, PATIENCE)


def test_a_web_node_takes_no_otlp_and_does_no_judging(cluster):
    web = cluster.start("web")
    assert list(web.ports) == ["web"]
    assert json.loads(web.get("/api/v1/runs"))["items"] == []
    assert "checkrein_processor" not in web.get("/metrics")
    web.stop()


def test_a_cluster_needs_its_key(cluster, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    assert KEY_VARIABLE in checkrein("serve", "--config", cluster.file(), status=2).stderr


def test_a_wrong_password_is_named_and_never_shown(cluster, broker, monkeypatch):
    monkeypatch.setattr("checkrein.collector.cluster.kafka.TIMEOUT_SECONDS", 3)
    cluster.settings["postgres"] = cluster.settings["postgres"].replace(postgres.PASSWORD, "wr0ng")
    cluster.settings["kafka"] = kafka.secure_properties(broker, "wr0ng")
    said = checkrein("runs", "--config", cluster.file(), status=12).stderr
    assert "password authentication failed" in said

    def refusal():
        with pytest.raises(OSError, match="cannot use Kafka") as raised:
            _ = cluster.node().journal
        return "Authentication failed" in str(raised.value) and str(raised.value)

    assert "wr0ng" not in said + eventually(refusal, PATIENCE) + repr(cluster.node().config)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:wr0ng@wr0ng@127.0.0.1/d",
        "postgresql://u:wr0ng",
        "password=wr0ng",
        "sqlite://",
    ],
)
def test_a_malformed_address_is_not_quoted(url):
    with pytest.raises(UserError, match="is not a URL") as raised:
        PostgresStore.connect(url)
    assert "wr0ng" not in str(raised.value)


def test_one_machine_imports_no_driver():
    script = """
import sys
from checkrein.collector import cli
from checkrein.collector.service import server, wire_alerts, wire_exporters
cli.app(["runs"], standalone_mode=False)
assert not {"psycopg", "confluent_kafka"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
