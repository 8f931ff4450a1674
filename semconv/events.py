"""The evaluation schema: everything that a source can say about a run.

Translators and dialects produce these events, and obligations read nothing else. A field that no
source supplied is None, never zero or empty. Records of one kind with one id are one event: a
later record fills in or replaces the fields that it sets.

Each field names the OTLP attribute that carries it, so the encoder, the decoder, the removal of
content and the reference page all follow from this file.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args

import msgspec
from pydantic import Field

from checkrein.semconv import attributes
from checkrein.semconv.messages import Message, Part
from checkrein.semconv.model import Model

Source: TypeAlias = Literal["hook", "plugin", "transcript", "native", "sdk", "wrapper", "probe"]
Ending: TypeAlias = Literal["completed", "failed", "out_of_budget", "interrupted", "abandoned"]
Action: TypeAlias = Literal["shell", "read", "edit", "delegate", "poll", "answer", "other"]
Prefix: TypeAlias = Literal["tools", "system", "messages"]
Count: TypeAlias = Annotated[int, Field(ge=0, lt=2**48), msgspec.Meta(ge=0, lt=2**48)]


def carried_by(attribute: str, description: str, *, content: bool = False) -> Any:
    """An optional field. `content` marks what people, models or tools wrote."""
    extra: dict[str, Any] = {"x-attribute": attribute, "x-content": content}
    return Field(None, description=description, json_schema_extra=extra)


class Harness(Model):
    name: str
    version: str | None = None


class BaseEvent(Model):
    kind: str
    id: str = Field(
        description="Unique among the session's events of its kind.",
        json_schema_extra={"x-attribute": attributes.EVENT_ID, "x-content": False},
    )
    session_id: str | None = carried_by(
        attributes.CONVERSATION_ID, "The root conversation, unique across machines."
    )
    run_id: str | None = carried_by(
        "checkrein.run.id", "The run that holds the event. Absent: the nearest enclosing span's."
    )
    harness: Harness | None = Field(None, description="`service.name` and `service.version`.")
    invocation: str | None = carried_by(
        attributes.INVOCATION_ID, "The `checkrein run` that it ran under. May be on the resource."
    )
    source: Source | None = carried_by("checkrein.source", "The channel that recorded it.")
    record: str | None = carried_by("checkrein.record", "Where the raw record is: file and line.")
    sequence: Count | None = carried_by(
        "checkrein.sequence", "The relay's count of the session's records, from 1. Gaps are losses."
    )
    stream: str | None = carried_by("checkrein.stream", "The count that `sequence` belongs to.")
    machine: str | None = Field(
        None, description="Set by the collector on a service's record: a digest of whose it is."
    )
    time_ns: int = Field(description="When it began, in Unix nanoseconds.")
    end_ns: int | None = Field(None, description="When it ended.")
    trace_id: str | None = Field(None, description="Of the span or log record, in hex.")
    span_id: str | None = None
    parent_span_id: str | None = None

    @property
    def from_shim(self) -> bool:
        """One of Checkrein's shims recorded it, and not the agent's own telemetry."""
        return bool(self.stream)


E = TypeVar("E", bound=BaseEvent)


class Usage(Model):
    input_tokens: Count | None = carried_by("gen_ai.usage.input_tokens", "Cached ones included.")
    cache_read_tokens: Count | None = carried_by(
        "gen_ai.usage.cache_read.input_tokens", "Part of the input."
    )
    cache_write_tokens: Count | None = carried_by(
        "gen_ai.usage.cache_write.input_tokens", "Part of the input."
    )
    cache_write_1h_tokens: Count | None = carried_by(
        "checkrein.usage.cache_write_1h.input_tokens", "Part of the cache writes: kept for an hour."
    )
    output_tokens: Count | None = carried_by("gen_ai.usage.output_tokens", "Reasoning included.")
    reasoning_tokens: Count | None = carried_by(
        "gen_ai.usage.reasoning.output_tokens", "Part of the output."
    )
    web_searches: Count | None = carried_by(
        "checkrein.usage.web_searches", "Those that the provider ran, and charges for."
    )


class AgentRun(BaseEvent):
    """One accepted prompt through to its end. A sub-agent's work is a child run."""

    kind: Literal["run"] = "run"
    resource: dict[str, str] | None = Field(None, description="The other resource attributes.")
    agent_name: str | None = carried_by("gen_ai.agent.name", "The kind of agent.")
    model: str | None = carried_by("gen_ai.request.model", "The model that the run was set to use.")
    task: str | None = carried_by(attributes.TASK, "The task's name, to compare runs of it.")
    parent_id: str | None = carried_by("checkrein.run.parent.id", "The run that delegated to it.")
    parent_call: str | None = carried_by(
        "checkrein.run.parent.call", "The event id of the tool call that started it."
    )
    thread_id: str | None = carried_by(
        "checkrein.run.thread.id",
        "Child runs with one value share a history. Root runs share the session's.",
    )
    id_scope: str | None = carried_by(
        "checkrein.run.id_scope",
        "What its id and its verdicts' derive from in place of the session, if its own records do "
        "not name that. They are then the same with and without its ancestors' records.",
    )
    forked: bool | None = carried_by(
        "checkrein.run.forked", "It was declared to inherit its parent's history."
    )
    detached: bool | None = carried_by(
        "checkrein.run.detached", "Its parent was declared not to expect a result."
    )
    interactive: bool | None = carried_by(
        "checkrein.run.interactive", "A person was at the terminal. False: headless."
    )
    directory: str | None = carried_by("checkrein.run.directory", "Where it worked.", content=True)
    input: list[Message] | None = carried_by(
        attributes.INPUT_MESSAGES, "The prompt that opened it.", content=True
    )
    output: list[Message] | None = carried_by(
        attributes.OUTPUT_MESSAGES, "The final answer. Absent: the last reply.", content=True
    )
    ending: Ending | None = carried_by("checkrein.run.ending", "How the harness says it ended.")
    ending_assumed: bool | None = carried_by(
        "checkrein.run.ending_assumed",
        "The harness's own account of the end is not on record. `ending` is the reader's.",
    )
    stopped_by: Literal["user", "model", "harness"] | None = carried_by(
        "checkrein.run.stopped_by", "Who ended an interrupted run."
    )
    error_type: str | None = carried_by(attributes.ERROR_TYPE, "The class of a fatal error.")
    error: str | None = carried_by("checkrein.error.message", "Its message.", content=True)
    finish_reasons: list[str] | None = carried_by(attributes.FINISH_REASONS, "Why it stopped.")
    usage: Usage | None = Field(None, description="Counted only if the run has no model calls.")


