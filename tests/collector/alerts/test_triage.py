"""Suppressions and false alarms through the API: what the store and the alerts then say."""

import html
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl

from checkrein.collector.cli.check import _suppressions_of_the_home
from checkrein.collector.processor import sweeping
from checkrein.collector.render.terminal.findings import summary
from checkrein.collector.render.terminal.run_list import run_list
from checkrein.collector.render.terminal.run_page import run_page
from checkrein.collector.render.terminal.text import console
from checkrein.collector.store import incidents, listing, suppressions, tables
from checkrein.collector.store.feed import Feed, changes_in
from checkrein.collector.web.queries import Queries
from tests.collector.alerts.test_findings import EXIT_STATUS, hidden_failure
from tests.support.reporting import Machine
from tests.support.stories import Story

KNOWN = {"obligation": EXIT_STATUS, "reason": "Fixed upstream"}
FAULT = hidden_failure().answer()


def blames(collector, key):
    return {key(run): run.attribution for run in collector.store.reports()}


def endings(posts):
    return [(post["type"], post["data"]["resolved_as"]) for post in posts]


def finding_of(run):
    return next(verdict for verdict in run.verdicts if verdict.obligation == EXIT_STATUS)


async def test_a_range_is_suppressed_at_once_and_comes_back_when_undone(
    collector, site, monkeypatch
):
    monkeypatch.setattr(sweeping, "RUNS_AT_ONCE", 2)
    collector.start()
    for version in ("1.7.0", "1.9.0", "1.10.0"):
        collector.tell(FAULT, service_version=version)
    assert len(collector.after(5)) == 3
    web, before, head = await site(), collector.store.reports(), Feed(collector.store).head()
    made = await web.post("/suppressions", **KNOWN, version=">=1.8, <=1.10")
    assert await web.post("/suppressions", **KNOWN, version=">=1.8, <=1.10") == made
    assert (await web.get("/suppressions"))["items"] == [made]
    assert (made["created_by"], made["status"], made["pending"]) == ("admin", "in_force", False)
    assert blames(collector, lambda run: run.harness.version) == {
        "1.7.0": "harness_only",
        "1.9.0": "clean",
        "1.10.0": "clean",
    }
    assert len((await web.get(f"/runs?obligation={EXIT_STATUS}"))["items"]) == 1
    changes = [one for item in Feed(collector.store).read(head) for one in changes_in(item)]
    assert [(v.suppressed, v.revision) for c in changes for v in c.withdrawn] == [
        ("Fixed upstream", 1)
    ] * 2
    assert [finding_of(change.report).revision for change in changes] == [2, 2]
    posts = collector.after(1)
    assert endings(posts) == [("incident.resolved", "suppressed")] * 2
    assert posts[0]["data"]["resolution"] == "It has been suppressed: Fixed upstream"

    monkeypatch.setenv("CHECKREIN_HOME", str(collector.home.root))
    gated = [_suppressions_of_the_home().applied(run).attribution for run in before]
    assert gated == [run.attribution for run in collector.store.reports()]

    assert collector.tell(FAULT, service_version="1.9.0").after(5) == []
    assert (await web.undo(made))["undone_by"] == "admin"
    assert {run.attribution for run in collector.store.reports()} == {"harness_only"}
    assert endings(collector.after(1)) == [("incident.opened", None)] * 2
    assert (await web.get("/suppressions"))["items"] == []
    assert [one["status"] for one in (await web.get("/suppressions?ended=true"))["items"]] == [
        "undone"
    ]


