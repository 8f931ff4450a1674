"""A machine judges its runs and sends the verdicts. The centre takes them as its own."""

import json
import time
from contextlib import ExitStack

import msgspec
import pytest

from checkrein.collector.receivers.ingest import BadRequest, _decode, _Request
from checkrein.collector.service.endpoint import Endpoint
from checkrein.collector.store.feed import Feed, changes_in
from checkrein.collector.web.resources import Score
from checkrein.collector.web.scoring import evaluation_of
from checkrein.exporters.otlp.verdicts import VerdictEncoder
from checkrein.semconv import attributes, events, ids, reported
from checkrein.semconv.otlp.values import EXPORTS, read_value, write_value
from checkrein.semconv.redaction.reports import resource_without_content, without_content
from checkrein.shims.home import Home
from checkrein.shims.identity.choices import Choices
from tests.collector.doctor.test_doctor import typed
from tests.support.reporting import Collector, Machine, conclusions, reports_in
from tests.support.senders import sent_by
from tests.support.stored_runs import hidden_failure
from tests.support.stories import Story

HIDDEN, CLAIM = "execution.exit-status-relayed", "agent.claim-supported"
TASK = "agent.task-verified"
HOUR = 3600


@pytest.fixture
def make(tmp_path):
    with ExitStack() as stack:
        yield lambda kind, name, **config: stack.enter_context(kind(tmp_path / name, **config))


def misled():
    story = Story("Mend the zebra.", agent_name="zebra", task="Mend the zebra.")
    story.shell("pytest zebra/", "zebra.py ..", 1, told="zebra.py ..", id="zebra")
    return story.answer("The zebra is mended, and all tests pass.")


def under_way():
    return Story().shell("ls", "a")


def summed(collector):
    return [conclusions(run.model_dump()) for run in collector.runs()]


def found(updates):
    return sorted(verdict.obligation for update in updates for verdict in update.found)


def test_the_centre_has_the_machines_verdicts_and_nothing_that_anyone_wrote(make):
    machine, centre = make(Machine, "machine"), make(Collector, "centre")
    dies = Story("zebra").shell("zebra", "", None, told="", observed={"signal": "zebra"})
    sent = machine.judge([*misled().exports(), *dies.die("zebra is down").exports("other")])
    assert not [export for export in sent if b"zebra" in export.SerializeToString()]
    assert {CLAIM, HIDDEN} <= set(found(centre.take(sent)))
    assert summed(centre) == summed(machine)
    assert "harness_verified" in {run.attribution for run in centre.runs()}
    for run, own in zip(centre.runs(), machine.runs(), strict=True):
        assert run.where_to_look.endswith(f"checkrein show {own.id}")
        assert run.resource[attributes.MACHINE_ID] == machine.home.machine_id
        assert (own.judged_on, own.prompt is None) == (None, False)
    assert not centre.take(sent)
    assert not list(centre.recheck())


def test_a_run_that_came_through_no_shim_gets_the_attributes_of_the_install(make):
    machine, given = make(Machine, "machine"), {"team": "risk and fraud", "host.name": "desk-7"}
    Choices(attributes=given).save(machine.home)
    sent = reports_in(machine.judge(misled().exports()))
    assert sent
    assert all(one.report.resource.items() >= given.items() for one in sent)


def test_exported_verdicts_hang_under_a_span_for_their_run(make):
    centre = make(Collector, "centre")
    centre.take(make(Machine, "machine").judge(misled().exports()))
    changes = [one for item in Feed(centre.store).read(0) for one in changes_in(item)]
    _, made = VerdictEncoder("centre").batches(changes, 0)
    export = EXPORTS["traces"].FromString(made.body)
    *verdicts, run = export.resource_spans[0].scope_spans[0].spans
    assert (run.name, {span.parent_span_id for span in verdicts}) == ("invoke_agent", {run.span_id})
    assert f"broken {HIDDEN}" in {span.name for span in verdicts}
    assert not make(Collector, "next").take([export])


def test_only_chosen_and_known_attributes_of_a_resource_leave():
    sdk = {"telemetry.sdk.name": "x", "team": "a", "process.command_args": "a b", "ask": "a b"}
    assert [*resource_without_content(sdk, ["team"])] == ["telemetry.sdk.name", "team"]
    shim = {attributes.MACHINE_ID: "1", attributes.CHOSEN: "team", "team": "a"}
    assert resource_without_content(shim | {"ask": "a b"}, []) == shim


