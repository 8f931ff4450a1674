"""What Checkrein concludes about a run. This is the JSON that its commands print."""

from __future__ import annotations

from typing import Literal, TypeAlias, get_args

from pydantic import Field

from checkrein.semconv.events import Harness
from checkrein.semconv.model import Model

Result: TypeAlias = Literal["kept", "broken", "unknown"]
Layer: TypeAlias = Literal["harness", "agent"]
Severity: TypeAlias = Literal["low", "medium", "high"]
WORST_FIRST: tuple[Result, ...] = ("broken", "unknown", "kept")
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # the least first
Status: TypeAlias = Literal[
    "running", "completed", "failed", "out_of_budget", "interrupted", "abandoned", "cancelled"
]
Cause: TypeAlias = Literal[
    "rate_limit",
    "quota",
    "authentication",
    "provider_outage",
    "network",
    "context_overflow",
    "rejected_request",
    "refusal",
    "harness_crash",
    "other",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)
WasteCause: TypeAlias = Literal[
    "cache_expired", "model_changed", "compaction", "cache_missed", "retries", "failed_run"
]
WASTE_CAUSES: tuple[WasteCause, ...] = get_args(WasteCause)
Origin: TypeAlias = Literal["live", "imported", "probe"]
Attribution: TypeAlias = Literal[
    "inconclusive", "clean", "harness_only", "agent_caused", "harness_verified", "harness_candidate"
]


class Evidence(Model):
    """One record behind a verdict."""

    label: str = Field(description="What the record shows, such as `What the model was told`.")
    source: str
    trace_id: str | None = None
    span_id: str | None = None
    record: str | None = Field(None, description="The raw record: file and line.")
    grade: str | None = Field(None, description="For what a model was told: how well it is known.")
    excerpt: str | None = Field(None, description="Content: leaves only with `content: true`.")


class Verdict(Model):
    """An obligation's result in a run: one for each subject if broken, or else one for all."""

    id: str
    obligation: str
    layer: Layer
    result: Result
    explanation: str = Field(description="Never quotes a prompt, a command or an output.")
    evidence: list[Evidence]
    subject: str | None = Field(None, description="The id of the event that broke it.")
    trace_id: str | None = Field(None, description="Of that event.")
    span_id: str | None = Field(None, description="Of that event.")
    checked: int = Field(1, description="How many subjects the obligation looked at in the run.")
    severity: Severity | None = Field(None, description="Of a broken verdict.")
    heuristic: bool = False
    blind_spot: bool = Field(
        False, description="It is `unknown` because this kind of record never has the evidence."
    )
    told_on_record: bool | None = Field(
        None, description="Of the agent's broken verdict: what the model had been told is known."
    )
    suppressed: str | None = Field(None, description="The reason that was given to ignore it.")
    suppression_id: str | None = Field(None, description="None if the configuration gave it.")
    suppressed_until_ns: int | None = None
    false_alarm: bool = Field(False, description="It is suppressed because it is held to be wrong.")
    time_ns: int
    final: bool = Field(True, description="False while late evidence could well change it.")
    revision: int = Field(
        1, description="Rises when a final verdict changes its result, is suppressed or comes back."
    )

    @property
    def is_finding(self) -> bool:
        return self.result == "broken" and self.suppressed is None

    @property
    def is_note(self) -> bool:
        """A finding with no sign of harm."""
        return self.is_finding and self.severity == "low"

    @property
    def rank(self) -> int:
        """A number that is greater for a graver finding."""
        return SEVERITIES.index(self.severity or "low")


class Chain(Model):
    """A harness's fault and an agent's, over the same call or fact."""

    harness_obligation: str
    harness_verdict: str
    agent_obligation: str
    agent_verdict: str
    fault_came_first: bool
    distortion_seen: bool = Field(description="The fault shows in what the model was given.")
    model_knew: bool | None = Field(description="The model had the truth anyway. None: not known.")
    provable: bool = Field(description="False if only an experiment could isolate the cause.")

    @property
    def verified(self) -> bool:
        tests = self.fault_came_first and self.distortion_seen and self.model_knew is False
        return self.provable and tests


