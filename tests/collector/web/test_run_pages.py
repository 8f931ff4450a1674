"""A run's page and a session's, and the parts of the API behind them."""

import html
import re
from urllib.parse import quote

import pytest

from checkrein.collector.base.text import harmless
from checkrein.collector.render.changes import change_of
from checkrein.collector.store import Store, listing
from checkrein.collector.store.view import View
from checkrein.collector.web.queries import Queries
from checkrein.collector.web.resources import TimelineQuery
from checkrein.collector.web.steps import Steps
from checkrein.semconv.events import FileChange, Notice, ToolCall
from tests.collector.test_standard_spans import PASS, Agent, message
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
from tests.support.stories import Story


def stored(pipeline, story):
    pipeline.publish(story.exports())
    pipeline.flush()
    return pipeline.store.reports()


async def items(client, path):
    return (await (await client.get(f"/api/v1{path}")).json())["items"]


def link(page, words):
    found = re.search(rf'<a[^>]* href="([^"]*)"[^>]*>{words}', page)
    return found and html.unescape(found[1]).removeprefix("..")


@pytest.mark.parametrize("session", ["plain", "a/b?c#d {e} <f>", "x" * 300])
async def test_a_sessions_turns_lead_to_each_other_even_if_they_began_together(
    client, pipeline, session
):
    turns = [run(session_id=session, started_ns=MONDAY_NS + number // 2) for number in range(4)]
    turns.sort(key=lambda turn: (turn.started_ns, turn.id))
    child = run(session_id=session, parent_id=turns[0].id)
    put(pipeline.store, [*turns, child, run(session_id=session + "2")])
    addresses = [None, *(f"/runs/{turn.id}" for turn in turns), None]
    for number in range(1, 5):
        page = await text(client, addresses[number])
        assert f"Turn {number} of 4" in page
        assert link(page, "Previous") == addresses[number - 1]
        assert link(page, "Next") == addresses[number + 1]
    listed = await text(client, link(await text(client, f"/runs/{child.id}"), "Session"))
    assert re.findall(r'id="r-(\w+)"', listed) == [turn.id for turn in turns]
    found = await items(client, f"/runs?session={quote(session, safe='')}")
    assert {one["id"] for one in found} == {one.id for one in (*turns, child)}
    await text(client, "/sessions/none", 404)


async def test_a_long_session_opens_at_the_turn_that_led_there(client, pipeline):
    turns = [run(started_ns=MONDAY_NS + number) for number in range(102)]
    put(pipeline.store, turns)
    page = await text(client, link(await text(client, f"/runs/{turns[100].id}"), "Session"))
    assert re.findall(r'id="r-(\w+)"', page) == [turn.id for turn in turns[100:]]
    assert turns[99].id in await text(client, link(page, "Earlier turns"))


def test_runs_from_an_earlier_release_are_found_by_their_session(tmp_path):
    wanted = run(session_id="wanted")
    put(Store.open(tmp_path / "old.db"), [wanted, run()]).close()
    back_to_revision(tmp_path / "old.db", "0004")
    store = Store.open(tmp_path / "old.db")
    assert listing.by_start(store, listing.Search(session="wanted")).reports == [wanted]
    store.close()


async def test_a_step_is_short_until_it_is_asked_for_and_keeps_its_id(client, pipeline):
    output = "\n".join(f"\x1b[2K\x1b[32mline {number}\x1b[0m" for number in range(400))
    story = Story().shell("true").shell(f"echo {'x' * 900}", output)
    [report] = stored(pipeline, story)
    short = (await items(client, f"/runs/{report.id}/timeline"))[4]
    assert short["shortened"]
    assert "line 200" not in str(short)

    story.add(Notice, text="Late.", time_ns=story.run.time_ns + 1)
    stored(pipeline, story.answer())
    whole, _ = (await items(client, f"/runs/{report.id}/timeline?limit=5&step={short['id']}"))[:2]
    assert (whole["id"], whole["number"], whole["shortened"]) == (short["id"], 6, False)
    lines = "\n".join(f"line {number}" for number in range(400))
    happened, told = (record["excerpt"] for record in whole["records"])
    assert (happened, told) == (f"$ echo {'x' * 900}\n{lines}\n→ exit status 0", lines)


@pytest.mark.parametrize(
    ("recorded", "shown"),
    [
        ("\x1b[?25l\x1b[1G\x1b[2K\x1b[38;5;9mred\x1b(B\x1b[m\x1b[?25h", "red"),
        ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\\x1b]0;title\x07", "link"),
        ("10%\r100%\r\r\ndone\r\n", "10%\n100%\ndone\n"),
        ("cut \x1b[3\n[… 9 characters …]", "cut \n[… 9 characters …]"),
        ("\x1b]never ended\nrest\x00", "never ended\nrest\ufffd"),
    ],
)
def test_terminal_codes_are_dropped_and_text_is_not(recorded, shown):
    assert harmless(recorded) == shown


PATCH = "*** Begin Patch\n*** Update File: a\n@@\n-one\n+two\n*** End Patch"


@pytest.mark.parametrize(
    ("arguments", "added", "change"),
    [
        ({"old_string": "a\nb\nc", "new_string": "a\nB\nc"}, ["B"], " a\n-b\n+B\n c"),
        ({"oldString": "gone", "newString": ""}, None, "-gone"),
        ({"edits": [{"oldText": "a", "newText": "b"}, 1] * 2}, None, "-a\n+b\n@@\n-a\n+b"),
        ({"old_str": "a\n" * 301, "new_str": "a"}, None, "-a\n" * 301 + "+a"),
        (PATCH, ["two"], PATCH),
        ({"patchText": PATCH}, None, PATCH),
        ({"content": "one\ntwo\n"}, None, "+one\n+two"),
        (None, ["one"], "+one"),
        (None, None, None),
    ],
)
def test_an_edits_change(arguments, added, change):
    changes = [FileChange(path="a", change="modified", added=added)]
    call = ToolCall(id="1", time_ns=1, action="edit", arguments=arguments, changes=changes)
    assert change_of(call) == change


async def test_suppressed_findings_are_folded_with_their_reason_and_nothing_is_green(
    client, pipeline
):
    known = [verdict(EXIT_STATUS, "broken", suppressed="Fixed in <2>") for _ in range(30)]
    put(pipeline.store, [report := run(verdicts=known)])
    page = await text(client, f"/runs/{report.id}")
    assert "30 findings suppressed: <q>Fixed in &lt;2&gt;</q>" in page
    assert page.count('class="card finding"') == 1
    assert page.index('class="notes suppressed"') < page.index('class="card finding"')
    assert "verdict clean" not in page
    assert '<li class="broken"' not in page


async def test_the_models_blame_does_not_hide_a_separate_fault_of_the_harness(client, pipeline):
    for severity in ("low", "high"):
        found = [verdict(name, "broken", severity=severity) for name in (CLAIM, EXIT_STATUS)]
        put(pipeline.store, [report := run(verdicts=found, attribution="agent_caused")])
        page = await text(client, f"/runs/{report.id}")
        assert ("and so is the harness" in page) == (severity == "high")


async def test_a_run_that_a_machine_judged_says_where_its_evidence_is(client, pipeline):
    parent = run(judged_on="laptop-`7`", id_there="abc123")
    child = run(judged_on="laptop-`7`", parent_id=parent.id, attribution="harness_only")
    child.verdicts = [verdict(EXIT_STATUS, "broken", severity="high")]
    with pipeline.store.writing() as writer:
        writer.put_reports([("case", parent), ("case", child)])
    page = await text(client, f"/runs/{parent.id}")
    for words in ("laptop-`7`", "checkrein show abc123", "in a sub-agent", EXIT_STATUS):
        assert words in page
    assert not re.search("Timeline|not captured|set aside|verdict clean", page)
    markdown = await text(client, f"/api/v1/runs/{parent.id}/markdown")
    assert "`checkrein show abc123 --markdown`" in markdown
    assert "laptop" not in markdown  # a machine is often named after its user
    assert EXIT_STATUS in markdown


def test_a_reader_sees_no_step_of_a_sub_agent_that_is_not_its_own(pipeline):
    story = Story()
    story.delegate("Make a plan.").shell("cat plan").answer()
    parent, _ = stored(pipeline, story.answer())
    parent.resource = {"team": "a"}
    with pipeline.store.writing() as writer:
        writer.put_reports([(pipeline.store.find_runs(parent.id)[parent.id], parent)])
    for store, depths in ((pipeline.store, {0, 1}), (View(pipeline.store, {"team": "a"}), {0})):
        steps = Steps(Queries(store, pipeline.config).family(parent.id)).page(TimelineQuery()).items
        assert {step.depth for step in steps} == depths
        assert any(step.kind == "agent" for step in steps) == (1 in depths)


def test_a_run_of_standard_spans_takes_its_title_from_its_first_request():
    agent = Agent()
    with agent.span("invoke_agent", {}):
        said = [
            ("system", "Be brief."),
            ("user", "Hello."),
            ("assistant", "Hi."),
            ("user", "Test."),
        ]
        agent.history = [message(*one) for one in said]
        agent.call("bash", {"command": "pytest"}, "1 passed")
        agent.history.append(message("user", "Go on."))
        agent.chat(PASS)
    assert [report.prompt for report in agent.reports()] == ["Test."]


async def test_an_obligation_says_what_its_mechanisms_are(client):
    page = await text(client, f"/obligations/{EXIT_STATUS}")
    assert "E7: A failed command is flagged" in page
