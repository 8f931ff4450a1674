"""Each stated limit, made small. tests/long has the requests at their real size."""

import asyncio
import json
import os
import shutil
import subprocess

import grpc
import pytest

from checkrein.collector.processor import session
from checkrein.collector.receivers import http, limits, listening
from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.collector.receivers.ingest import BadRequest, Receipt
from checkrein.semconv.otlp.json_codec import to_json
from checkrein.shims.deepagents.tap.spool import Spool
from checkrein.shims.home import Home
from checkrein.shims.relay import outbox
from checkrein.shims.taps import plugin, spool
from checkrein.shims.taps.command import Tap
from checkrein.shims.translation import limits as relay_limits
from tests.collector.processor.test_processor import collector  # noqa: F401
from tests.collector.receivers.conftest import ingester, journal, plain_clients  # noqa: F401
from tests.collector.receivers.test_grpc import refusal
from tests.collector.receivers.test_http import post
from tests.shims.test_relay import SECOND, Machine
from tests.support.commands import eventually
from tests.support.otlp_samples import records, stored_names, traces
from tests.support.replays import recording
from tests.support.stories import Story, broken

# ruff: noqa: F811


def as_json(export):
    return json.dumps(to_json(export)).encode()


async def test_too_many_records_are_refused_on_both_transports(ingester, journal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORDS", 2)
    three = traces("a", "b", "c").SerializeToString()
    async with (
        http.serve_http(ingester, "127.0.0.1", 0, Access()) as port,
        serve_grpc(ingester, "127.0.0.1", 0, Access()) as grpc_port,
    ):
        response, reply = await post(port, three)
        assert (response.status, b"limit of 2 records" in reply) == (413, True)
        assert (await refusal(grpc_port, three)).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        await post(port, traces("d", "e").SerializeToString())
    assert (stored_names(journal), ingester.refused["too_large"]) == (["d", "e"], 2)


@pytest.mark.parametrize("in_json", [False, True])
async def test_values_are_counted_and_text_is_one_value(ingester, monkeypatch, in_json):
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    encode = as_json if in_json else lambda export: export.SerializeToString()
    text = traces("a", attributes={"text": '{[,\\"\n\x12\x00' * 500 + "\\"})
    assert await ingester.submit("traces", encode(text), json=in_json) == Receipt()
    with pytest.raises(limits.TooLarge, match="100 values"):
        await ingester.submit(
            "traces", encode(traces("a", attributes={"l": [0] * 99})), json=in_json
        )
    with pytest.raises(BadRequest):
        await ingester.submit("traces", encode(text)[:-300], json=in_json)


async def test_a_record_with_a_huge_attribute_costs_only_itself(ingester, journal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1000)
    export = traces("a", "huge", "b")
    records(export)[1].attributes.add(key="text").value.string_value = "." * 1000
    receipt = await ingester.submit("traces", export.SerializeToString())
    assert receipt == Receipt(1, "a record, with its attributes, is over 1000 bytes")
    assert stored_names(journal) == ["a", "b"]


async def test_a_stalled_body_is_given_up(ingester, monkeypatch):
    monkeypatch.setattr(listening, "STALLED_SECONDS", 0.01)
    async with http.serve_http(ingester, "127.0.0.1", 0, Access()) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"POST /v1/logs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n")
        writer.write(b"Content-Type: application/json\r\n\r\n{")
        assert b" 503 " in await reader.readline()
        writer.write(b" " * 8)  # or the server waits for the rest before it shuts down
        writer.close()


def test_a_session_past_its_size_is_unknown_and_not_blamed(collector, monkeypatch):
    monkeypatch.setattr(session, "MAX_EVENTS", 10)
    story = Story()
    for number in range(20):
        story.shell(f"cat {number}.txt", str(number))
    collector.journal.append([("traces", story.answer().exports()[0].SerializeToString())])
    list(collector.processor.catch_up())
    assert collector.processor.errors.pop("over_limit") == len(story.events) - 10
    (report,) = collector.after(600)
    assert (report.attribution, broken([report])) == ("inconclusive", set())
    assert len(collector.store.case(*collector.store.case_ids()).records) == 11


def test_past_the_limit_the_longest_idle_sessions_are_closed(tmp_path, monkeypatch):
    monkeypatch.setattr(relay_limits, "MAX_OPEN_SESSIONS", 1)
    played = [recording("opencode", name) for name in ("killed", "clean")]
    machine = max((Machine(tmp_path, one) for one in played), key=lambda one: one.now)
    relay = machine.relay()
    relay.drain()
    latest = relay.outbox.open_sessions()[0]
    machine.now += 60 * SECOND
    relay.drain()
    assert relay.outbox.open_sessions() == [latest]


def test_the_outbox_counts_what_its_size_takes_from_each_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_BYTES", 1)
    box = outbox.Outbox(tmp_path / "relay.db")
    for name in "abc":
        box.put(traces(name), 0)
    box.advance("ahead", 2)
    box.trim(["ahead", "behind"], 0)
    assert (box.read(0), box.expired("ahead"), box.expired("behind")) == ([], 1, 3)


def command_tap(tap):
    tap.home.tap.write_text(tap.script())
    subprocess.run(["sh", "-c", tap.hook_command("pi")], input=b"{}", check=True)


def javascript_tap(tap):
    if not shutil.which("node"):
        pytest.skip("needs Node")
    module = tap.home.root / "tap.mjs"
    module.write_text(plugin.render(tap, "pi", "spool({});"))
    subprocess.run(["node", module], check=True)


def python_tap(tap):
    home = tap.home
    measure = {"measure_every": spool.MEASURE_EVERY, "measure": spool.measuring(home)}
    places = {"spool": home.spool / "pi", "endpoint": home.endpoint}
    Spool({"version": "1", "invocation_variable": "NONE", **measure, **places}).write({})


@pytest.mark.parametrize("write", [command_tap, javascript_tap, python_tap])
def test_a_full_spool_ends_the_taps_lease(tmp_path, monkeypatch, write):
    monkeypatch.setattr(spool, "MEASURE_EVERY", 1)
    monkeypatch.setattr(spool, "MAX_BYTES", 100_000)
    home = Home(tmp_path / "it's a $home")
    spool.renew_lease(home)
    granted = spool.lease(home).stat().st_mtime
    (home.spool / "pi").mkdir()
    subprocess.run(spool.measuring(home), shell=True)
    assert spool.lease(home).stat().st_mtime == granted
    with (home.spool / "pi" / "1.1").open("wb") as file:
        file.write(os.urandom(200_000))
        os.fsync(file)
    write(Tap(home))
    eventually(lambda: spool.lease(home).stat().st_mtime < granted - spool.LEASE_S / 2)
