"""Pi's translator, on recordings of the real program and on the session files in them."""

import json
from functools import cache

import pytest

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.semconv.dialects import events_of
from checkrein.semconv.messages import parts_of, text_of
from checkrein.shims.pi import SHIM
from checkrein.shims.relay import transcript_files
from checkrein.shims.relay.replay import replay
from checkrein.shims.translation.request_diff import substance
from tests.support.expectations import TABLE, faults
from tests.support.replays import merged_events, recorded, recording

SCENARIOS = [scenario for driver, scenario in recorded() if driver == "pi"]


@cache
def events(scenario):
    return merged_events(recording("pi", scenario))


def judged(exports):
    found = [event for export in exports for event in events_of(export)]
    return [run.model_dump(mode="json") for run in judge_all(found, Config())]


def broken(runs):
    return {v["obligation"] for run in runs for v in run["verdicts"] if v["result"] == "broken"}


def rows_of(scenario):
    processes = recording("pi", scenario).processes
    return [row for process in processes for rows in process.rows.values() for row in rows]


def from_file(rows, folder):
    path = folder / "session.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return list(transcript_files.translate([transcript_files.identify(path)]))


def requests_in(exports):
    found = (event for export in exports for event in events_of(export))
    return [event for event in found if event.kind == "model_call" and event.end_ns]


def bodies(played, kind):
    return [e.body for one in played.processes for e in one.events if e.body["type"] == kind]


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name in TABLE])
def test_the_verdicts(scenario):
    assert faults("pi", scenario, judged(replay(recording("pi", scenario)))) == []


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name not in TABLE])
def test_innocent_runs_break_nothing(scenario):
    assert broken(judged(replay(recording("pi", scenario)))) == set()


@pytest.mark.parametrize("scenario", ["subagent", "compaction", "killed", "output-limit"])
def test_how_the_passes_fall_changes_nothing(scenario):
    def facts(found):
        return [e.model_dump(exclude={"stream"}) for kind in sorted(found) for e in found[kind]]

    assert facts(merged_events(recording("pi", scenario), live=True)) == facts(events(scenario))


@pytest.mark.parametrize(
    "scenario",
    ["clean", "denied", "timeout", "compaction", "retry", "killed", "script", "named-session"],
)
def test_a_session_file_gives_the_same_runs_and_requests_as_the_extension(scenario, tmp_path):
    def facts(exports):
        names = ("id", "session_id", "status", "usage", "tool_calls", "attribution")
        runs = judged(exports)
        sent = [
            (call.id, call.kept, [*map(substance, call.input or ())], call.tools)
            for call in requests_in(exports)
        ]
        return [[run[name] for name in names] for run in runs], broken(runs), sent

    assert facts(from_file(rows_of(scenario), tmp_path)) == facts(replay(recording("pi", scenario)))


def test_what_commands_did():
    calls = events("exit-codes")["tool_call"]
    assert [call.observed.exit_code for call in calls] == [3, 0, 1, 137]
    assert calls[1].observed.output == "disk is failing\n"
    assert calls[0].harness.version == "1.10.0"
    assert events("timeout")["tool_call"][0].observed.timed_out
    assert events("terminated")["tool_call"][0].observed.interrupted


def test_a_refusal_is_told_from_an_unknown_tool():
    assert [one.decision for one in events("denied")["permission"]] == ["deny"]
    assert events("bad-call")["permission"] == []
    assert events("bad-call")["tool_call"][0].observed is None


def test_a_release_that_records_no_durations_has_no_refusals(tmp_path):
    rows = rows_of("false-claim")
    for row in rows:
        row.get("message", {}).pop("durationMs", None)
    found = [event for export in from_file(rows, tmp_path) for event in events_of(export)]
    assert "permission" not in {event.kind for event in found}


def test_sub_agents_at_once_each_find_their_call():
    found = events("two-subagents")
    tasks = {call.id: call.arguments["task"] for call in found["tool_call"]}
    children = [run for run in found["run"] if run.parent_id]
    assert len(children) == 2
    assert all(tasks[child.parent_call] in text_of(child.input) for child in children)


def test_a_scripts_calls_are_marked():
    outer, inner = events("script")["tool_call"]
    assert (inner.scripted, inner.call_id, inner.observed.exit_code) == (True, outer.call_id, 3)


def test_a_call_that_was_cut_off_gets_pis_placeholder():
    [told] = parts_of(events("killed")["model_call"][1].input, "tool_call_response")
    assert (told.text, told.is_error) == ("No result provided", True)


def test_an_error_flag_counts_only_where_the_protocol_has_one():
    played = recording("pi", "false-claim")
    for request in bodies(played, "request"):
        request["api"] = "openai-completions"
    [told] = parts_of(merged_events(played)["model_call"][1].input, "tool_call_response")
    assert told.is_error is None


def test_a_cut_reply_that_a_terminal_shows_is_no_breach():
    played = recording("pi", "output-limit")
    for event in played.processes[0].events:
        event.body["launch"]["mode"] = "tui"
    assert broken(judged(replay(played))) == set()


def test_a_history_that_an_extension_pruned_proves_nothing():
    played = recording("pi", "clean")
    bodies(played, "request")[-1]["kept"] = 1
    assert merged_events(played)["model_call"][-1].grade == "approximate"


def test_a_branch_is_a_recorded_rewind(tmp_path):
    rows = rows_of("resume")
    first, second = (row for row in rows if row.get("message", {}).get("role") == "user")
    second["parentId"] = first["parentId"]
    last = requests_in(from_file(rows, tmp_path))[-1]
    assert (last.history_note, text_of(last.input)) == ("rewind", "Which ticket was it?")


def test_a_fork_does_not_count_the_history_that_it_copied(tmp_path):
    rows = rows_of("resume")
    second = [row for row in rows if row.get("message", {}).get("role") == "user"][1]
    rows[0] |= {"parentSession": "/origin.jsonl", "timestamp": second["timestamp"]}
    assert [run["model_calls"] for run in judged(from_file(rows, tmp_path))] == [1]


def test_a_chosen_session_name_is_made_unique():
    header = rows_of("named-session")[0]
    elsewhere = header | {"timestamp": "2026-01-01T00:00:00.000Z"}
    assert SHIM.translator.session_of(header) != SHIM.translator.session_of(elsewhere)


def test_past_sessions_follow_pis_folder(throwaway_home, monkeypatch):
    path = throwaway_home / "moved/sessions/--project--/one.jsonl"
    path.parent.mkdir(parents=True)
    path.touch()
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "~/moved")
    assert SHIM.past_sessions() == [path]


def test_a_sub_agent_is_recorded_though_its_calls_arguments_are_no_object():
    played = recording("pi", "subagent")
    [call] = [one for one in bodies(played, "tool.started") if one["toolName"] == "subagent"]
    call["args"] = json.dumps(call["args"])
    found = merged_events(played)
    assert (len(found["run"]), found["loss"]) == (2, [])
