import html
import re
from contextlib import closing

import pytest

from checkrein.collector.store import Store, listing
from checkrein.collector.store.listing import Browsing
from checkrein.collector.store.offered import offered
from checkrein.collector.store.selection import Selection
from checkrein.collector.store.view import View
from tests.collector.web.test_pages import text
from tests.support.stored_runs import (
    CLAIM,
    EXIT_STATUS,
    MONDAY_NS,
    back_to_revision,
    put,
    run,
    verdict,
)
from tests.support.varied_runs import cells_of, varied_runs

FAULTY = {"broken": [EXIT_STATUS, CLAIM], "attribution": "harness_verified"}


async def total(client, path):
    return int(re.search(r'id="total"[^>]*>(\d+)', await text(client, path))[1])


async def answer(client, path):
    return await (await client.get(f"/api/v1{path}")).json()


def search_in(url):
    several = {"harness", "version", "model", "status", "failure", "attribution", "where"}
    return Browsing.read(
        {k: url.query.getall(k) if k in several else v for k, v in url.query.items()}
    )


@pytest.mark.parametrize(
    "path", ["/?by=version", "/report?by=team,failure", "/report?by=day&since=2026-12-07T09:30"]
)
async def test_each_cell_leads_to_as_many_runs_as_it_counts(client, pipeline, path):
    put(pipeline.store, varied_runs())
    cells = dict(cells_of(await text(client, path)))
    assert len(cells) > 8
    assert {url: listing.count(pipeline.store, search_in(url)) for url in cells} == cells


async def test_the_report_the_overview_and_the_list_have_the_same_runs(client, pipeline):
    put(pipeline.store, varied_runs(60))
    assert await total(client, "/runs") == 60
    assert await total(client, "/runs?roots=false") == 75
    assert '"lead">60 runs' in await text(client, "/report")
    assert '<a href="./runs">60</a>' in await text(client, "/")
    assert len((await answer(client, "/runs?limit=100"))["items"]) == 75


async def test_a_sub_agents_fault_counts_for_every_run_above_it(client, pipeline):
    root = run(kept=[EXIT_STATUS])
    middle = run(parent_id=root.id, attribution="inconclusive")
    child = run(parent_id=middle.id, **FAULTY)

    async def blamed(*reports):
        for report in reports:
            with pipeline.store.writing() as writer:
                writer.put_reports([("case", report)])
        counts = (await answer(client, "/report"))["overall"]["attribution"]
        return [name for name, runs in counts.items() if runs]

    assert await blamed(child, middle, root) == ["harness_verified"]
    assert await blamed(root) == ["harness_verified"]
    page = await text(client, "/runs?attribution=harness_verified")
    assert root.id in page
    assert "in a sub-agent" in page
    assert (await answer(client, "/report"))["overall"]["metrics"]["clean"]["value"] == 0
    [own] = (await answer(client, "/runs?attribution=harness_verified"))["items"]
    assert own["id"] == child.id

    known = [verdict(EXIT_STATUS, "broken", suppressed="known")]
    assert await blamed(child.model_copy(update={"verdicts": known})) == ["clean"]
    assert await blamed(child) == ["harness_verified"]
    with pipeline.store.writing() as writer:
        writer.drop_runs([child.id])
    assert await blamed() == ["clean"]


def test_a_run_of_another_case_or_a_circle_of_parents_blames_nobody_else(pipeline):
    root = run()
    stranger, own_parent = run(parent_id=root.id, **FAULTY), run(id="ab", parent_id="ab", **FAULTY)
    with pipeline.store.writing() as writer:
        writer.put_reports([(report.id, report) for report in (root, stranger, own_parent)])
    assert listing.blames(pipeline.store, [root.id]) == {root.id: ("clean", [])}


def test_an_older_store_gets_its_parents_blame_and_its_attributes(tmp_path):
    root = run(resource={"team": "red"})
    with (
        closing(
            put(Store.open(tmp_path / "old.db"), [root, run(parent_id=root.id, **FAULTY)])
        ) as old,
        old.writing() as writer,
    ):
        writer.connection.exec_driver_sql("UPDATE runs SET resource_marks = '.0123456789'")
    back_to_revision(tmp_path / "old.db", "0004")
    search = Browsing.read({"attribution": ["harness_verified"], "where": ["team=red"]})
    with closing(Store.open(tmp_path / "old.db")) as store:
        assert listing.counts(store, search, ["team"]) == {("red",): 1}