def test_a_model_with_spaces_is_named_or_at_least_told_apart(make):
    titles = ["Claude Sonnet 4.5", "Gemini 3 Pro (High)", "Llama 3.1 70B", "GPT-4o mini"]
    texts = ["Claude, mend the zebra", "GPT 5 zebra", "/home/zebra/7b.gguf", "z e b r a"]
    stories = {name: Story().answer() for name in (*titles, *texts)}
    for name, story in stories.items():
        for call in (event for event in story.events if event.kind == "model_call"):
            call.model = name
    exports = [export for name, story in stories.items() for export in story.exports(name)]
    sent = make(Machine, "machine").judge(exports)
    (centre := make(Collector, "centre")).take(sent)
    digests = {ids.digest(16, text) for text in texts}
    assert {run.model for run in centre.runs()} == {*titles, *digests}


def test_a_packages_explanation_stays_on_the_machine():
    report = misled().report()
    told = {one.obligation: one.explanation for one in without_content(report, [CLAIM]).verdicts}
    assert [
        one.obligation for one in report.verdicts if one.explanation != told[one.obligation]
    ] == [CLAIM]


def test_a_withdrawal_comes_out_the_same_in_any_order(make):
    machine, story = make(Machine, "machine"), Story()
    story.shell("deploy", "done")
    story.add(events.Permission, call=story.last.id, decision="deny", decided_by="policy")
    first = machine.judge(story.answer().exports())
    story.add(events.Permission, id=story.events[-2].id, call=story.last.id, decision="allow")
    second = machine.judge(story.exports())
    in_order, reversed_ = make(Collector, "in order"), make(Collector, "reversed")
    assert found(in_order.take(first)) == ["governance.denial-enforced"]
    (update,) = in_order.take(second)
    assert [one.obligation for one in update.withdrawn] == ["governance.denial-enforced"]
    assert not found([*reversed_.take(second), *reversed_.take(first)])
    assert summed(in_order) == summed(reversed_) == summed(machine)


def test_a_stand_in_run_goes_from_the_centre_too_and_its_finding_is_found_once(make):
    machine, centre = make(Machine, "machine"), make(Collector, "centre")
    whole, early = hidden_failure(), hidden_failure()
    *inner, run = spans = whole.resource_spans[0].scope_spans[0].spans
    step = spans.add(trace_id=run.trace_id, span_id=b"between!", parent_span_id=run.span_id)
    for span in inner:
        span.parent_span_id = step.span_id
    early.CopyFrom(whole)
    del early.resource_spans[0].scope_spans[0].spans[-2:]
    updates = centre.take(machine.judge([early]))
    (stand_in,) = centre.runs()
    updates += centre.take(machine.judge([whole]))
    assert summed(centre) == summed(machine)
    assert stand_in.id != centre.runs()[0].id
    assert found(updates).count(HIDDEN) == 1


def test_the_centres_configuration_counts_and_the_machines_suppressions_do_not(make, tmp_path):
    machine = make(Machine, "machine", suppressions=[{"obligation": "*", "reason": "zebra"}])
    sent = machine.judge(misled().exports())
    assert not [export for export in sent if b"zebra" in export.SerializeToString()]
    config = {
        "suppressions": [{"obligation": CLAIM, "reason": "Known."}],
        "obligations": {HIDDEN: {"severity": "low"}, "tools.call-answered": "off"},
    }
    with Collector(tmp_path / "centre", **config) as centre:
        assert found(centre.take(sent)) == [HIDDEN]
        (run,) = centre.runs()
    verdicts = {one.obligation: one for one in run.verdicts}
    assert (verdicts[CLAIM].suppressed, verdicts[HIDDEN].severity) == ("Known.", "low")
    assert (run.attribution, "tools.call-answered" in verdicts) == ("harness_only", False)
    centre = make(Collector, "centre")
    assert found(centre.recheck()) == [CLAIM]
    assert centre.runs()[0].attribution == "harness_verified"


