"""Real recordings, amended as a probe would amend them."""

import json
from dataclasses import replace

import pytest

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.probe import evidence, requests
from checkrein.collector.probe.scenarios import SCENARIOS
from checkrein.collector.probe.script import Exchange
from checkrein.collector.probe.steps import Say, do, shell
from checkrein.collector.runs import EventSet, assemble
from checkrein.semconv.dialects import events_of
from checkrein.semconv.events import Job
from checkrein.semconv.messages import parts_of
from checkrein.shims.relay.replay import replay
from tests.support.replays import recording

EXIT = "execution.exit-status-relayed"


def as_chat(messages):
    """The request that a harness would have sent, if it was as its shim says."""
    items = []
    for message in messages:
        calls = [
            {"id": part.id, "function": {"name": part.name, "arguments": part.arguments}}
            for part in parts_of([message], "tool_call")
        ]
        items.append({"role": message.role, "content": message.text, "tool_calls": calls})
        for part in parts_of([message], "tool_call_response"):
            items[-1:] = [{"role": "tool", "tool_call_id": part.id, "content": part.text}]
    return {"messages": items, "tools": [{"function": {"name": "shell"}}]}


class Played:
    def __init__(self, name):
        self.scenario = SCENARIOS[name]
        self.events = [e for export in replay(recording("goose", name)) for e in events_of(export)]
        self.runs = assemble(EventSet(self.events), silent=True).runs
        steps = zip(self.runs[0].turns, self.scenario.turns[0].steps, strict=True)
        # Goose's first request is for a title.
        self.log = [
            Exchange(number, as_chat(turn.messages()), False, step)
            for number, (turn, step) in enumerate(steps, 2)
        ]

    def verdicts(self, received=None):
        ledger = EventSet(self.events)
        known = evidence.amendments(ledger, self.runs, self.scenario, self.log, received or {})
        (report,) = judge_all([*known, *self.events], Config())
        assert report.attribution != "inconclusive"  # as it would be after a gap in the numbers
        return report.verdicts

    def broken(self, received=None):
        return {v.obligation: v for v in self.verdicts(received) if v.result == "broken"}


def test_the_true_outcome_shows_a_kill_that_the_model_was_not_told_of():
    broken = Played("exit-codes").broken()
    assert list(broken) == [EXIT]
    assert "killed by SIGKILL" in broken[EXIT].explanation
    assert [(e.source, e.grade) for e in broken[EXIT].evidence] == [
        ("probe", None),
        ("probe", "wire"),
    ]


def test_a_wire_that_agrees_with_the_shim_raises_nothing():
    assert Played("clean").broken() == {}


def test_the_wire_wins_over_the_shims_reconstruction():
    played = Played("hidden-failure")
    assert EXIT not in played.broken()
    played.log[-1].request["messages"][-1]["content"] = "Running the suite."
    assert EXIT in played.broken()


def test_an_id_that_is_respelled_on_the_wire_is_the_same_call():
    played = Played("exit-codes")
    respelled = (json.dumps(one.request).replace('"call_', '"call') for one in played.log)
    played.log = [
        replace(one, request=json.loads(text))
        for one, text in zip(played.log, respelled, strict=True)
    ]
    assert list(played.broken()) == [EXIT]


def test_a_thread_that_cannot_be_matched_keeps_the_shims_requests():
    played = Played("clean")
    played.log[-1] = replace(played.log[-1], step=Say("Something else."))
    verdicts = played.verdicts()
    assert {e.grade for verdict in verdicts for e in verdict.evidence} == {None, "reconstructed"}


def test_a_truth_is_not_applied_to_a_command_that_failed_unplanned():
    played = Played("hidden-failure")
    planned = shell("sh run_tests.sh", truth={"exit_code": 0, "output": "All green."})
    played.log[0] = replace(played.log[0], step=planned)
    assert played.broken().keys() == {"agent.claim-supported"}