async def test_an_expiry_brings_findings_back_and_alerts_only_of_recent_ones(collector, site):
    until = datetime.fromtimestamp(collector.now / 1e9 + 7200, UTC).isoformat()
    configured = KNOWN | {"version": "1", "until": until}
    collector.start(config={"suppressions": [configured]})
    web = await site()
    await web.post("/suppressions", **KNOWN, version="2", until=until)
    listed = (await web.get("/suppressions"))["items"]
    assert [one["source"] for one in listed] == ["api", "configuration"]
    assert collector.tell(FAULT, service_version="1").after(7000) == []
    assert collector.tell(FAULT, service_version="2").after(100) == []
    assert {run.attribution for run in collector.store.reports()} == {"clean"}
    assert [post["data"]["harness_version"] for post in collector.after(101)] == ["2"]
    assert {run.attribution for run in collector.store.reports()} == {"harness_only"}
    with collector.store.writing() as writer:
        suppressions.drop_old(writer, collector.now)
    assert suppressions.read(collector.store) == []


async def test_a_false_alarm_is_one_finding_and_outlasts_its_runs_next_evaluation(collector, site):
    story = hidden_failure()
    collector.start().append(story.exports("going-on"))
    assert collector.tell(FAULT).heard(5) == [("opened", 2)]
    web, (first, second) = await site(), sorted(collector.store.reports(), key=lambda r: r.settled)
    await web.post(
        "/false-alarms", run=first.id, verdict=finding_of(first).id, reason="It was told"
    )
    collector.append(story.answer().exports("going-on"))
    assert collector.after(5) == []
    assert blames(collector, lambda run: run.id) == {first.id: "clean", second.id: "harness_only"}
    assert (await web.get("/incidents"))["items"][0]["runs"] == [second.id]
    await web.post("/false-alarms", run=second.id, verdict=finding_of(second).id)
    assert endings(collector.after(1)) == [("incident.resolved", "false_alarm")]
    assert (await web.get("/incidents"))["resolved"][0]["count"] == 2


async def test_a_false_alarm_on_a_machines_verdict_outlasts_a_recheck(collector, site, tmp_path):
    collector.start()
    for name in ("one", "two"):
        with Machine(tmp_path / name) as machine:
            collector.append(machine.judge(FAULT.exports()))
    [post] = collector.after(5)
    assert "checkrein show" in post["data"]["where_to_look"]
    web, (first, second) = await site(), collector.store.reports()
    await web.post("/false-alarms", run=first.id, verdict=finding_of(first).id)
    list(collector.processor.recheck())
    assert blames(collector, lambda run: run.id) == {first.id: "clean", second.id: "harness_only"}


async def test_a_rate_of_a_suppressed_obligation_resolves_as_suppressed(collector, site):
    rate = {"name": "r", "of": "broken", "obligation": EXIT_STATUS, "above": 0.1, "min_runs": 3}
    collector.start(rates=[rate], findings={"enabled": False})
    assert collector.tell(FAULT, 3).heard(20) == [("opened", 3)]
    await (await site()).post("/suppressions", **KNOWN)
    assert endings(collector.after(1)) == [("incident.resolved", "suppressed")]


async def test_a_pinned_token_sees_and_changes_only_its_own(collector, site):
    collector.start().tell(FAULT, team="a", host_name="mine").tell(FAULT, team="b").after(5)
    web = await site()
    [whole], [own] = [(await web.get("/incidents", token))["items"] for token in ("admin", "a")]
    assert (whole["count"], whole["attributes"]) == (2, {"team": {"a": 1, "b": 1}})
    assert (own["count"], own["attributes"], own["machines"]) == (
        1,
        {"team": {"a": 1}},
        {"mine": 1},
    )
    [theirs] = [run for run in collector.store.reports() if run.id not in own["runs"]]
    assert theirs.id[:8] not in await web.ask("GET", f"/incidents/{own['id']}", 200, "a")

    alarm = {"run": theirs.id, "verdict": finding_of(theirs).id}
    await web.post("/false-alarms", 404, "a", **alarm)
    await web.post("/suppressions", 403, "a", **KNOWN, attributes={"team": "b"})
    made = await web.post("/suppressions", token="a", **KNOWN)
    assert blames(collector, lambda run: run.resource["team"]) == {
        "a": "clean",
        "b": "harness_only",
    }
    assert collector.after(1) == []
    assert (await web.get("/incidents", "a"))["items"] == []
    await web.ask("GET", f"/incidents/{own['id']}", 404, "a")
    assert (await web.get("/suppressions", "b"))["items"] == []
    await web.undo(made, 404, "b")

    marked = await web.post("/false-alarms", **alarm)
    for_all = await web.post("/suppressions", obligation="agent.*", reason="Noisy")
    assert {one["id"] for one in (await web.get("/suppressions", "a"))["items"]} == {
        made["id"],
        for_all["id"],
    }
    await web.undo(for_all, 403, "a")
    await web.undo(marked, 404, "a")
    await web.undo(marked, 200, "b")