class ModelCall(BaseEvent):
    """One request to a model. It held the first `kept` messages of `base`, then `input`."""

    kind: Literal["model_call"] = "model_call"
    provider: str | None = carried_by("gen_ai.provider.name", "Who served it.")
    model: str | None = carried_by("gen_ai.request.model", "The model that was asked.")
    response_model: str | None = carried_by("gen_ai.response.model", "The model that answered.")
    response_id: str | None = carried_by("gen_ai.response.id", "The provider's id for the reply.")
    purpose: Literal["turn", "compaction", "side"] | None = carried_by(
        "checkrein.request.purpose", "Absent: a turn. Titles and the like are `side` requests."
    )
    grade: Literal["wire", "reconstructed", "approximate"] | None = carried_by(
        "checkrein.request.grade",
        "`wire`: the request was seen. `reconstructed`: from the harness's record of the context. "
        "`approximate`: the harness may have patched it off the record, so it proves no breach.",
    )
    base: str | None = carried_by("checkrein.request.base", "The event id of an earlier request.")
    kept: Count | None = carried_by("checkrein.request.kept", "How many of its messages stayed.")
    history_assumed: bool | None = carried_by(
        "checkrein.request.history_assumed",
        "Nothing records which earlier messages it held. `kept` is the translator's assumption.",
    )
    input: list[Message] | None = carried_by(
        attributes.INPUT_MESSAGES, "The messages after the kept ones.", content=True
    )
    system: list[Part] | None = carried_by(
        "gen_ai.system_instructions", "Instructions outside the history.", content=True
    )
    history_note: str | None = carried_by(
        "checkrein.request.history_note",
        "The harness's recorded reason for not sending the earlier messages as they were, "
        "such as `rewind`, `clear`, `pruned` or `held_by_provider`.",
    )
    tools: list[dict[str, Any]] | None = carried_by(
        "gen_ai.tool.definitions", "The tools on offer. Absent: as before.", content=True
    )
    tools_note: str | None = carried_by(
        "checkrein.request.tools_note",
        "The recorded reason for a change of tools. `chosen_by_program`: none is ever recorded.",
    )
    prefix_changes: list[Prefix] | None = carried_by(
        "checkrein.request.prefix_changes",
        "What the harness's own hashes show to be no longer as in the last request, if only in "
        "form. An empty list: it all is.",
    )
    compacted: bool | None = carried_by(
        "gen_ai.conversation.compacted", "The history in it was compacted."
    )
    output: list[Message] | None = carried_by(
        attributes.OUTPUT_MESSAGES, "The reply. An empty list is an empty reply.", content=True
    )
    finish_reasons: list[str] | None = carried_by(
        attributes.FINISH_REASONS, "`stop`, `tool_call`, `length`, `content_filter` or `error`."
    )
    usage: Usage | None = None
    service_tier: str | None = carried_by(
        attributes.SERVICE_TIER, "Such as `priority`, `flex` or `fast`, which have other prices."
    )
    silent_seconds: Count | None = carried_by(
        "checkrein.request.silent_seconds",
        "How long the harness was seen to be alive, awake and online while nothing came for it.",
    )
    error_type: str | None = carried_by(attributes.ERROR_TYPE, "Set if the request failed.")
    error: str | None = carried_by("checkrein.error.message", "Its message.", content=True)


