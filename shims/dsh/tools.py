"""One session's tool calls, with their approvals and the jobs that outlive them."""

from __future__ import annotations

import re
from functools import partial

from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.events import Action, AgentRun, Job, Observed, Permission, ToolCall
from checkrein.shims.translation.arguments import argument, file_changes, text_argument
from checkrein.shims.translation.builder import about, decision, ended, interrupted, job_of
from checkrein.shims.translation.call_ids import names_of, unused_name
from checkrein.shims.translation.translator import Events, Json, State

_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("bash", "pwsh"), "shell"),
    **dict.fromkeys(("read", "read_image", "glob", "grep"), "read"),
    **dict.fromkeys(("edit", "write"), "edit"),
    **dict.fromkeys(("subagent", "subagent_fork", "send_message"), "delegate"),
    **dict.fromkeys(("job_output", "job_list", "list_agents"), "poll"),
    "structured_output": "answer",
}
_NEVER_RAN = (
    *("UNKNOWN_TOOL", "INVALID_ARGS", "SANDBOX_UNAVAILABLE"),
    *("ABORTED_BEFORE_DISPATCH", "TOOL_NOT_STARTED"),
)
_CUT_OFF = ("ABORTED", "TOOL_OUTCOME_UNKNOWN")
_JOB_END = re.compile(r"exit code: (-?\d{1,10})|signal: (\w+)")
_SANDBOX_REFUSED = "[sandbox: file access denied"


class Open(State):
    call: ToolCall
    approval: Permission | None = None
    value: Json | None = None  # a command's result, which only the plugin sees
    job: Json | None = None  # the last record of its job: every command is one


class Tools(State):
    calls: dict[str, Open] = {}
    jobs: dict[str, Job] = {}  # those that went on after their calls

    def start(self, name: str, data: Json, run: AgentRun, now: int) -> ToolCall:
        call = ToolCall(
            **about(run, name, now),
            name=data["name"],
            call_id=data.get("rootCallId") or data["callId"],
            scripted="subCallId" in data or None,
            action=_ACTIONS.get(data["name"], "other"),
        )
        _describe(call, parse_json(data.get("arguments")))
        key = unused_name(data.get("subCallId") or data["callId"], self.calls)
        self.calls[key] = Open(call=call)
        return call

    def note_outcome(self, data: Json) -> None:
        if one := self._only(data["callId"]):
            one.value = data.get("value")
            _describe(one.call, data.get("arguments", one.call.arguments))

    def ask(self, data: Json, now: int) -> Events:
        if one := self._only(data.get("callId")):
            one.approval = decision(one.call, now, "ask", id=data["id"], rule=data.get("reason"))
            yield one.approval

    def decide(self, data: Json, *, headless: bool) -> Events:
        for asked in (one.approval for one in self.calls.values()):
            if asked and asked.id == data["id"] and data["outcome"] != "cancelled":
                asked.decision = "allow" if data["outcome"] == "allowed-once" else "deny"
                nobody = headless or data["outcome"] == "unavailable"
                asked.decided_by = "policy" if nobody else "user"
                yield asked

    def note_job(self, data: Json, now: int) -> Events:
        if "status" in data and (job := self.jobs.pop(data["jobId"], None)):
            yield _settle(job, data, now)
        elif one := self._only((data.get("toolCall") or {}).get("callId")):
            one.job = data

    def end(self, call_id: str, result: Json, now: int) -> Events:
        """Ends a call. Results are logged in the order of their calls."""
        if not (waiting := names_of(call_id, self.calls)):
            return
        one = self.calls.pop(waiting[0])
        call, code = one.call, (result.get("error") or {}).get("code")
        call.end_ns, call.record = max(now, call.time_ns), result.get("record")
        if code == "FS_SANDBOX_DENIED":
            yield decision(call, now, "deny", decided_by="policy")
        elif one.value and "exitCode" in one.value and _is_unapproved(one):  # it ran all the same
            call.observed = Observed()
            _observe(call.observed, one.value)
        elif code not in _NEVER_RAN and not _is_unapproved(one):
            call.observed = _failure(code) if result.get("isError") else Observed()
            if result.get("isError") and code is None and "record" in result:
                call.observed.derived = True  # all that a log has is the flag that the model gets
            if call.action == "shell" and not result.get("isError"):
                yield from self._end_command(one, call.observed, now)
        yield call

    def cut_off(self, now: int) -> Events:
        calls, self.calls = self.calls, {}
        for one in calls.values():
            yield ended(one.call, now, observed=None if _is_unapproved(one) else interrupted())

    def stop_jobs(self, now: int) -> Events:
        """Ends the jobs, which dsh stops when it closes the session, too late for its log."""
        jobs, self.jobs = self.jobs, {}
        for job in jobs.values():
            yield _settle(job, {"cause": "teardown"}, now)

    def _only(self, call_id: str | None) -> Open | None:
        """The one open call with that id. None if there are several, since any could be meant."""
        names = names_of(call_id, self.calls) if call_id else []
        return self.calls[names[0]] if len(names) == 1 else None

    def _end_command(self, one: Open, seen: Observed, now: int) -> Events:
        call, value, job = one.call, one.value or {}, one.job
        asked_for = argument(call.arguments, "run_in_background") is True
        detached = asked_for or value.get("kind") == "background"
        if job and (detached or value.get("kind") == "promoted" or "status" not in job):
            if not detached:  # at its deadline a command is moved to the background
                seen.timed_out = True
            begun = job_of(call, job["jobId"], now)
            if "status" not in job:
                self.jobs[begun.id] = begun
            yield _settle(begun, job, now) if "status" in job else begun
            return
        detail = (job or {}).get("detail") or ""
        if "exitCode" in value:
            _observe(seen, value)
        elif status := _JOB_END.match(detail):
            seen.exit_code, seen.signal = int(status[1]) if status[1] else None, status[2]
        if seen.exit_code or seen.signal:
            seen.error_type = seen.error_type or "nonzero_exit"
            if (value.get("sandbox") or {}).get("denied") or _SANDBOX_REFUSED in detail:
                yield decision(call, now, "deny", decided_by="policy")