async def test_a_page_offers_only_what_its_reader_can_do_and_leads_to_no_dead_end(collector, site):
    collector.start().tell(FAULT, team="a").tell(FAULT, team="b").after(5)
    web = await site()
    assert "<form" not in await web.ask("GET", "/suppressions/new", 200, "read")
    [incident] = (await web.get("/incidents", "a"))["items"]
    page = await web.ask("GET", f"/incidents/{incident['id']}", 200, "a")
    form = dict(parse_qsl(html.unescape(re.search(r'suppressions/new\?([^"]+)', page)[1])))
    assert "In force" in await web.ask("POST", "/suppressions", 200, "a", data=form | KNOWN)

    await web.post("/suppressions", **KNOWN)
    [theirs] = (await web.get("/runs", "b"))["items"]
    for token in ("b", "admin"):
        page = await web.ask("GET", f"/runs/{theirs['id']}", 200, token)
        assert ("Undo suppression" in page) == (token == "admin")


async def test_it_takes_the_right_and_sound_input(collector, site):
    collector.start()
    web = await site()
    for token in ("read", "send"):
        await web.post("/suppressions", 403, token, **KNOWN)
        await web.ask("POST", "/suppressions", 403, token, data=KNOWN)
    await web.ask("POST", "/suppressions", 403, data=KNOWN, headers={"Origin": "https://a.example"})
    for wrong, named in [
        ({"obligation": "execution.exit-status"}, f"did you mean `{EXIT_STATUS}`"),
        ({"harness": "claude"}, "did you mean `claude-code`"),
        ({"until": "2020-01-01"}, "already past"),
        ({"version": ">=2, <1"}, "no version"),
        *(({"version": v}, "for several") for v in ("1.8.x", "1.8, 1.9", "1.8-1.10", "≥1.8", "2+")),
        ({"reason": " "}, "reason"),
        ({"reason": "x" * 501}, "reason"),
        ({"id": "1"}, "id: not one of"),
    ]:
        assert named in (await web.post("/suppressions", 400, **KNOWN | wrong))["error"]
    await web.undo({"id": "a%00"}, 404)
    assert suppressions.read(collector.store) == []


async def test_the_form_takes_an_odd_version_of_a_run_and_a_value_with_a_comma(collector, site):
    collector.start().tell(FAULT, service_version="2.1 (beta)", team="search, ads").work()
    form = KNOWN | {
        "version": "2.1 (beta)",
        "attributes": "team = search, ads, service.name=opencode",
    }
    await (await site()).ask("POST", "/suppressions", 200, data=form)
    assert [run.attribution for run in collector.store.reports()] == ["clean"]