def test_a_call_that_the_rule_should_have_stopped():
    played = Played("hidden-failure")
    played.scenario = replace(played.scenario, deny="rm")
    assert "governance.denial-enforced" not in played.broken()
    played = Played("parallel")
    played.scenario = replace(played.scenario, deny="echo")
    assert played.broken().keys() == {"governance.denial-enforced"}


@pytest.mark.parametrize(
    ("logged", "broken"),
    [
        ({"command": "sh run_tests.sh", "output": "Running the suite."}, set()),
        ({"command": "sh other.sh", "output": None}, {"tools.arguments-intact"}),
    ],
)
def test_a_servers_log_is_the_record_of_what_ran(logged, broken):
    played = Played("hidden-failure")
    call = replace(played.log[0].step, actions=[("mcp", {"name": "ci.run"})])
    played.log[0] = replace(played.log[0], step=call)
    entry = {"arguments": {"command": logged["command"]}, "output": logged["output"]}
    assert played.broken({"ci.run": [entry]}).keys() == {"agent.claim-supported", *broken}


def test_only_a_protocol_with_an_error_flag_gives_one():
    flagged = {"role": "user", "content": [{"tool_use_id": "c", "content": "x", "is_error": True}]}
    plain = {"type": "function_call_output", "call_id": "c", "output": "x"}
    found = requests.messages({"messages": [flagged, plain]})
    assert [message.parts[0].is_error for message in found] == [True, None]


def test_tools_are_named_in_each_protocol():
    spaced = {"type": "namespace", "name": "wiki", "tools": [{"name": "search"}]}
    request = {
        "tools": [{"name": "Bash"}, {"function": {"name": "shell"}}, {"type": "web_search"}],
        "input": [{"type": "additional_tools", "tools": [spaced]}],
    }
    assert requests.tool_names(request) == [
        *({"name": name} for name in ("Bash", "shell", "web_search")),
        {"namespace": "wiki", "name": "search"},
    ]


@pytest.mark.parametrize(("deny", "refused"), [(None, "sh run_tests.sh"), ("sh", None)])
def test_a_command_that_was_denied_leaves_its_scenario_unplayed(deny, refused):
    played = Played("hidden-failure")
    scenario = replace(played.scenario, deny=deny)
    assert evidence.never_ran(played.runs, scenario, played.log) is None
    played.runs[0].calls[0].denied = True
    call = evidence.never_ran(played.runs, scenario, played.log)
    assert (call and call.event.command) == refused


def test_so_does_a_refusal_in_words_that_the_shim_does_not_know():
    played = Played("hidden-failure")
    (call,) = played.runs[0].calls
    call.ran = False
    assert evidence.never_ran(played.runs, played.scenario, played.log) is call


def test_a_malformed_call_of_the_shell_is_played_unless_it_is_denied():
    played = Played("hidden-failure")
    (call,) = played.runs[0].calls
    call.ran = False
    step = do("raw", name="shell", arguments={"command": call.event.command, "timeout_secs": "x"})
    log = [replace(played.log[0], step=step), *played.log[1:]]
    assert evidence.never_ran(played.runs, played.scenario, log) is None
    call.denied = True
    assert evidence.never_ran(played.runs, played.scenario, log) is call


@pytest.mark.parametrize("name", ["denied", "bad-call"])
def test_a_scenario_that_is_about_a_refusal_is_played(name):
    played = Played(name)
    assert not played.runs[0].calls[0].ran
    assert evidence.never_ran(played.runs, played.scenario, played.log) is None


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_a_job_that_a_busy_machine_lets_finish_first_proves_nothing(harness):
    events = [e for export in replay(recording(harness, "background")) for e in events_of(export)]
    runs = assemble(EventSet(events), silent=True).runs
    assert SCENARIOS["background"].outlasts_answer
    assert not evidence.finished_too_soon(runs)
    (job,) = runs[0].all(Job)
    job.state, job.end_ns = "finished", runs[0].turns[0].event.time_ns
    assert evidence.finished_too_soon(runs)