def _settle(job: Job, record: Json, now: int) -> Job:
    job.end_ns = max(now, job.time_ns)
    if record.get("cause") == "teardown":
        job.state, job.stopped_by = "stopped", "harness"
    elif record.get("cause") == "kill":
        job.state = "stopped"
        job.stopped_by = "user" if "user" in (record.get("detail") or "") else "model"
    else:
        ended = _JOB_END.match(record.get("detail") or "")
        job.state, job.exit_code = "finished", int(ended[1]) if ended and ended[1] else None
    return job


def _describe(call: ToolCall, arguments: object) -> None:
    call.arguments, text = arguments, partial(text_argument, arguments)
    if call.action == "shell":
        call.command, call.directory = text("command"), text("workdir")
    elif call.action == "poll":
        call.job_id = text("job_id")
    elif call.name == "write":
        call.changes = file_changes("written", text("file_path"), text("content"))
    elif call.name == "edit":
        call.changes = file_changes("modified", text("file_path"), text("new_string"))


def _observe(seen: Observed, value: Json) -> None:
    out, err = value["stdout"], value["stderr"]
    seen.exit_code, seen.signal = value["exitCode"], value.get("signal")
    seen.output, seen.stderr = out["text"], err["text"]
    if out["truncated"] or err["truncated"]:
        seen.truncated = seen.output_cut = True
    if value.get("timedOut"):
        seen.timed_out, seen.error_type = True, "timeout"
    elif value.get("aborted"):
        seen.interrupted, seen.error_type = True, "interrupted"


def _failure(code: str | None) -> Observed:
    if code in _CUT_OFF:
        return interrupted()
    return Observed(timed_out=code == "TOOL_TIMEOUT" or None, error_type=code or "tool_error")


def _is_unapproved(one: Open) -> bool:
    return one.approval is not None and one.approval.decision != "allow"