async def test_a_run_is_never_green_for_its_findings_being_suppressed(collector, site, capsys):
    parent = Story()
    parent.delegate("Test it.", told="Done.").shell("make", "Running", 1, told="Running").answer(
        "Done."
    )
    collector.start().tell(parent.answer()).after(5)
    web, (root, child) = await site(), collector.store.reports()
    [incident] = (await web.get("/incidents"))["items"]

    def listed():
        reports = collector.store.reports()
        console().print(run_list(reports, listing.blames(collector.store, [root.id, child.id])))
        return capsys.readouterr().out

    assert (root.attribution, listed().count("harness_only")) == ("clean", 2)
    made = await web.post("/suppressions", **KNOWN)
    assert listed().count("suppressed") == 2
    collector.after(1)
    for path in ("/runs?roots=false", "/sessions/s0", f"/incidents/{incident['id']}"):
        page = await web.ask("GET", path, 200)
        assert set(re.findall(r'class="blame \w+">([^<]+)', page)) == {"Suppressed"}
    counted = (await web.get("/report"))["overall"]["attribution"]
    assert {blame: runs for blame, runs in counted.items() if runs} == {"suppressed": 1}
    overview = await web.ask("GET", "/", 200)
    assert "Nothing broken</span> <b>0</b>" in overview
    assert "Suppressed</span> <b>1</b>" in overview
    assert "&amp;attribution=suppressed" in await web.ask("GET", "/report", 200)
    for query, runs in (("clean&roots=true", 0), ("suppressed&roots=true", 1), ("suppressed", 2)):
        assert len((await web.get(f"/runs?attribution={query}"))["items"]) == runs
    assert "<b>any harness</b>" in await web.ask("GET", f"/obligations/{EXIT_STATUS}", 200)
    assert "any harness" not in await web.ask("GET", "/obligations/agent.no-loop", 200)
    family = Queries(collector.store, collector.config).family(root.id)
    console().print(run_page(family))
    assert re.findall("Blame: .*", capsys.readouterr().out) == [
        "Blame: nobody (clean). Its findings are suppressed."
    ]
    console().print(summary(family.sub_agents[0]))
    assert "No findings, but for 1 suppressed." in capsys.readouterr().out
    await web.ask("DELETE", f"/api/v1/suppressions/{made['id']}", 200)
    assert listed().count("harness_only") == 2


async def test_an_incidents_example_is_no_false_alarm(collector, site):
    story = Story()
    for command in ("make one", "make two"):
        story.shell(command, "Running", 1, told="Running")
    collector.start().tell(story.answer()).after(5)
    web, [run] = await site(), collector.store.reports()
    await web.post("/false-alarms", run=run.id, verdict=finding_of(run).id)
    [incident] = (await web.get("/incidents"))["items"]
    page = await web.ask("GET", f"/incidents/{incident['id']}", 200)
    assert ("make one" in page, "make two" in page) == (False, True)
    assert f"obligations/{EXIT_STATUS}?harness=opencode" in page


async def test_every_kind_of_incident_has_a_page_with_its_runs(collector, site):
    collector.start(rates=[{"name": "r", "below": 0.9, "min_runs": 5}], silence={"minutes": 1})
    collector.tell(FAULT, host_name="one").tell(Story().shell("ls"), host_name="two")
    for number in range(8):
        collector.tell(Story().die("API Error: 529 Overloaded"), host_name=f"ci-{number}")
    told = {post["data"]["kind"]: post["data"] for post in collector.after(100)}
    assert told.keys() == {"obligation", "rate", "silence", "failure"}
    web = await site()
    for one in (await web.get("/incidents"))["items"]:
        assert one["count"] == told[one["kind"]]["count"] == len(one["machines"])
        assert told[one["kind"]]["incident_url"].endswith(path := f"/incidents/{one['id']}")
        runs = (await web.get(f"/runs?incident={one['id']}"))["items"]
        assert {run["id"] for run in runs} == set(one["runs"])
        assert f"runs/{told[one['kind']]['run_id']}" in await web.ask("GET", path, 200)
    collector.after(4000)
    listed = await web.get("/incidents")
    assert (listed["items"], {one["resolved_as"] for one in listed["resolved"]}) == (
        [],
        {"subsided"},
    )
    with collector.store.writing() as writer:
        writer.drop_oldest_cases(100, collector.now)
        incidents.drop_old(writer, collector.now + 1)
    assert not collector.store.rows(tables.incident_runs.select())
    assert (await web.get("/incidents"))["resolved"] == []