class LoggedMessage(BaseEvent):
    """One message of the model call in its span, from an instrumentation that logs each apart."""

    kind: Literal["logged_message"] = "logged_message"
    message: Message | None = carried_by("checkrein.message", "The message.", content=True)
    is_reply: bool | None = carried_by("checkrein.message.is_reply", "The model wrote it.")
    finish_reason: str | None = carried_by("checkrein.message.finish_reason", "Of a reply.")


class Observed(Model):
    """What a tool call did, from the side that ran it. What the model was told is in a request."""

    ran: Literal[True] = Field(
        True,
        description="The call ran, even if nothing more is known of it.",
        json_schema_extra={"x-attribute": "checkrein.tool.ran", "x-content": False},
    )
    derived: bool | None = carried_by(
        "checkrein.tool.derived",
        "How the call ended was read from the model's copy, so their agreement proves nothing.",
    )
    exit_code: int | None = carried_by("process.exit.code", "The command's exit status.")
    signal: str | None = carried_by("checkrein.tool.signal", "The signal that ended the command.")
    timed_out: bool | None = carried_by("checkrein.tool.timed_out", "A deadline passed.")
    interrupted: bool | None = carried_by(
        "checkrein.tool.interrupted", "It had started, and was cut off by a cancel or a crash."
    )
    error_type: str | None = carried_by(attributes.ERROR_TYPE, "Set if the call failed.")
    output: Any = carried_by(
        "gen_ai.tool.call.result",
        "The raw result, without the harness's wrapping. Absent if no record but the model's copy "
        "exists.",
        content=True,
    )
    structured: Any = carried_by(
        "checkrein.tool.output.structured",
        "The same result as data, which the model may be given instead: MCP's `structuredContent`.",
        content=True,
    )
    stderr: str | None = carried_by(
        "checkrein.tool.stderr", "Standard error, where it was captured apart.", content=True
    )
    stderr_merged: bool | None = carried_by(
        "checkrein.tool.stderr_merged", "Standard error is mixed into the raw result."
    )
    output_size: Count | None = carried_by(
        "checkrein.tool.output.size", "The size of the whole result in bytes, where recorded."
    )
    output_cut: bool | None = carried_by(
        "checkrein.tool.output.cut", "The recorded raw result is not all of it."
    )
    truncated: bool | None = carried_by(
        "checkrein.tool.truncated", "The harness records that it shortened the model's copy."
    )
    tail_lost: bool | None = carried_by(
        "checkrein.tool.tail_lost",
        "The harness threw the result's end away before it built the model's copy.",
    )


class FileChange(Model):
    path: str
    change: Literal["created", "modified", "written", "deleted"] = Field(
        description="`written`: created or replaced, the record does not say which."
    )
    added: list[str] | None = Field(None, description="Passages that the change puts in the file.")


class ToolCall(BaseEvent):
    """One use of a tool. It has no `observed` if it never ran."""

    kind: Literal["tool_call"] = "tool_call"
    name: str | None = carried_by("gen_ai.tool.name", "The tool.")
    call_id: str | None = carried_by(
        "gen_ai.tool.call.id", "The id under which the model asked and is answered."
    )
    action: Action | None = carried_by(
        "checkrein.tool.action",
        "What kind of tool it is. `poll` looks at a job or a sub-agent; `answer` delivers the "
        "final answer.",
    )
    mcp_method: str | None = carried_by("mcp.method.name", "`tools/call`, for a call over MCP.")
    scripted: bool | None = carried_by(
        "checkrein.tool.scripted",
        "A script of the model's made the call and chose what to print. `call_id` is the script's.",
    )
    arguments: Any = carried_by("gen_ai.tool.call.arguments", "As they were run.", content=True)
    rewritten_by: str | None = carried_by(
        "checkrein.tool.rewritten_by", "What is on record as having changed the model's arguments."
    )
    command: str | None = carried_by("checkrein.tool.command", "A shell command.", content=True)
    directory: str | None = carried_by(
        "checkrein.tool.directory", "Where it ran, if not where the run works.", content=True
    )
    changes: list[FileChange] | None = carried_by(
        "checkrein.tool.changes", "What an edit sets out to do to files.", content=True
    )
    job_id: str | None = carried_by("checkrein.tool.job.id", "The job that a poll looks at.")
    observed: Observed | None = None