def test_what_a_recheck_on_the_machine_finds_is_marked_so(make, tmp_path):
    centre = make(Collector, "centre")
    with Machine(tmp_path / "machine", obligations={CLAIM: "off"}) as machine:
        centre.take(machine.judge(misled().exports()))
    with Collector(tmp_path / "machine") as upgraded:
        upgraded.take(seconds_later=5)
        list(upgraded.processor.recheck())
    centre.take(make(Machine, "machine").unsent())
    changes = [one for item in Feed(centre.store).read(0) for one in changes_in(item)]
    assert [(len(one.found), one.rechecked) for one in changes] == [(1, False), (1, True)]


def test_only_the_machine_makes_a_verdict_final_until_it_has_long_been_silent(make):
    machine, centre = make(Machine, "machine"), make(Collector, "centre")
    story = under_way().shell("pytest", "1 failed", 1).answer("All tests pass.")
    centre.take(machine.judge(story.begin("Go on.").exports(), seconds_later=0))
    assert not centre.take(seconds_later=HOUR + 60)
    assert not found(centre.take(seconds_later=2 * HOUR + 60))
    assert [(run.status, run.attribution) for run in centre.runs()] == [
        ("completed", "inconclusive"),
        ("abandoned", "inconclusive"),
    ]
    assert found(centre.take(machine.judge(story.answer().exports()))) == [CLAIM]
    assert [run.status for run in centre.runs()] == ["completed", "completed"]


def test_progress_is_told_now_and_then(make):
    machine, story = make(Machine, "machine"), under_way()
    assert [one.report.status for one in reports_in(machine.judge(story.exports()))] == ["running"]
    assert not machine.judge(story.shell("pwd", "/").exports())
    (last,) = reports_in(machine.judge(seconds_later=HOUR + 60))
    assert (last.report.status, last.report.tool_calls) == ("abandoned", 2)


def test_what_was_recorded_before_the_endpoint_was_set_stays(make, tmp_path):
    with Collector(tmp_path / "machine") as before:
        before.publish(misled().exports("old"))
    machine = make(Machine, "machine")
    sent = machine.judge(misled().exports("new"))
    list(machine.processor.recheck())
    assert len(machine.runs()) == 2
    assert {one.report.session_id for one in reports_in(sent + machine.unsent())} == {"new"}


def test_a_collector_that_is_its_own_endpoint_keeps_its_evidence(make):
    machine = make(Machine, "machine")
    exports = misled().exports()
    for export in exports:
        machine.relay._put(export)
    assert not machine.take(machine.judge())
    assert [run.judged_on for run in machine.runs()] == [None]


def score(collector, value, run=None, **more):
    run = run or collector.runs()[0]
    return [evaluation_of(run, Score(score=value, **more), time.time_ns())]


def test_a_score_counts_at_the_centre_as_it_does_where_the_evidence_is(make):
    machine, centre = make(Machine, "machine"), make(Collector, "centre")
    own, exports = make(Collector, "own"), Story().shell("ls", "a").answer("Done.").exports()
    centre.take(sent := machine.judge(exports))
    own.take(exports)
    own.take(seconds_later=5)

    def after(value, **more):
        told = []
        for one in (own, centre):
            updates = one.take(score(one, value, **more), seconds_later=5)
            (run,) = one.runs()
            verdicts = sorted((v.obligation, v.result, v.severity) for v in run.verdicts)
            withdrawn = [v.obligation for update in updates for v in update.withdrawn]
            told.append((run.score, run.attribution, found(updates), withdrawn, verdicts))
        assert told[0] == told[1]
        return told[1][:4]

    assert after(0.2, task="sums") == (0.2, "agent_caused", [TASK], [])
    (again,) = reports_in(sent)
    again.number += 1
    assert not centre.take([*sent, reported.export_of([again])])
    assert not list(centre.recheck())
    assert (centre.runs()[0].score, centre.runs()[0].task) == (0.2, "sums")
    assert after(1.0) == (1.0, "clean", [], [TASK])


def test_a_low_score_does_not_blame_the_agent_for_the_harnesss_fault(make):
    machine, centre = make(Machine, "machine"), make(Collector, "centre")
    story = Story().shell("pytest", "..", 1, told="..").answer("I ran it.")
    centre.take(machine.judge(story.exports()))
    assert found(centre.take(score(centre, 0.0))) == [TASK]
    assert [run.attribution for run in centre.runs()] == ["harness_candidate"]


