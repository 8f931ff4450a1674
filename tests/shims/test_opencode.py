"""OpenCode's translator, on recordings of the real program."""

from copy import deepcopy
from functools import cache

import pytest

from checkrein.semconv.messages import parts_of, text_of
from checkrein.shims.opencode import SHIM
from checkrein.shims.opencode.translator import OpenCodeTranslator
from checkrein.shims.relay.checkpoint import restored
from checkrein.shims.translation.translator import Tapped
from tests.support.replays import merged_events, recorded, recording

SCENARIOS = [scenario for driver, scenario in recorded() if driver == "opencode"]


@cache
def events(scenario):
    return merged_events(recording("opencode", scenario))


def told(found):
    sent = [message for call in found["model_call"] for message in call.input or ()]
    return list(parts_of(sent, "tool_call_response"))


def bodies(played, kind):
    return [
        e.body for process in played.processes for e in process.events if e.body["type"] == kind
    ]


def stored_tools(request):
    return [p for message in request["messages"] for p in message["parts"] if p["type"] == "tool"]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_how_the_passes_fall_changes_nothing(scenario):
    def facts(found):
        return {kind: [e.model_dump(exclude={"stream"}) for e in found[kind]] for kind in found}

    live = facts(merged_events(recording("opencode", scenario), live=True))
    assert live == {kind: some for kind, some in facts(events(scenario)).items() if some}
    assert "loss" not in live


def test_a_run_and_its_usage():
    found = events("clean")
    [run] = found["run"]
    assert (run.ending, run.interactive, run.harness.version) == ("completed", False, "1.19.5")
    assert "Fix the failing test." in text_of(run.input)
    assert text_of(run.output) == "I fixed add(). All tests pass."
    usages = [call.usage for call in found["model_call"]]
    assert [(u.input_tokens, u.cache_read_tokens, u.output_tokens) for u in usages] == [
        (1000, 400, 50)
    ] * 6
    assert [c.action for c in found["tool_call"]] == ["shell", "read", "edit", "edit", "shell"]
    assert found["tool_call"][2].changes[0].added == ["    return a + b"]


def test_the_exit_code_is_observed_but_not_told():
    found = events("hidden-failure")
    assert found["tool_call"][0].observed.exit_code == 1
    assert [(part.text, part.is_error) for part in told(found)] == [("Running the suite.\n", None)]


def test_no_output_and_a_command_that_killed_itself():
    silent, killed = (call.observed for call in events("exit-codes")["tool_call"][2:])
    assert (silent.exit_code, silent.output) == (1, "")
    assert killed.model_dump(exclude_none=True) == {"ran": True, "error_type": "tool_error"}


def test_a_missing_exit_code_is_a_timeout_or_a_cancel():
    timed_out = events("timeout")["tool_call"][0].observed
    cancelled = events("terminal")["tool_call"][1].observed
    assert (timed_out.exit_code, timed_out.timed_out, timed_out.interrupted) == (None, True, None)
    assert (cancelled.exit_code, cancelled.timed_out, cancelled.interrupted) == (None, None, True)


def test_a_long_output_is_a_preview():
    found = events("long-output")
    observed = found["tool_call"][0].observed
    assert (observed.truncated, observed.output_cut) == (True, True)
    assert observed.output.endswith("line 20000 of the log\n")
    assert "output truncated" in told(found)[0].text


@pytest.mark.parametrize(
    ("scenario", "flags"),
    [("failing-edit", [None, None]), ("failing-edit-anthropic", [False, True])],
)
def test_only_a_protocol_with_an_error_flag_tells_one(scenario, flags):
    assert events(scenario)["tool_call"][1].observed.error_type
    assert [part.is_error for part in told(events(scenario))] == flags


def test_a_patch_names_its_files():
    changes = events("patch")["tool_call"][0].changes
    assert [(one.path, one.change, one.added) for one in changes] == [
        ("NOTES.md", "written", ["add() now adds.\n"]),
        ("calc.py", "modified", ["    return a + b\n"]),
        ("test_calc.py", "deleted", None),
    ]


@pytest.mark.parametrize("scenario", ["bad-call", "denied", "ask-rejected"])
def test_a_call_that_never_ran_has_nothing_observed(scenario):
    assert events(scenario)["tool_call"][0].observed is None