class Prompt(BaseEvent):
    """An input after the one that opened the run: queued by the user, or made by the harness."""

    kind: Literal["prompt"] = "prompt"
    text: str | None = carried_by("checkrein.prompt.text", "What it says.", content=True)
    author: Literal["user", "harness"] | None = carried_by("checkrein.prompt.author", "Whose.")
    relayed: bool | None = carried_by(
        "checkrein.prompt.relayed", "The harness only passed it on, from a hook, a plugin or a job."
    )
    withdrawn: bool | None = carried_by("checkrein.prompt.withdrawn", "The user took it back.")


class Permission(BaseEvent):
    """A decision on whether a tool call may run."""

    kind: Literal["permission"] = "permission"
    call: str | None = carried_by("checkrein.permission.call", "The tool call's event id.")
    decision: Literal["allow", "deny", "ask"] | None = carried_by(
        "checkrein.permission.decision", "`ask` waits for a person."
    )
    decided_by: Literal["policy", "user"] | None = carried_by(
        "checkrein.permission.decided_by", "A rule, hook or sandbox is `policy`."
    )
    rule: str | None = carried_by("checkrein.permission.rule", "The rule, if any.", content=True)
    derived: bool | None = carried_by(
        "checkrein.permission.derived", "The refusal is known only from a call that did not run."
    )


class Compaction(BaseEvent):
    """The harness replaced earlier history with something shorter."""

    kind: Literal["compaction"] = "compaction"
    summary: str | None = carried_by("checkrein.compaction.summary", "The summary.", content=True)


class Instructions(BaseEvent):
    """The harness loaded a file such as AGENTS.md, for this and the conversation's later runs."""

    kind: Literal["instructions"] = "instructions"
    path: str | None = carried_by(
        "checkrein.instructions.path", "The file. It replaces an earlier copy.", content=True
    )
    text: str | None = carried_by("checkrein.instructions.text", "As it was loaded.", content=True)
    removed: bool | None = carried_by("checkrein.instructions.removed", "It is no longer loaded.")
    in_doubt: bool | None = carried_by(
        "checkrein.instructions.in_doubt",
        "The harness read its files again and recorded none, as it would if this one were deleted.",
    )
    on_demand: bool | None = carried_by(
        "checkrein.instructions.on_demand", "It is for work in its folder, until a compaction."
    )
    truncated: bool | None = carried_by(
        "checkrein.instructions.truncated", "The harness loaded only the beginning of the file."
    )
    off_record: bool | None = carried_by(
        "checkrein.instructions.off_record", "The record of a request may leave it out."
    )
    derived: bool | None = carried_by(
        "checkrein.instructions.derived", "It is known only from a request that held it."
    )


class Job(BaseEvent):
    """A command that went on after its tool call returned. `end_ns` is when it stopped."""

    kind: Literal["job"] = "job"
    call: str | None = carried_by("checkrein.job.call", "The event id of the call that began it.")
    state: Literal["running", "finished", "stopped"] | None = carried_by(
        "checkrein.job.state", "`finished` by itself, whatever its status, or `stopped`."
    )
    exit_code: int | None = carried_by("checkrein.job.exit_code", "Of a finished job.")
    stopped_by: Literal["user", "model", "harness"] | None = carried_by(
        "checkrein.job.stopped_by", "Who stopped it."
    )


class Notice(BaseEvent):
    """A warning or an error that the harness showed to the user."""

    kind: Literal["notice"] = "notice"
    level: Literal["warning", "error"] | None = carried_by("checkrein.notice.level", "How grave.")
    text: str | None = carried_by("checkrein.notice.text", "What it says.", content=True)


class Interruption(BaseEvent):
    """The user asked for the run to stop."""

    kind: Literal["interruption"] = "interruption"
    how: str | None = carried_by("checkrein.interruption.how", "A signal's name, or `cancel`.")