def test_a_score_reaches_only_its_own_machines_run(make):
    centre, exports = make(Collector, "centre"), misled().exports()
    for name in ("first", "second"):
        centre.take(make(Machine, name).judge(exports))
    (second,) = [run for run in centre.runs() if run.id_there]
    centre.take(score(centre, 1.0, second))
    assert {(run.id == second.id, run.score) for run in centre.runs()} == {(True, 1), (False, None)}


def test_a_score_for_a_run_that_is_judged_here_stays_with_it(make):
    centre = make(Collector, "centre")
    centre.take(sent_by(misled().exports(), "b", "2"))
    centre.take(make(Machine, "machine").judge(misled().exports()), seconds_later=5)
    (own,) = [run for run in centre.runs() if not run.judged_on]
    centre.take(score(centre, 1.0, own), seconds_later=5)
    assert {(run.id == own.id, run.score) for run in centre.runs()} == {(True, 1), (False, None)}


def test_another_machine_cannot_amend_a_run(make):
    machine, centre = make(Machine, "machine"), make(Collector, "centre")
    centre.take(sent := machine.judge(misled().exports()))
    (true,) = reports_in(sent)
    resource = true.report.resource | {attributes.MACHINE_ID: "another"}
    clean = true.report.model_copy(update={"verdicts": [], "chains": [], "resource": resource})
    for gone in (False, True):
        updates = centre.take([reported.export_of([reported.Reported(clean, 2**62 + gone, gone)])])
        assert not [one for update in updates for one in update.withdrawn]
        assert summed(machine)[0] in summed(centre)


def test_a_hostile_or_newer_report_is_refused_and_harms_nothing(make):
    machine, centre = make(Machine, "machine"), make(Collector, "centre")
    (good,) = machine.judge(misled().exports())

    def changed(change):
        export = type(good).FromString(good.SerializeToString())
        change(export.resource_logs[-1].scope_logs[0].log_records[0])
        return export

    def with_fields(**fields):
        return changed(lambda r: r.body.CopyFrom(write_value(read_value(r.body) | fields)))

    verdict = msgspec.to_builtins(reports_in([good])[0].report.verdicts[0])
    wrong = [
        *({"id": "<b>"}, {"trace_id": "zz"}, {"started_ns": -1}, {"status": "odd"}),
        *({"cost_usd": float("nan")}, {"usage": {"input_tokens": 2**62}}, {"session_id": "other"}),
        *({"verdicts": [verdict] * 2}, {"verdicts": [verdict | {"obligation": "a\nb"}]}),
        {"verdicts": [verdict | {"explanation": "x" * 5000}]},
    ]
    newer = changed(lambda record: record.attributes[0].value.CopyFrom(write_value(2)))
    empty = changed(lambda record: record.ClearField("body"))
    with pytest.raises(BadRequest, match="upgrade this collector"):
        _decode(_Request("logs", newer.SerializeToString(), newer.ByteSize(), {}, False, None))
    for export in [*(with_fields(**fields) for fields in wrong), newer, empty]:
        receipt = centre.ingester.accept(export)
        assert (receipt.rejected, receipt.message[:14]) == (1, "a run's report")
    assert (centre.take(), centre.runs()) == ([], [])
    centre.take([with_fields(prompt="zebra", a_later_field=1)])
    assert (summed(centre), centre.runs()[0].prompt) == (summed(machine), None)


VERDICTS, CONTENT, BARE = (False, True), (True, False), (False, False)


@pytest.mark.parametrize(
    ("earlier", "options", "mode"),
    [
        (None, [], VERDICTS),
        (None, ["--no-content"], VERDICTS),
        (None, ["--content"], CONTENT),
        (True, [], CONTENT),
        (True, ["--no-content"], VERDICTS),
        (False, [], BARE),
        (False, ["--no-content"], BARE),
        (False, ["--verdicts"], VERDICTS),
    ],
)
def test_an_install_keeps_its_mode_unless_another_is_asked_for(earlier, options, mode):
    home, url = Home.find().create(), "http://127.0.0.1:9"
    if earlier is not None:
        home.endpoint.write_text(json.dumps({"version": 1, "url": url, "content": earlier}))
    typed("install", "pi", "--endpoint", url, *options)
    first = Endpoint.load(home)
    assert (first.content, first.verdicts) == mode
    typed("install", "pi", "--endpoint", url, "--token", "new")
    headers = {"Authorization": "Bearer new"}
    assert Endpoint.load(home) == first.model_copy(update={"headers": headers})
