import asyncio

import pytest

from checkrein.collector.receivers.ingest import BadRequest, Ingester, Receipt, TryLater
from checkrein.semconv.otlp.values import EXPORTS, read_attributes
from checkrein.semconv.redaction.redactor import Redactor
from tests.support.otlp_samples import GITHUB_TOKEN, logs, records, stored, stored_names, traces


def body(*names):
    return traces(*names).SerializeToString()


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("trace_id", b"", "trace_id has 0 bytes, expected 16"),
        ("trace_id", bytes(16), "trace_id is all zeros"),
        ("span_id", b"x" * 12, "span_id has 12 bytes, expected 8"),
        ("span_id", bytes(8), "span_id is all zeros"),
        ("parent_span_id", b"x", "parent_span_id has 1 bytes, expected 8 or none"),
    ],
)
def test_only_the_span_with_a_bad_id_is_dropped(ingester, journal, field, value, cause):
    export = traces("a", "bad", "b")
    setattr(records(export)[1], field, value)
    assert ingester.accept(export) == Receipt(1, f"span 'bad': {cause}")
    assert stored_names(journal) == ["a", "b"]


def test_a_parent_of_zeros_means_a_root(ingester, journal):
    export = traces("a")
    records(export)[0].parent_span_id = bytes(8)
    assert ingester.accept(export) == Receipt()
    assert stored(journal)[0].parent_span_id == b""


def test_a_log_record_outlives_its_bad_id(ingester, journal):
    export = logs("a")
    records(export)[0].trace_id, records(export)[0].span_id = b"short", bytes(8)
    warning = "log record kept without its id: trace_id has 5 bytes, expected 16"
    assert ingester.accept(export) == Receipt(0, warning)
    assert stored(journal, "logs") == records(logs("a"))


def test_a_receipt_counts_every_cause_and_names_a_few(ingester, journal):
    assert ingester.accept(traces(), list("abcdefg")) == Receipt(7, "a; b; c; d; e; and 2 more")
    assert journal.head() == 0


def test_secrets_reach_neither_the_journal_nor_the_receipt(ingester, journal):
    export = traces(GITHUB_TOKEN, GITHUB_TOKEN)
    records(export)[0].span_id = b""
    assert "[redacted:github-token:" in ingester.accept(export).message
    [entry] = journal.read(0)
    assert GITHUB_TOKEN.encode() not in entry.body


def test_resources_are_stamped(journal):
    stamps = {"service.name": "other", "checkrein.invocation.id": "7"}
    Ingester(journal, Redactor(b"key"), resource=stamps).accept(traces("a"))
    resource = EXPORTS["traces"].FromString(journal.read(0)[0].body).resource_spans[0].resource
    assert len(resource.attributes) == 2
    assert read_attributes(resource.attributes) == stamps


async def test_waiting_requests_share_a_commit_but_not_a_failure(journal):
    heads = []
    ingester = Ingester(journal, Redactor(b"key"), on_append=lambda: heads.append(journal.head()))
    first, bad, second = await asyncio.gather(
        *(ingester.submit("traces", data) for data in (body("a"), b"\xff", body("b"))),
        return_exceptions=True,
    )
    assert first == second == Receipt()
    assert isinstance(bad, BadRequest)
    assert heads == [2]


async def test_only_crowding_small_requests_wait_for_others(ingester, monkeypatch):
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", pause)
    for name in "ab":
        await ingester.submit("traces", body(name))
    await asyncio.gather(*(ingester.submit("traces", body(name * 2**16)) for name in "cd"))
    assert not pauses
    await asyncio.gather(*(ingester.submit("traces", body(name)) for name in "ef"))
    assert len(pauses) == 1


async def test_a_full_backlog_refuses_then_recovers(journal):
    ingester = Ingester(journal, Redactor(b"key"), max_backlog_bytes=1)
    accepted, refused = await asyncio.gather(
        ingester.submit("traces", body("a")),
        ingester.submit("traces", body("b")),
        return_exceptions=True,
    )
    assert accepted == Receipt()
    assert isinstance(refused, TryLater)
    await ingester.submit("traces", body("c"))
    assert stored_names(journal) == ["a", "c"]


async def test_a_sender_that_gives_up_holds_up_nobody(ingester):
    impatient = asyncio.create_task(ingester.submit("traces", body("a")))
    patient = asyncio.create_task(ingester.submit("traces", body("b")))
    await asyncio.sleep(0)
    impatient.cancel()
    assert await patient == Receipt()