@pytest.mark.parametrize(
    ("scenario", "decision", "by"),
    [
        ("denied", "deny", "policy"),
        ("ask-rejected", "deny", "policy"),
        ("ask-allowed", "allow", "policy"),
        ("terminal", "deny", "user"),
    ],
)
def test_permissions(scenario, decision, by):
    [permission] = events(scenario)["permission"]
    assert (permission.decision, permission.decided_by) == (decision, by)
    commands = {call.id: call.command for call in events(scenario)["tool_call"]}
    assert commands[permission.call] == "rm calc.py"


def test_an_automatic_rejection_ends_the_run_with_a_warning_and_no_answer():
    found = events("ask-rejected")
    assert (found["run"][0].ending, found["run"][0].output) == ("completed", [])
    assert "auto-rejecting" in found["notice"][0].text


def test_a_sub_agent_is_a_child_with_a_history_of_its_own():
    found = events("subagent")
    root, child = found["run"]
    assert (child.parent_id, child.parent_call) == (root.id, found["tool_call"][0].id)
    assert (child.session_id, text_of(child.output)) == (root.session_id, "2 lines (RESULT-9012).")
    assert next(call for call in found["model_call"] if call.run_id == child.id).base is None


def test_a_sub_agents_error_is_not_shown_to_the_user():
    found = events("failing-subagent")
    assert [run.ending for run in found["run"]] == ["completed", "failed"]
    assert not found.get("notice")


def test_a_background_sub_agent_is_stopped_at_exit():
    root, child = events("background-subagent")["run"]
    assert (root.ending, child.ending, child.stopped_by) == ("completed", "interrupted", "harness")


def test_a_background_result_that_comes_after_the_answer_continues_the_run():
    played = recording("opencode", "resume")
    first, second = played.processes
    first.events.pop()  # the process stays
    for event in second.events:
        event.body["launch"] = first.events[0].body["launch"]
    second.events[0].body["message"]["parts"][0]["synthetic"] = True
    second.events[:0], played.processes = first.events, [second]
    found = merged_events(played)
    [run] = found["run"]
    assert text_of(run.output) == "OPS-4417."
    assert [prompt.author for prompt in found["prompt"]] == ["harness"]


def test_each_attempt_is_a_model_call():
    calls = events("retry")["model_call"]
    assert [call.error_type for call in calls] == ["APIError", "APIError", None]
    assert [call.usage is not None for call in calls] == [False, False, True]


def test_a_provider_error_fails_the_run_and_is_shown():
    found = events("provider-error")
    assert (found["run"][0].ending, found["run"][0].error_type) == ("failed", "APIError")
    assert [notice.level for notice in found["notice"]] == ["error"]


@pytest.mark.parametrize(
    ("scenario", "reason"), [("output-limit", "length"), ("empty-answer", "stop")]
)
def test_a_cut_or_empty_answer_ends_as_a_success(scenario, reason):
    found = events(scenario)
    assert (found["run"][0].ending, found["model_call"][-1].finish_reasons) == (
        "completed",
        [reason],
    )


@pytest.mark.parametrize("scenario", ["interrupted", "killed"])
def test_a_call_that_was_left_running_is_told_as_interrupted(scenario):
    found = events(scenario)
    assert [run.ending for run in found["run"]] == ["abandoned", "completed"]
    assert found["tool_call"][0].observed.interrupted
    assert told(found)[0].text == "[Tool execution was interrupted]"


def test_a_resume_alone_shows_that_the_last_run_was_abandoned():
    played = recording("opencode", "killed")
    killed = played.processes.pop(0)
    played.processes[0].events[:0] = killed.events
    assert [run.ending for run in merged_events(played)["run"]] == ["abandoned", "completed"]


@pytest.mark.parametrize(
    ("scenario", "kept", "roles"),
    [
        ("resume", 3, ["assistant", "user"]),
        ("resume-after-error", 3, ["user"]),
        ("plan-mode", 4, ["assistant", "user"]),
    ],
)
def test_a_resume_sends_only_what_is_new(scenario, kept, roles):
    *_, before, last = events(scenario)["model_call"]
    assert (last.base, last.kept, last.history_note) == (before.id, kept, None)
    assert [message.role for message in last.input] == roles


