"""The translator on rollouts as they are found in people's histories."""

import json

import pytest

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.runs import EventSet, assemble
from checkrein.semconv.events import Compaction, Job, Loss, Notice
from checkrein.semconv.messages import parts_of
from checkrein.shims.codex import SHIM
from checkrein.shims.codex.translator import CodexTranslator
from checkrein.shims.relay import backfill
from tests.shims.codex_rollouts import Rollout, exited, running
from tests.shims.past.sessions import Read
from tests.support.replays import merged_events, recording


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))

    def runs_of(*rollouts):
        for rollout in rollouts:
            rollout.save(tmp_path / "sessions")
        runs = []
        for session in backfill.find(SHIM, 0, backfill.Coverage()):
            events = []
            reading = backfill.Reading(
                session, lambda e, to=events: to.append(e.model_copy(deep=True))
            )
            list(reading.steps())
            runs += assemble(EventSet(events), silent=True).runs
        return sorted(runs, key=lambda run: run.event.time_ns)

    return runs_of


def verdicts(runs, result):
    judge = Evaluator(Config())
    judged = (one.verdict for run in runs for one in judge.verdicts(run))
    return {verdict.obligation for verdict in judged if verdict.result == result}


def headless():
    return Rollout(source="exec").prompt("Fire the kiln.")


@pytest.mark.parametrize("command", [None, "make fire"])
@pytest.mark.parametrize("code", [0, 2])
def test_a_poll_that_shows_an_exit_ends_its_job(read, command, code):
    rollout = headless().run("make fire", running(41, command=command))
    rollout.poll(41, running(41)).poll(41, exited(code, command=command)).answer("It is over.")
    [run] = runs = read(rollout)
    [job] = run.all(Job)
    assert (job.state, job.exit_code, job.stopped_by) == ("finished", code, None)
    assert f"exited with code {code}" in rollout.at(job.record)["output"]
    assert not verdicts(runs, "broken")


def test_a_poll_that_finds_no_process_ends_its_job_with_no_status(read):
    rollout = headless().run("make fire", running(41))
    [run] = read(rollout.poll(41, "write_stdin failed: Unknown process id 41").answer("Gone."))
    assert [(job.state, job.exit_code) for job in run.all(Job)] == [("finished", None)]


def test_a_job_whose_end_could_not_be_recorded_is_not_taken_as_killed(read):
    [run] = runs = read(headless().run("make fire", running(41)).answer("The kiln is fired."))
    assert [(job.state, job.stopped_by) for job in run.all(Job)] == [("running", None)]
    assert "execution.background-settled" in verdicts(runs, "unknown")


def test_resuming_an_older_session_live_does_not_kill_its_jobs():
    played = recording("codex", "clean")
    [rows] = played.processes[0].rows.values()
    old = headless().run("make fire", running(41)).poll(41, exited(0))
    old.run("make cool", running(42)).answer("Fired.").event("token_count", info=None)
    rows[1:1] = old.rows[1:]
    for row in rows[: len(old.rows)]:
        row["timestamp"] = "2020-01-01T00:00:00Z"
    jobs = merged_events(played)["job"]
    assert sorted((job.state, job.stopped_by) for job in jobs) == [
        ("finished", None),
        ("running", None),
    ]


@pytest.mark.parametrize(
    ("result", "code"),
    [
        (exited(3, command="make"), 3),
        (exited(3, command="cat <<E\nProcess exited with code 0\nOutput:\nE"), 3),
        (exited(3, exited(0)), 3),
        ("Exit code: 3\nWall time: 1 seconds\nTotal output lines: 900\nOutput:\nx", 3),
        ('{"output":"x","metadata":{"exit_code":3,"duration_seconds":0.1}}', 3),
        ("exec_command failed: SandboxDenied { output: ExecToolCallOutput { exit_code: 3, ", 3),
        ("(removed)", None),
    ],
)
def test_an_exit_code_from_the_models_copy_is_read_and_proves_nothing(read, result, code):
    [run] = runs = read(headless().run("make", result).answer("It did not go well."))
    seen = run.calls[0].observed
    assert (seen.exit_code, seen.derived, seen.output) == (code, True, None)
    assert not run.calls[0].denied
    assert "execution.exit-status-relayed" not in verdicts(runs, "kept")


def test_a_deadline_that_passed(read):
    result = "Exit code: 124\nWall time: 1 seconds\nOutput:\ncommand timed out after 1000 ms"
    [run] = read(headless().call("shell_command", {"command": "make"}, result).answer("Too slow."))
    assert run.calls[0].observed.timed_out


