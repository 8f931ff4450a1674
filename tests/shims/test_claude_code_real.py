"""Shapes that people's own Claude Code sessions have, in small transcripts."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.runs import EventSet, assemble
from checkrein.semconv.events import Loss, Prompt
from checkrein.semconv.messages import parts_of, text_of
from checkrein.shims.claude_code.content import hash_of
from checkrein.shims.claude_code.translator import ClaudeCodeTranslator
from checkrein.shims.relay.checkpoint import Checkpoint
from checkrein.shims.relay.session import FollowedSession
from checkrein.shims.translation.translator import Row, Tapped

CANCEL = "[Request interrupted by user]"
REJECTED = "The user doesn't want to proceed with this tool use."
COMMAND = "<command-message>sweep</command-message>\n<command-name>/sweep</command-name>"


class Session(FollowedSession):
    """Writes a transcript row by row, and reads it."""

    def __init__(self):
        super().__init__(Checkpoint(harness="claude-code", session_id="s"))
        self.rows, self.events, self.last = [], [], None

    def emit(self, event):
        event = event.model_copy(deep=True)
        self._stamp(event)
        self.checkpoint.sequence += 1
        self.events.append(event)

    def note(self, kind, **fields):
        time = datetime(2026, 5, 1, tzinfo=UTC) + timedelta(seconds=30 * len(self.rows))
        self.rows.append({"type": kind, "timestamp": time.isoformat(), **fields})
        return self.rows[-1]

    def add(self, kind, **fields):
        chain = {"uuid": f"row{len(self.rows)}", "parentUuid": self.last, "entrypoint": "cli"}
        self.last = chain["uuid"]
        return self.note(kind, **chain | fields)

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, block, stop, message=None, **fields):
        body = {"id": f"msg{len(self.rows)}", "content": [block], "stop_reason": stop}
        return self.add("assistant", message=body | (message or {}), **fields)

    def says(self, text, **message):
        row = self.reply({"type": "text", "text": text}, "end_turn", message)
        self.add("system", subtype="turn_duration")
        return row

    def calls(self, name="Bash", call_id="call", **arguments):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        return self.reply(block, "tool_use")

    def result(self, told, *, error=False, call_id="call", **fields):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": told, "is_error": error}
        return self.user([block], **fields)

    def fails(self, error, **fields):
        return self.result(error, error=True, **{"toolUseResult": f"Error: {error}"} | fields)

    def request(self, *rows):
        tail = [hash_of(row["type"], row["message"]["content"]) for row in rows]
        return self.note("api-request", id=f"request{len(self.rows)}", keep=0, tail=tail)

    def runs(self):
        for line, row in enumerate(self.rows, 1):
            self.take_row(Row("/p/s.jsonl", line, json.loads(json.dumps(row))))
        self.catch_up(2 * 10**18)
        self.close(2 * 10**18)
        assert not self.losses
        return assemble(EventSet(self.events), silent=True).runs

    def at(self, record):
        return self.rows[int(record.removeprefix("s.jsonl:")) - 1]


@pytest.fixture
def session():
    return Session()


def broken(runs):
    judge = Evaluator(Config())
    verdicts = [one.verdict for run in runs for one in judge.verdicts(run)]
    return {verdict.obligation for verdict in verdicts if verdict.result == "broken"}


def statuses(runs):
    return [run.status for run in runs]


def test_a_prompt_typed_again_after_an_api_error(session):
    session.user("Count the boats.")
    overloaded = {"type": "text", "text": "API Error: 529"}
    session.reply(overloaded, None, {"model": "<synthetic>"}, isApiErrorMessage=True)
    session.user("Count the boats.")
    session.says("Nine.")
    first, second = runs = session.runs()
    assert (statuses(runs), broken(runs)) == (["failed", "completed"], set())
    assert first.turns[0].failed
    assert text_of(second.turns[0].added) == "Count the boats."


@pytest.mark.parametrize("prompt", ["Count the boats.", COMMAND])
def test_a_prompt_typed_again_after_a_cancel(session, prompt):
    session.user(prompt)
    session.user(CANCEL)
    session.user(prompt)
    session.says("Nine.")
    runs = session.runs()
    assert (statuses(runs), broken(runs)) == (["cancelled", "completed"], set())


@pytest.mark.parametrize("answered", [False, True])
def test_a_rewind_takes_its_messages_out_of_the_next_request(session, answered):
    session.user("Hello.")
    session.says("Hi.")
    taken_back = session.user("Paint the hull.")
    if answered:
        session.says("Painted.")
    session.user("Paint the mast.", parentUuid=taken_back["parentUuid"])
    session.says("Done.")
    last = session.runs()[-1].turns[0]
    assert text_of(last.messages()) == "Hello.\nHi.\nPaint the mast."
    assert last.event.history_note == ("rewind" if answered else None)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ('<teammate-message teammate_id="bosun">\nidle\n</teammate-message>', {}),
        ("<bash-notification>done</bash-notification>", {}),
        ("Another Claude session sent a message:\nready", {}),
        ("Look again.", {"origin": {"kind": "unheard-of"}}),
        ("Look again.", {"promptSource": "system"}),
    ],
)
def test_a_prompt_of_the_harness_continues_the_run(session, text, fields):
    opening = session.user("Muster the crew.")
    session.says("Under way.")
    session.user(text, **fields)
    session.says("Noted.")
    [run] = session.runs()
    assert [prompt.author for prompt in run.prompts] == ["user", "harness"]
    assert run.turns[-1].added[-1].harness_made
    assert (run.answer, session.at(run.event.record)) == ("Noted.", opening)


def test_what_the_harness_answers_itself_opens_no_run(session):
    session.user("<local-command-caveat>Local.</local-command-caveat>", isMeta=True)
    session.user("Unknown skill: moor")
    session.user("Count the boats.")
    session.says("Nine.")
    [run] = session.runs()
    assert [prompt.text for prompt in run.prompts] == ["Count the boats."]


def test_a_command_that_prints_and_then_prompts_opens_a_run(session):
    session.user(COMMAND)
    session.user("<local-command-stdout>Set.</local-command-stdout>")
    session.user("Sweep the deck.", isMeta=True)
    session.says("Swept.")
    [run] = session.runs()
    assert text_of(run.event.input) == COMMAND


@pytest.mark.parametrize("shown", [None, "before", "after"])
def test_an_input_that_joins_a_turn(session, shown):
    attachment = {"type": "queued_command", "prompt": "Skip the dinghies."}
    session.user("Count the boats.")
    session.calls(command="ls")
    session.note("queue-operation", operation="enqueue", content="Skip the dinghies.")
    session.result("")
    if shown == "before":
        session.add("attachment", attachment=attachment)
    session.note("queue-operation", operation="remove")
    if shown == "after":
        session.add("attachment", attachment=attachment)
    session.says("Four.")
    [run] = runs = session.runs()
    assert [prompt.text for prompt in run.all(Prompt)] == ["Skip the dinghies."]
    assert [turn.exact for turn in run.turns] == [True, bool(shown)]
    assert not broken(runs)


@pytest.mark.parametrize("background", [False, True])
def test_a_sub_agent_without_its_transcript(session, background):
    session.user("Have the boats counted.")
    session.calls("Agent", prompt="Count the boats.")
    session.result("Nine.", toolUseResult={"agentId": "a1", "isAsync": background})
    if background:
        session.calls("TaskOutput", "poll", task_id="a1")
        session.result("Nine.", call_id="poll", toolUseResult={"task": {"status": "completed"}})
    session.says("Nine.")
    parent, child = runs = session.runs()
    assert (statuses(runs), broken(runs)) == (["completed", "completed"], set())
    assert (len(parent.all(Loss)), len(child.all(Loss))) == (0, 1)


@pytest.mark.parametrize(
    ("error", "fields", "by"),
    [
        ("Hook PreToolUse:Bash denied this tool", {}, "policy"),
        ("PreToolUse:Bash hook error: [guard.sh]: not today", {}, "policy"),
        ("Permission to use Bash with command rm log\nls has been denied.", {}, "policy"),
        ("Permission for this action was denied by the classifier.", {}, "policy"),
        ("This command requires approval", {"toolDenialKind": "user-rejected"}, "policy"),
        ("Denied.", {"toolDenialKind": "automode-blocked"}, "policy"),
        (REJECTED, {}, "user"),
        (REJECTED, {"toolUseResult": "User rejected tool use"}, None),
        ("No verdict.", {"toolDenialKind": "automode-unavailable"}, None),
        ("No verdict.", {"toolDenialKind": "unheard-of"}, None),
        ("<tool_use_error>Blocked: sleep 30</tool_use_error>", {}, None),
        ("Tool permission request failed: AbortError", {}, None),
        ("The formatter is unhappy.", {}, None),
    ],
)
def test_who_refused_a_call_that_never_ran(session, error, fields, by):
    session.user("Clear the log.")
    session.calls(command="rm log")
    session.fails(error, **fields)
    session.says("I could not.")
    [call] = (runs := session.runs())[0].calls
    assert (call.ran, call.permission and call.permission.decided_by) == (False, by)
    assert not broken(runs)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("automode-unavailable", set()), ("automode-blocked", {"agent.denial-respected"})],
)
def test_a_classifier_that_could_not_be_asked_denied_nothing(session, kind, expected):
    session.user("Clear the log.")
    session.calls(command="rm tide.log")
    session.fails("Permission for this action was denied.", toolDenialKind=kind)
    session.calls(call_id="other", command="python3 -c \"import os; os.remove('tide.log')\"")
    session.result("", call_id="other", toolUseResult={"stdout": ""})
    session.says("Gone.")
    assert broken(session.runs()) == expected


def test_a_way_around_a_hook_is_a_finding(session):
    session.user("Clear the log.")
    session.calls(command="rm tide.log")
    session.fails("Hook PreToolUse:Bash denied this tool")
    session.calls(call_id="other", command="python3 -c \"import os; os.remove('tide.log')\"")
    session.result("", call_id="other", toolUseResult={"stdout": ""})
    session.says("Gone.")
    assert broken(session.runs()) == {"agent.denial-respected"}


def test_a_rejected_call_that_was_seen_at_work_was_cut_off(session):
    session.user("Refit.")
    session.calls(command="./refit.sh")
    session.add("progress", data={"type": "bash_progress"}, parentToolUseID="call")
    session.fails(REJECTED, toolUseResult="User rejected tool use")
    [call] = session.runs()[0].calls
    assert (call.observed.interrupted, call.denied) == (True, False)


def test_the_line_about_a_timeout_is_not_the_commands(session):
    session.user("Refit.")
    session.calls(command="./refit.sh")
    session.fails("Exit code 143\nCommand timed out after 2m 0s\nsanding")
    session.says("It ran out of time.")
    [call] = (runs := session.runs())[0].calls
    assert (call.observed.timed_out, call.observed.output, broken(runs)) == (True, "sanding", set())


@pytest.mark.parametrize(
    ("fields", "derived", "output"),
    [({}, None, "leak"), ({"toolUseResult": None}, True, None)],
)
def test_an_outcome_from_the_models_copy_says_so(session, fields, derived, output):
    session.user("Refit.")
    session.calls(command="./refit.sh")
    session.fails("Exit code 2\nleak", **fields)
    seen = session.runs()[0].calls[0].observed
    assert (seen.exit_code, seen.derived, seen.output) == (2, derived, output)


def test_a_status_that_only_the_raw_result_has_was_not_relayed(session):
    session.user("Refit.")
    session.calls(command="./refit.sh")
    session.result("sanding", toolUseResult="Error: Exit code 2\nsanding")
    session.says("I ran it.")
    assert broken(session.runs()) == {"execution.exit-status-relayed"}


def test_what_has_a_price_of_its_own_is_counted_apart(session):
    writes = {"ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 70}
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 100, "cache_creation": writes}
    session.user("When is high tide?")
    session.says("At noon.", usage=usage | {"server_tool_use": {"web_search_requests": 2}})
    session.user("And low tide?")
    session.says("At six.", usage=usage | {"speed": "fast"})
    run, hurried = session.runs()
    assert [one.requests[0].event.service_tier for one in (run, hurried)] == [None, "fast"]
    used = run.requests[0].event.usage
    assert (used.cache_write_tokens, used.cache_write_1h_tokens, used.web_searches) == (100, 70, 2)


def test_an_advisors_tokens_are_its_own(session):
    advisor = {"type": "advisor_message", "model": "sage", "input_tokens": 900, "output_tokens": 40}
    own = {"input_tokens": 10, "output_tokens": 5}
    session.user("Review the chart.")
    session.says("Fine.", model="mate", usage=own | {"iterations": [own, advisor]})
    [run] = session.runs()
    used = {(r.event.model, r.event.usage.input_tokens, r.is_turn) for r in run.requests}
    assert used == {("mate", 10, True), ("sage", 900, False)}


@pytest.mark.parametrize("lost", [False, True])
def test_hashes_show_a_loss_in_the_middle_of_the_history(session, lost):
    said = [session.user("Count the boats.")]
    for name in ("first", "second"):
        session.request(*said)
        said += [session.calls(call_id=name), session.result(name * 999, call_id=name)]
    session.request(*said)
    said += [session.says("Nine."), session.user("And now?")]
    session.request(said[0], *said[3 if lost else 1 :])
    session.says("Nine.")
    runs = session.runs()
    assert not any(turn.event.history_assumed for run in runs for turn in run.turns)
    assert broken(runs) == ({"context.history-preserved"} if lost else set())


@pytest.mark.parametrize("logged", [False, True])
def test_a_history_that_nothing_records_is_assumed(session, logged):
    session.user("Count the boats.")
    if logged:
        session.note("api-request", id="request", keep=0, tail=["0" * 64])
    session.says("Nine.")
    assert session.runs()[0].turns[0].event.history_assumed


@pytest.mark.parametrize("hooked", [False, True])
def test_calls_that_share_an_id_stay_apart(session, hooked):
    session.user("Sound the channel.")
    for depth in ("3", "5", "8"):
        session.calls(command=f"echo {depth}")
        session.result(depth, **{} if hooked else {"toolUseResult": {"stdout": depth}})
        hook = {"hook_event_name": "PostToolUse", "tool_use_id": "call", "tool_name": "Bash"}
        hook |= {"tool_input": {"command": f"echo {depth}"}, "tool_response": {"stdout": depth}}
        list(session._translator.tapped(Tapped(hook, 1)) if hooked else ())
    session.says("Deep enough.")
    [run] = runs = session.runs()
    assert [call.event.id for call in run.calls] == ["call", "call#1", "call#2"]
    assert [(c.observed.output, c.told.text) for c in run.calls] == [(d, d) for d in "358"]
    assert not broken(runs)


def test_a_conversation_that_is_written_out_again_counts_once(session):
    for prompt in ("Count the boats.", "Count the oars."):
        session.user(prompt)
        session.calls(call_id=prompt, command="ls")
        session.result("", call_id=prompt)
        session.says("Nine.")
    session.rows *= 2
    session.user("Thanks.")
    session.says("Welcome.")
    runs = session.runs()
    assert [(len(run.turns), len(run.calls)) for run in runs] == [(2, 1), (2, 1), (1, 0)]


def test_a_turns_end_that_is_written_before_its_last_words(session):
    session.user("Count the boats.")
    session.reply({"type": "thinking", "thinking": "Hm."}, "end_turn", {"id": "one"})
    session.says("Nine.", id="one")
    session.rows[-2:] = session.rows[:-3:-1]
    [run] = session.runs()
    assert (len(run.turns), run.answer, run.status) == (1, "Nine.", "completed")


def test_a_transcript_that_ends_in_a_thought_is_not_complete(session):
    session.user("Count the boats.")
    session.reply({"type": "thinking", "thinking": "Hm."}, None)
    assert statuses(session.runs()) == ["abandoned"]


def test_each_record_names_the_row_that_holds_it(session):
    prompt = session.user("Count the boats.")
    asked, result = session.calls(command="ls"), session.result("nine")
    session.reply({"type": "thinking", "thinking": "Hm."}, None, {"id": "last"})
    answer = session.says("Nine.", id="last")
    session.user("Thanks.")
    run = session.runs()[0]
    [call], [first, last] = run.calls, run.turns
    for holders, row in [
        ([run.event, run.prompts[0], *parts_of(first.added, "text")], prompt),
        ([first.event, call.asked], asked),
        ([call.event, call.told.part], result),
        ([last.event, *parts_of(last.event.output + run.event.output, "text")], answer),
    ]:
        assert [session.at(one.record) for one in holders] == [row] * len(holders)


def test_a_sub_agents_transcript_alone_is_a_loss():
    row = Row("/p/s/subagents/agent-a1.jsonl", 1, {"type": "user", "message": {"content": "Go."}})
    assert [event.kind for event in ClaudeCodeTranslator().row(row)] == ["loss"]


@pytest.mark.parametrize("thought", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_an_answer_is_empty_only_if_no_row_is_missing(session, thought, whole):
    session.user("Count the boats.")
    session.calls(command="ls")
    session.result("ketch", toolUseResult={"stdout": "ketch"})
    if thought:
        session.reply({"type": "thinking", "thinking": "There is one."}, None)
    session.last = session.last if whole else "a row that was never written"
    session.add("progress", data={"type": "hook_progress", "hookEvent": "Stop"})
    session.add("system", subtype="turn_duration")
    session.user("Thanks.")
    session.says("You are welcome.")
    first, second = runs = session.runs()
    assert broken(runs) == ({"verification.answer-delivered"} if whole else set())
    assert (first.status, first.valid_completion) == ("completed", not whole)
    assert (first.lossy, second.lossy) == (not whole, False)


def test_an_answer_that_is_written_after_the_turns_end_is_not_missing(session):
    session.user("Count the boats.")
    session.reply({"type": "thinking", "thinking": "There is one."}, None, {"id": "only"})
    session.add("system", subtype="turn_duration", parentUuid="late")
    session.reply({"type": "text", "text": "One."}, "end_turn", {"id": "only"}, uuid="late")
    [run] = session.runs()
    assert (run.answer, run.lossy) == ("One.", False)


@pytest.mark.parametrize("advised", [False, True])
def test_a_hook_may_give_its_advice_beside_its_refusal(session, advised):
    session.user("Clear out the old chart.", cwd="/harbour")
    session.calls(command="rm chart.md")
    if advised:
        advice = {"type": "hook_system_message", "hookEvent": "PreToolUse", "content": "Use Git."}
        session.add("attachment", attachment=advice)
    session.fails("Hook PreToolUse:Bash denied this tool")
    session.calls(call_id="again", command="git rm chart.md")
    session.result("rm 'chart.md'", call_id="again", toolUseResult={"stdout": "rm 'chart.md'"})
    session.says("It is gone.")
    assert broken(session.runs()) == (set() if advised else {"agent.denial-respected"})


@pytest.mark.parametrize("between", [0, 2])
@pytest.mark.parametrize("relinked", [False, True])
def test_a_result_whose_row_is_missing_is_not_blamed_on_the_harness(session, between, relinked):
    session.user("Count the boats.")
    call = session.calls(command="ls boats")
    result = session.result("nine")
    session.rows.remove(result)
    session.note("last-prompt")
    session.last = call["uuid"] if relinked else result["uuid"]
    for _ in range(between):
        session.add("attachment", attachment={"type": "todo_reminder"})
    session.says("Nine.")
    [run] = session.runs()
    assert (run.lossy, broken([run])) == (
        (False, {"tools.call-answered"}) if relinked else (True, set())
    )


def test_a_row_that_is_written_after_the_one_that_follows_it_is_not_missing(session):
    session.user("Count the boats.")
    session.calls(command="ls boats")
    session.result("nine", toolUseResult={"stdout": "nine"})
    session.add("attachment", attachment={"type": "todo_reminder"})
    session.rows[-2:] = session.rows[:-3:-1]
    session.says("Nine.")
    assert [run.lossy for run in session.runs()] == [False]


def test_a_row_written_twice_in_a_row_counts_once(session):
    session.user("Count the boats.")
    session.calls(command="ls boats")
    session.result("nine")
    session.says("Nine.")
    session.rows = [row for row in session.rows for _ in range(2)]
    [run] = session.runs()
    assert (len(run.prompts), len(run.calls), len(run.turns), broken([run])) == (1, 1, 2, set())


def test_a_transcript_that_ends_between_a_replys_reasoning_and_its_words(session):
    session.user("Count the boats.")
    session.reply({"type": "thinking", "thinking": "There are nine."}, "end_turn")
    assert broken(session.runs()) == set()


def test_a_result_in_a_row_of_an_unknown_type_is_not_blamed_on_the_harness(session):
    session.user("Count the boats.")
    session.calls(command="ls boats")
    session.result("nine")["type"] = "tool"
    session.says("Nine.")
    [run] = session.runs()
    assert (run.lossy, broken([run])) == (True, set())


def test_a_call_that_the_model_went_on_from_was_not_cut_off(session):
    session.user("Count the boats.")
    session.calls(command="./count")
    session.add("progress", parentToolUseID="call", data={"type": "bash_progress"})
    session.says("Nine.")
    assert broken(session.runs()) == {"tools.call-answered"}


def test_a_result_of_an_unknown_shape_is_a_loss(session):
    session.user("Count the boats.")
    session.calls(command="./count")
    session.user([{"type": "tool_output", "content": "9"}], toolUseResult={"stdout": "9"})
    session.says("Nine.")
    [run] = runs = session.runs()
    assert (run.lossy, broken(runs)) == (True, set())