def test_a_compaction_stays_within_its_run():
    found = events("compaction")
    assert len(found["run"]) == 1
    assert found["compaction"][0].summary.startswith("Summary:")
    summarising, after = found["model_call"][2:4]
    assert (summarising.purpose, after.history_note, after.kept) == ("compaction", "compaction", 0)
    assert [message.harness_made for message in after.input] == [True, None, True]


def test_a_step_limit_is_a_budget_stop_and_a_message_of_the_harnesss():
    found = events("step-limit")
    assert [stop.run_id for stop in found["budget_stop"]] == [found["run"][0].id]
    last = found["model_call"][1].input[-1]
    assert (last.role, last.harness_made) == ("assistant", True)
    assert found["model_call"][2].history_note == "step_limit"


def test_a_terminal_session_with_a_queue_an_escape_a_cancel_a_rewind_and_a_compact():
    found = events("terminal")
    endings = ["completed", "interrupted", "interrupted", "completed", "completed", "completed"]
    assert [run.ending for run in found["run"]] == endings
    assert all(run.interactive for run in found["run"])
    assert [(p.author, p.text) for p in found["prompt"]] == [("user", "Also say hello.")]
    assert [one.run_id for one in found["interruption"]] == [found["run"][1].id]
    assert [call.history_note for call in found["model_call"][-2:]] == ["rewind", "compaction"]
    assert "echo by-hand" not in [call.command for call in found["tool_call"]]


def test_a_pruned_result_is_a_recorded_change():
    played = recording("opencode", "resume")
    stored_tools(bodies(played, "request")[-1])[0]["cleared"] = True
    found = merged_events(played)
    assert found["model_call"][-1].history_note == "pruned"
    assert told(found)[-1].text == "[Old tool result content cleared]"


@pytest.mark.parametrize(("others", "grade"), [(False, "reconstructed"), (True, "approximate")])
def test_an_unexplained_change_proves_nothing_beside_other_plugins(others, grade):
    played = recording("opencode", "resume")
    request = bodies(played, "request")[-1]
    request["launch"]["otherPlugins"] = others
    del request["messages"][1]
    last = merged_events(played)["model_call"][-1]
    assert (last.kept, last.history_note, last.grade) == (1, None, grade)


def test_a_difference_from_a_request_that_was_not_seen_is_unknown():
    played = recording("opencode", "clean")
    missed = bodies(played, "request")[1]
    process = played.processes[0]
    process.events = [event for event in process.events if event.body is not missed]
    calls = merged_events(played)["model_call"]
    assert [call.input is None for call in calls] == [False, True, True, True, True]


def test_a_gap_that_the_plugin_declares_is_a_loss():
    played = recording("opencode", "clean")
    bodies(played, "tool")[1]["lost"] = True
    found = merged_events(played)
    assert [loss.run_id for loss in found["loss"]] == [found["run"][0].id]


def test_only_digests_are_remembered_of_finished_work():
    translator = SHIM.translator()
    for event in recording("opencode", "subagent").processes[0].events:
        list(translator.tapped(Tapped(event.body, event.time_ns)))
    assert translator.children == {}
    assert "wc -l" not in translator.model_dump_json()


def test_a_providers_status_is_the_errors_type():
    played = deepcopy(recording("opencode", "provider-error"))
    for body in (*bodies(played, "error"), *bodies(played, "reply.ended")):
        body["error"] |= {"message": "Oops.", "statusCode": 500}
    found = merged_events(played)
    assert (found["run"][0].error_type, found["model_call"][-1].error_type) == ("500", "500")


def test_a_sub_agent_that_an_earlier_release_saved_keeps_its_parent():
    def launched(kind, **fields):
        about = {"root": "main", "session": "sub", "at": 1, "launch": {"id": "one", "mode": "run"}}
        return Tapped(about | {"type": kind} | fields, 0)

    saved = {"sub": {"id": "sub", "origin": {"run": "prompt", "call": "reply/c1"}}}
    translator, whole = restored(OpenCodeTranslator, {"launch": "one", "children": saved})
    list(translator.tapped(launched("reply.started", id="reply")))
    run, _ = translator.tapped(launched("request"))
    assert whole
    assert (run.thread_id, run.parent_id, run.parent_call) == ("sub", "prompt", "reply/c1")
    assert not run.detached