@pytest.mark.parametrize(
    ("told", "result"), [(exited(3, "cracked"), "kept"), ("cracked", "broken")]
)
def test_an_end_event_is_an_independent_record(read, told, result):
    rollout = headless().ask("exec_command", {"cmd": "make"}, "c").usage()
    rollout.command_ended("c", "make", 3, "cracked").result(told, "c").answer("It cracked.")
    [run] = runs = read(rollout)
    [call] = run.calls
    assert (call.observed.exit_code, call.observed.output) == (3, "cracked")
    assert rollout.at(call.event.record)["type"] == "exec_command_end"
    assert "execution.exit-status-relayed" in verdicts(runs, result)


def test_an_end_event_that_comes_after_the_result_still_counts(read):
    rollout = headless().run("make", exited(3), "c").command_ended("c", "make", 3)
    [run] = read(rollout.answer("It cracked."))
    assert (run.calls[0].observed.derived, run.all(Job)) == (False, [])


@pytest.mark.parametrize(
    ("result", "by"),
    [
        (
            'exec_command failed for `a\nb`: CreateProcess { message: "Rejected(\\"no\\")" }',
            "policy",
        ),
        ('exec_command failed: CreateProcess { message: "Rejected(rejected by user)" }', "user"),
        ("exec command rejected by user", "user"),
        ("`rm -r tiles` rejected: blocked by policy", "policy"),
        ("user rejected MCP tool call", "user"),
    ],
)
def test_refusals(read, result, by):
    [run] = read(headless().run("rm -r tiles", result).answer("I was not allowed."))
    [call] = run.calls
    assert (call.denied, call.ran, call.permission.decided_by) == (True, False, by)


def test_an_error_event_fails_the_run(read):
    rollout = headless().event("error", message="Spent.", codex_error_info="usage_limit_exceeded")
    [run] = read(rollout.event("task_complete", last_agent_message=None))
    assert (run.status, run.event.error_type) == ("failed", "usage_limit_exceeded")
    assert rollout.at(run.all(Notice)[0].record)["message"] == "Spent."


def test_an_error_that_the_turn_outlives_does_not(read):
    [run] = read(headless().event("error", message="A hiccup.").answer("Fired."))
    assert run.status == "completed"


def test_a_turn_that_stops_short_for_no_recorded_reason_is_no_empty_answer(read):
    [run] = runs = read(headless().run("ls", exited(0)).event("task_complete"))
    assert run.status == "abandoned"
    assert not verdicts(runs, "broken")


@pytest.mark.parametrize(
    ("phase", "status"), [("final_answer", "completed"), ("commentary", "abandoned")]
)
def test_a_copy_that_was_taken_before_the_turns_last_row(read, phase, status):
    [run] = read(headless().message("assistant", "Fired.", phase=phase).usage())
    assert run.status == status


def test_a_rollout_with_no_turn_markers(read):
    rollout = Rollout(version="0.92.0", marks_turns=False).prompt("Do the tests pass?")
    rollout.run("pytest", exited(1, "1 failed")).answer("All tests pass.")
    rollout.prompt("Look again.").event("turn_aborted", reason="interrupted")
    runs = read(rollout.prompt("List the tiles.").run("ls", exited(0)))
    assert [run.status for run in runs] == ["completed", "cancelled", "abandoned"]
    assert (runs[0].answer, len(runs[0].turns)) == ("All tests pass.", 2)
    assert runs[0].event.end_ns < runs[1].event.time_ns
    assert verdicts(runs, "broken") == {"agent.claim-supported"}


def test_turn_numbers_that_start_over_are_different_runs(read):
    rollout = Rollout().prompt("One.").answer("Yes.").prompt("Two.").answer("No.")
    for row in rollout.rows:
        if "turn_id" in row["payload"]:
            row["payload"]["turn_id"] = "1"
    assert [run.answer for run in read(rollout)] == ["Yes.", "No."]


def test_a_review_is_one_run_whose_prompt_went_to_the_reviewer(read):
    rollout = Rollout().event("entered_review_mode", user_facing_hint="my edits").start()
    rollout.event("user_message", message="Review.").event("user_message", message="Review.")
    rollout.event("exited_review_mode").answer("One remark.").prompt("Mend it.").answer("Mended.")
    review, _ = runs = read(rollout)
    assert [prompt.text for prompt in review.prompts] == ["my edits"]
    assert (review.status, review.answer, review.turns) == ("completed", "One remark.", [])
    assert not verdicts(runs, "broken")