async def test_a_running_runs_finding_is_counted_everywhere(client, pipeline):
    put(pipeline.store, [run(**FAULTY), run(status="running", **FAULTY), run(status="running")])
    counts = [
        (await text(client, "/runs")).count('class="blame harness_verified"'),
        await total(client, "/runs?attribution=harness_verified"),
        await total(client, f"/runs?obligation={EXIT_STATUS}"),
        len((await answer(client, "/runs?attribution=harness_verified"))["items"]),
        (await answer(client, f"/obligations/{EXIT_STATUS}"))["overall"]["broken"],
        (await answer(client, "/report"))["overall"]["attribution"]["harness_verified"],
    ]
    assert counts == [2] * 6


async def test_versions_are_in_order_and_an_obligation_names_the_release(client, pipeline):
    ordered = ["1.8.0", "1.9.0", "1.10.0-rc.1", "1.10.0"]
    runs = [run(version=one, kept=[EXIT_STATUS]) for one in ordered]
    put(pipeline.store, runs + [run(version=one, **FAULTY) for one in ordered[2:]])
    report = await answer(client, "/report?by=version")
    assert [group["key"]["version"] for group in report["groups"]] == ordered
    assert offered(pipeline.store, Selection()).versions == ordered
    groups = (await answer(client, f"/obligations/{EXIT_STATUS}"))["groups"]
    assert [(g["key"]["version"], g["broken"]) for g in groups] == [
        *zip(ordered, [0, 0, 1, 1], strict=True)
    ]
    page = await text(client, f"/obligations/{EXIT_STATUS}")
    assert "First broken in 1.10.0-rc.1, last in 1.10.0, the newest checked" in page


async def test_like_findings_leave_room_for_others(client, pipeline):
    def thirty(number):
        found = [verdict(EXIT_STATUS, "broken", time_ns=MONDAY_NS + number) for _ in range(30)]
        return run(verdicts=found)

    put(pipeline.store, [run(broken=[CLAIM]), *map(thirty, range(1, 21))])
    page = await text(client, "/")
    assert re.findall(r'"line"><code>(.*?)<', page) == [EXIT_STATUS, CLAIM]
    assert "30 times in this run · The latest of 20 runs" in page


async def test_every_page_groups_by_an_attribute_however_rare_its_value(client, pipeline):
    old = run(resource={"team": "gone"}, started_ns=1, **FAULTY)
    put(pipeline.store, [old, *(run(resource={"team": "red"}) for _ in range(20))])
    for path in ("/", "/runs", "/report", "/obligations", f"/obligations/{EXIT_STATUS}"):
        page = await text(client, f"{path}?by=team")
        assert "runs?where=team%3Dgone" in page, path
        assert '<option value="team=red">' in page, path


async def test_of_many_groups_the_obligations_name_those_that_broke_each_most(client, pipeline):
    put(pipeline.store, [run(model=f"m{number}", **FAULTY) for number in [*range(20), 19]])
    page = await text(client, "/obligations?by=model")
    assert re.findall(r">(m\d+) <b>", page)[:2] == ["m19", "m0"]
    assert "These broke it most, of 20." in page


def test_a_reader_is_offered_only_what_its_own_runs_have(pipeline):
    own = run("one", version="1", resource={"team": "red", "host.name": "a", "process.pid": "1"})
    other = run("two", version="2", model="m", resource={"team": "blue", "site": "b"})
    view = View(put(pipeline.store, [own, other]), {"team": "red"})
    attributes = {"host.name": ["a"], "team": ["red"]}
    assert offered(view, Selection()) == (["one"], ["1"], [], attributes)
    assert listing.counts(view, Browsing(), ["team"]) == {("red",): 1}


async def test_a_filter_is_taken_as_typed_or_gets_a_hint(client, pipeline):
    resource = {"team": "payments", "vcs.ref.head.name": "main"}
    put(pipeline.store, [run(resource=resource), run("two")])
    assert await total(client, "/runs?where=team = payments") == 1
    for path in ("/", "/runs", "/report"):
        page = html.unescape(await text(client, f"{path}?where=Team=paymnets"))
        assert re.search(r'Did you mean <a href="[^"]*\?where=team%3Dpayments"', page)
    assert "attributes: team, vcs.ref.head.name" in await text(client, "/runs?where=x=y")
    page = await text(client, "/runs?harness=two&where=team=payments")
    assert '"./runs?harness=two">Without the filter on attributes</a>: 1 run.' in page


async def test_a_page_ignores_what_an_address_gains_and_the_api_does_not(client, pipeline):
    [one] = put(pipeline.store, [run()]).reports()
    for path in ("/", "/runs", "/report", "/obligations", f"/runs/{one.id}"):
        assert "chat" not in (page := await text(client, f"{path}?utm_source=chat&fbclid=chat"))
        assert "ignored" not in page
    assert "takes no harnes, and has ignored that" in await text(client, "/runs?harnes=two")
    await text(client, "/api/v1/runs?utm_source=chat", 400)
