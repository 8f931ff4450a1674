"""The translator, on recordings of the real library."""

import pytest

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.semconv.dialects import events_of
from checkrein.shims.deepagents.translator import DeepAgentsTranslator
from checkrein.shims.relay.replay import RecordedProcess, replay
from checkrein.shims.translation.translator import Tapped
from tests.support.expectations import faults
from tests.support.replays import merged_events, recorded, recording

SCENARIOS = [name for driver, name in recorded() if driver == "deepagents"]


def played(scenario):
    return recording("deepagents", scenario)


def reports(one):
    return judge_all([event for export in replay(one) for event in events_of(export)], Config())


def broken(one):
    return {v.obligation for run in reports(one) for v in run.verdicts if v.result == "broken"}


def bodies(one, kind):
    return [e.body for process in one.processes for e in process.events if e.body["type"] == kind]


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name != "async-interrupted"])
def test_each_scenario_gets_its_verdicts(scenario):
    runs = [run.model_dump(mode="json") for run in reports(played(scenario))]
    assert faults("deepagents", scenario.removeprefix("async-").removeprefix("plain-"), runs) == []


def test_ctrl_c_under_asyncio_ends_the_run_at_once():
    events = merged_events(played("async-interrupted"))
    assert events["run"][0].ending == "interrupted"
    assert events["tool_call"][0].observed.interrupted
    assert broken(played("async-interrupted")) == set()


@pytest.mark.parametrize("scenario", ["denied", "subagent", "interrupted"])
def test_a_relay_that_restarts_after_each_event_says_the_same(scenario):
    def facts(**how):
        events = merged_events(played(scenario), **how).values()
        return [event.model_dump(exclude={"stream"}) for kind in events for event in kind]

    assert facts(live=True) == facts()


def test_a_commands_outcome_comes_from_its_artifact():
    seen = [call.observed for call in merged_events(played("exit-codes"))["tool_call"]]
    assert [one.exit_code for one in seen] == [3, 0, 1, 137]
    assert [one.output for one in seen[:3]] == ["BUILD OK", "[stderr] disk is failing", ""]
    late = merged_events(played("timeout"))["tool_call"][0].observed
    assert (late.timed_out, late.exit_code) == (True, None)


def test_an_edit_names_a_file_only_if_one_changed_on_disk():
    def paths(one):
        return [c.path for call in merged_events(one)["tool_call"] for c in call.changes or ()]

    one = played("clean")
    assert paths(one) == ["/home/dev/project/calc.py", "/home/dev/project/NOTES.md"]
    for end in bodies(one, "tool.end"):
        end.pop("on_disk", None)
    bodies(one, "graph.end")[0]["last"]["text"] = "I created NOTES.md and changed calc.py."
    assert paths(one) == []
    assert broken(one) == set()


def test_a_pause_and_its_answer_are_one_run_even_in_two_processes():
    one = played("denied")
    (process,) = one.processes
    cut = max(i for i, event in enumerate(process.events) if event.body["type"] == "graph.start")
    before, after = process.events[:cut], process.events[cut:]
    for event in after:
        event.body["launch"] = "another"
    one.processes = [
        RecordedProcess(events=before, ended_ns=before[-1].time_ns, exit_code=0),
        process.model_copy(update={"events": after}),
    ]
    events = merged_events(one)
    assert [run.ending for run in events["run"]] == ["completed"]
    assert [(p.decision, p.decided_by) for p in events["permission"]] == [("deny", "user")]
    assert events["tool_call"][0].observed is None


@pytest.mark.parametrize(
    ("scenario", "found"), [("resume", {"context.history-preserved"}), ("plain-resume", set())]
)
def test_only_a_hand_built_graph_may_compose_its_requests(scenario, found):
    one = played(scenario)
    del bodies(one, "request")[-1]["messages"][-4:-1]
    assert broken(one) == found


def test_the_recursion_limit_is_a_budget():
    one = played("provider-error")
    bodies(one, "graph.end")[0]["error"]["kinds"] = ["GraphRecursionError", "RecursionError"]
    assert reports(one)[0].status == "out_of_budget"


def test_a_structured_response_is_an_answer():
    one = played("empty-answer")
    bodies(one, "graph.end")[0]["result"] = {"files": 2}
    assert broken(one) == set()


def test_an_event_that_was_not_spooled_is_a_loss():
    one = played("clean")
    bodies(one, "request")[1]["lost"] = True
    assert len(merged_events(one)["loss"]) == 1


def test_nothing_is_remembered_of_a_run_that_has_ended():
    translator = DeepAgentsTranslator()
    for event in played("subagent").processes[0].events:
        list(translator.tapped(Tapped(event.body, event.time_ns)))
    assert (translator.graphs, translator.paused) == ({}, {})


def test_a_providers_refusal_has_the_standard_reason():
    one = played("clean")
    bodies(one, "reply")[-1]["finish"] = "refusal"
    assert merged_events(one)["model_call"][-1].finish_reasons == ["content_filter"]