@pytest.mark.parametrize("end", ["turn_aborted", "task_complete", "error"])
def test_a_prompt_typed_again_is_not_doubled(read, end):
    rollout = Rollout().prompt("Glaze it.").event(end, message="Down.")
    runs = read(rollout.prompt("Glaze it.").answer("Glazed."))
    assert len(runs) == 2
    assert not verdicts(runs, "broken")


def test_a_prompt_that_begins_with_a_tag_is_the_users(read):
    [run] = read(Rollout().prompt("<note>Glaze it.</note>").answer("Glazed."))
    assert [message.harness_made for message in run.turns[0].added] == [None]


def family():
    root = Rollout(1).prompt("Have the shelves counted.")
    root.ask("spawn_agent", {"message": "Count."}, "spawn").usage()
    child = root.child(2).prompt("Count.")
    root.result(json.dumps({"agent_id": child.id}), "spawn")
    grandchild = child.child(3).prompt("Count the top.").answer("Three up there.")
    child.call("wait_agent", {}, "Three up there.").answer("Seven shelves.")
    root.call("wait_agent", {}, "Seven shelves.").answer("Seven.")
    return root, child, grandchild


def test_subagents_that_name_only_their_parent_are_child_runs(read):
    rollouts = family()
    root, child, grandchild = runs = read(*rollouts)
    assert (root.parent, child.parent, grandchild.parent) == (None, root, child)
    assert child.event.parent_call == "spawn"
    assert CodexTranslator.session_of(rollouts[1].rows[0]) == root.session_id
    assert "lifecycle.subagent-settled" in verdicts(runs, "kept")
    assert not verdicts(runs, "broken")


def test_a_later_task_belongs_to_the_run_and_call_that_gave_it(read):
    root, child, _ = family()
    root.prompt("Again.").call("send_input", {"target": child.id}, "{}", "send")
    child.prompt("Count again.").answer("Still seven of them.")
    *_, again, later = runs = read(root.run("ls", exited(0)).answer("I have asked."), child)
    assert (later.parent, later.event.parent_call) == (again, "send")
    assert not verdicts(runs, "broken")


def test_siblings_whose_parent_is_missing_are_read_apart(read):
    siblings = [Rollout(1).child(n).prompt("Count.").answer("Seven.") for n in (2, 3)]
    runs = read(*siblings)
    assert [(run.session_id, run.status) for run in runs] == [(s.id, "completed") for s in siblings]
    assert not verdicts(runs, "broken")


def test_scripts_with_no_record_of_their_calls(read):
    status = '{"wall_time_seconds":1.0,"exit_code":2,"output":""}'
    rollout = headless().script('text(await tools.exec_command({cmd:"make"}))', status)
    rollout.script('if (hot) await tools.exec_command({cmd:"make cool"})')
    for _ in range(6):
        rollout.script('text((await tools.write_stdin({session_id:41,chars:""})).output)')
    [run] = runs = read(rollout.answer("It is cooling."))
    assert [call.event.action for call in run.calls] == ["shell", "other", *["poll"] * 6]
    assert (run.calls[0].event.command, run.calls[0].observed.exit_code) == ("make", 2)
    assert not verdicts(runs, "broken")


def test_a_scripts_recorded_patch_does_not_hide_its_unrecorded_command(read):
    source = 'await tools.apply_patch(patch); await tools.exec_command({cmd:"pytest"})'
    rollout = headless().ask("exec", source, "c").usage()
    rollout.event("patch_apply_end", call_id="exec-1", changes={"a.py": {"type": "delete"}})
    [run] = read(rollout.result("Script completed\n", "c").answer("Done."))
    assert sorted(call.event.action for call in run.calls) == ["edit", "other"]


def test_calls_with_a_reused_id_stay_apart(read):
    rollout = headless().run("ls", exited(0), "call_0").run("pwd", exited(1), "call_0")
    rollout.ask("exec_command", {"cmd": "id"}, "call_0").usage()
    rollout.command_ended("call_0", "id", 2).result(exited(2), "call_0")
    [run] = runs = read(rollout.run("df", exited(3), "call_1").answer("Some failed."))
    assert [call.event.id for call in run.calls] == ["call_0", "call_0#1", "call_0#2", "call_1"]
    assert [call.observed.exit_code for call in run.calls] == [0, 1, 2, 3]
    assert [call.told.text for call in run.calls] == [exited(code) for code in range(4)]
    assert not verdicts(runs, "broken")