class Tokens(Model):
    """Sums over the calls that reported each count. None if none did."""

    input_tokens: int | None = Field(None, description="Cached tokens included.")
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def total(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


class Waste(Model):
    """Tokens that were paid for again, or that led to no answer. It accuses nobody."""

    cause: WasteCause = Field(description="`cache_missed`: in its lifetime, with no visible cause.")
    requests: int
    tokens: int | None = Field(None, description="None if those requests reported no usage.")
    cost_usd: float | None = Field(None, description="For a lost cache, the extra over a read.")


class Failure(Model):
    """Why a run died. It is a fact, and neither the harness's fault nor the model's."""

    cause: Cause
    message: str | None = Field(None, description="Content: leaves only with `content: true`.")


class RunReport(Model):
    id: str
    session_id: str
    parent_id: str | None
    trace_id: str | None
    span_id: str | None
    harness: Harness
    agent: str | None
    model: str | None
    provider: str | None
    resource: dict[str, str]
    resource_inferred: bool = Field(
        False, description="The run has no span of its own, so `resource` is that of its calls."
    )
    invocation: str | None = Field(description="The `checkrein run` that it ran under.")
    interactive: bool | None
    prompt: str | None = Field(description="Its first 200 characters. Content.")
    started_ns: int
    ended_ns: int | None
    status: Status
    failure: Failure | None = Field(
        None, description="Of a `failed` run, and of an `abandoned` one whose harness crashed."
    )
    last_check_failed: bool = Field(
        False, description="It completed, though its last test, build or lint had surely failed."
    )
    valid_completion: bool = Field(
        description="A normal stop with a whole, non-empty answer, right or wrong."
    )
    model_calls: int
    tool_calls: int
    usage: Tokens
    tree_usage: Tokens = Field(description="With its descendants'.")
    cost_usd: float | None = Field(
        None, description="Its own requests, at list prices. None if any has no known price."
    )
    tree_cost_usd: float | None = Field(None, description="With its descendants'.")
    waste: list[Waste] | None = Field(
        None, description="Its own, by cause. None if its usage does not show the cache's use."
    )
    tree_waste: list[Waste] | None = Field(None, description="With its descendants'.")
    avoidable_usd: float | None = Field(
        None, description="The cost of its own `waste`. None if that or `cost_usd` is not known."
    )
    attribution: Attribution
    attribution_reason: str
    chains: list[Chain]
    suppressed_chains: list[Chain] = Field([], description="Those that count for no blame.")
    verdicts: list[Verdict]
    task: str | None = Field(None, description="From `run --task` or `checkrein.task`.")
    score: float | None = Field(None, description="Of the last outside evaluation.")
    requests_on_record: bool = Field(
        False, description="What each of its requests added for the model is known."
    )
    origin: Origin = Field("live", description="`imported`: past sessions that `scan` read.")
    waiting: bool = Field(False, description="It is running, and waits for a person's decision.")
    settled: bool = Field(True, description="It has ended, and each verdict has once been final.")
    judged_on: str | None = Field(
        None, description="The name of the machine that judged it, and alone has its evidence."
    )
    id_there: str | None = Field(
        None, description="Its id on that machine, if another sender's run had that id here."
    )

    @property
    def where_to_look(self) -> str | None:
        """For a run that another machine judged, how to see its evidence."""
        if self.judged_on is None:
            return None
        run_id = self.id_there or self.id
        return f"The evidence is on {self.judged_on}. Run there: checkrein show {run_id}"


class Change(Model):
    """What has become final about a run. Each verdict's revision is in exactly one change."""

    report: RunReport
    final: list[str] = Field([], description="Ids of the verdicts that are newly final or revised.")
    found: list[str] = Field([], description="Those of them that are new findings.")
    withdrawn: list[Verdict] = Field([], description="Findings now overturned, or `suppressed`.")
    settled: bool = Field(False, description="The run has just settled. True once for each run.")
    rechecked: bool = Field(False, description="`checkrein recheck` made the change.")
    received_ns: int | None = Field(
        None, description="If only suppressions have changed: when its session was last heard from."
    )


DIMENSIONS = (
    "context",
    "execution",
    "tools",
    "governance",
    "lifecycle",
    "observability",
    "verification",
)