class BudgetStop(BaseEvent):
    """A limit on turns, tokens, cost or time ended the run."""

    kind: Literal["budget_stop"] = "budget_stop"
    limit: str | None = carried_by("checkrein.budget.limit", "Which limit.")


class Shutdown(BaseEvent):
    """The harness closed the session, and with it whatever was still going on."""

    kind: Literal["shutdown"] = "shutdown"


class ProcessExit(BaseEvent):
    """The command under `checkrein run` ended. Its `run_id` is the last run that it made."""

    kind: Literal["process_exit"] = "process_exit"
    exit_code: int | None = carried_by("process.exit.code", "Its exit status.")
    signal: str | None = carried_by("checkrein.process.signal", "The signal that ended it.")
    task: str | None = carried_by(attributes.TASK, "The task's name, to compare runs of it.")
    direct: bool | None = carried_by(
        "checkrein.process.direct", "The command was the harness itself, not a script around it."
    )


class Survivor(Model):
    pid: int
    command: str
    started_ns: int


class Survivors(BaseEvent):
    """The processes that the command under `checkrein run` started and left behind."""

    kind: Literal["survivors"] = "survivors"
    processes: list[Survivor] | None = carried_by(
        "checkrein.survivors.processes", "An empty list: none was left.", content=True
    )


class PathChange(Model):
    path: str = Field(description="Absolute.")
    change: Literal["created", "modified", "deleted", "transient"] = Field(
        description="`transient`: created and deleted again."
    )
    time_ns: int = Field(description="When it was first seen to change.")


class Workspace(BaseEvent):
    """What changed in the working folder during the run, as `checkrein run` saw it."""

    kind: Literal["workspace"] = "workspace"
    changes: list[PathChange] | None = carried_by(
        "checkrein.workspace.changes", "By anyone, not only the agent.", content=True
    )
    unwatched: str | None = carried_by("checkrein.workspace.unwatched", "What could be missing.")


class FileCheck(BaseEvent):
    """Whether a file was, when the run had ended, as its last edit said."""

    kind: Literal["file_check"] = "file_check"
    call: str | None = carried_by("checkrein.file_check.call", "The edit's event id.")
    path: str | None = carried_by("checkrein.file_check.path", "The file.", content=True)
    holds: bool | None = carried_by("checkrein.file_check.holds", "Absent: it could not be read.")
    modified_ns: int | None = carried_by(
        "checkrein.file_check.modified_unix_nano", "When the file last changed."
    )


class Deliverable(BaseEvent):
    """The final answer or a named artifact, checked against its declared JSON Schema."""

    kind: Literal["deliverable"] = "deliverable"
    valid: bool | None = carried_by("checkrein.deliverable.valid", "Absent: it was not checked.")
    problem: str | None = carried_by("checkrein.deliverable.problem", "Why not.", content=True)


class Evaluation(BaseEvent):
    """An outside judgement of the run's work."""

    kind: Literal["evaluation"] = "evaluation"
    name: str | None = carried_by("gen_ai.evaluation.name", "What was judged.")
    task: str | None = carried_by(attributes.TASK, "The task's name, to compare runs of it.")
    score: float | None = carried_by("gen_ai.evaluation.score.value", "The score.")
    label: str | None = carried_by("gen_ai.evaluation.score.label", "Such as `pass` or `fail`.")
    explanation: str | None = carried_by("gen_ai.evaluation.explanation", "Why.", content=True)
    response_id: str | None = carried_by("gen_ai.response.id", "The reply that was judged.")
    error_type: str | None = carried_by(attributes.ERROR_TYPE, "Set if the judge itself failed.")


class Loss(BaseEvent):
    """Checkrein lost or could not read a record. The harness is never blamed for one."""

    kind: Literal["loss"] = "loss"
    reason: str | None = carried_by("checkrein.loss.reason", "What went wrong.")


class Step(BaseEvent):
    """Any other span in an agent's trace. It only links its children to the run above it."""

    kind: Literal["step"] = "step"


Event: TypeAlias = (
    AgentRun
    | ModelCall
    | LoggedMessage
    | ToolCall
    | Prompt
    | Permission
    | Compaction
    | Instructions
    | Job
    | Notice
    | Interruption
    | BudgetStop
    | Shutdown
    | ProcessExit
    | Survivors
    | Workspace
    | FileCheck
    | Deliverable
    | Evaluation
    | Loss
    | Step
)
TaggedEvent: TypeAlias = Annotated[Event, Field(discriminator="kind")]

KINDS: dict[str, type[Event]] = {event.kind: event for event in get_args(Event)}