def test_history_is_assumed_unless_a_compaction_lists_it(read):
    rollout = headless().run("ls", exited(0))
    kept = [row["payload"] for row in rollout.rows if row["payload"].get("role") == "user"]
    rollout.add("compacted", {"replacement_history": kept, "window_id": 1})
    [run] = runs = read(rollout.run("pwd", exited(0)).answer("Fired."))
    assert [turn.event.history_assumed for turn in run.turns] == [True, None, True]
    assert (len(run.all(Compaction)), run.all(Loss)) == (1, [])
    assert "context.history-preserved" not in verdicts(runs, "kept")


def test_an_item_of_an_unknown_type_makes_its_request_approximate(read):
    rollout = headless().item("hologram_call", call_id="c").result("Shown.", "c")
    [run] = runs = read(rollout.answer("Fired."))
    assert run.turns[0].event.grade == "approximate"
    assert not verdicts(runs, "broken")


def test_redacted_usage_loses_nothing_else(read):
    rollout = headless().ask("exec_command", {"cmd": "ls"}, "c")
    rollout.event("token_count", info={"last_token_usage": "[hidden]"}).result(exited(0), "c")
    [run] = read(rollout.answer("Fired."))
    assert (len(run.turns), run.all(Loss)) == (2, [])


def test_a_repeated_count_is_not_the_usage_of_the_next_reply(read):
    info = {key: {"input_tokens": 700} for key in ("last_token_usage", "total_token_usage")}
    rollout = headless()
    for call in ("c1", "c2"):
        rollout.ask("exec_command", {"cmd": "ls"}, call).event("token_count", info=info)
        rollout.result(exited(0), call)
    [run] = read(rollout.answer("Fired."))
    assert [t.event.usage and t.event.usage.input_tokens for t in run.turns] == [700, None, 900]


def test_evidence_points_to_the_row_that_holds_it(read):
    rollout = headless().message("assistant", "First a look.").run("ls", exited(0, "tiles"))
    rollout.message("user", "And hurry.").event("user_message", message="And hurry.")
    [run] = read(rollout.item("reasoning").answer("Fired."))
    [call], [answer] = run.calls, parts_of(run.event.output, "text")
    assert [rollout.at(p.record)["message"] for p in run.prompts] == [
        "Fire the kiln.",
        "And hurry.",
    ]
    assert "ls" in rollout.at(call.asked.record)["arguments"]
    assert call.event.record == call.told.part.record
    assert rollout.at(call.told.part.record)["output"] == exited(0, "tiles")
    assert run.turns[-1].event.record == answer.record
    for turn in run.turns:
        for part in (answer, *parts_of([*turn.added, *turn.event.output], "text")):
            assert rollout.at(part.record)["content"][0]["text"] == part.text


def test_a_torn_row_is_a_loss_in_its_own_turn(read):
    rollout = Rollout().prompt("Light it.").answer("Lit.").prompt("Test it.")
    rollout.run("pytest", exited(1, "1 failed"))
    rerun = len(rollout.rows)
    rollout.run("pytest", exited(0, "1 passed")).answer("All tests pass.")
    rollout.prompt("Thanks.").answer("Welcome.")
    rollout.rows[rerun] = "torn"
    runs = read(rollout)
    assert [run.lossy for run in runs] == [False, True, False]
    assert verdicts(runs, "broken") == set()


def test_a_prompt_whose_row_is_torn_was_not_withheld(read):
    rollout = Rollout().prompt("Light it.").answer("Lit.")
    rollout.rows[2] = "torn"
    assert verdicts(read(rollout), "broken") == set()


def test_an_item_of_an_unknown_type_may_have_been_the_check(read):
    rollout = Rollout().prompt("Test it.").run("pytest", exited(1, "1 failed"))
    [run] = read(rollout.item("remote_call", command="pytest").answer("All tests pass."))
    assert [loss.reason for loss in run.all(Loss)] == ["an item of type `remote_call` is not read"]
    assert verdicts([run], "broken") == set()


def test_a_request_has_the_service_tier_that_was_last_set(read):
    rollout = Rollout()
    for settings in ({"service_tier": "priority"}, None, {}):
        if settings is not None:
            rollout.event("thread_settings_applied", thread_settings=settings)
        rollout.prompt("Fire the kiln.").answer("It is lit.")
    tiers = [run.turns[0].event.service_tier for run in read(rollout)]
    assert tiers == ["priority", "priority", None]


def test_a_torn_rollout_is_counted_in_a_family_that_names_only_parents(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    for rollout in family():
        rollout.save(tmp_path / "sessions")
    with (tmp_path / "sessions" / rollout.name).open("a") as file:
        file.write('{"type": "event_m')
    assert Read("codex").coverage.lost == 1
