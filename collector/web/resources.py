"""What the API takes and gives, besides runs and reports. The pages show the same objects."""

from __future__ import annotations

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from checkrein.collector.evaluation.catalog import Entry
from checkrein.collector.render.timeline import Kind
from checkrein.collector.report.estimates import Estimate
from checkrein.collector.store.selection import Input, Selection, any_of
from checkrein.semconv.events import Harness
from checkrein.semconv.results import Attribution, Evidence, Verdict

Item = TypeVar("Item")
PeriodName = Literal["hour", "day", "week"]
Cursor = Annotated[
    str | None, Field(pattern=r"^[0-9]{1,9}$", description="The last `next_cursor`.")
]


class Page(BaseModel, Generic[Item], defer_build=True):
    items: list[Item]
    next_cursor: str | None = Field(description="Pass it as `cursor`. Null on the last page.")


class Problem(BaseModel, defer_build=True):
    error: str


class Finding(BaseModel, defer_build=True):
    run_id: str
    harness: Harness
    model: str | None
    attribution: Attribution = Field(description="Of the whole run.")
    verdict: Verdict


class Step(BaseModel, defer_build=True):
    """A row of a run's timeline."""

    id: str = Field(description="It stays the same while the run goes on, as `number` may not.")
    run_id: str = Field(description="The run's own id, or that of one of its sub-agents.")
    number: int = Field(description="Its place among that run's steps, from 1.")
    depth: int = Field(description="0 for the run's own steps.")
    kind: Kind
    time_ns: int
    end_ns: int | None
    actor: str
    text: str
    outcome: str
    child_id: str | None = Field(description="The sub-agent's run that it began.")
    findings: list[str] = Field(description="Ids of the verdicts that it broke.")
    records: list[Evidence] = Field(description="Of a tool call: what happened, and what was told.")
    change: str | None = Field(description="Of an edit: what it set out to do, as a diff.")
    shortened: bool = Field(description="A text of it is cut here. Ask for this `step` to get all.")


class TimelineQuery(Input):
    limit: int = Field(300, ge=1, le=1000, description="How many steps a page holds.")
    cursor: Cursor = None
    step: str | None = Field(None, description="The page with the step of this id, which is whole.")


class MarkdownQuery(Input):
    with_prompts: bool = Field(False, description="Keep what may quote a prompt.")
    with_paths: bool = Field(False, description="Keep the user's name and the paths of homes.")


class Grouping(Selection):
    by: list[str] = any_of(
        "Group by harness (the default), version, model, provider, task, origin, status, failure, "
        "hour, day, week or a resource attribute."
    )

    def selection(self) -> Selection:
        return Selection(**self.model_dump(include=set(Selection.model_fields)))


class ReportQuery(Grouping):
    format: Literal["json", "csv", "markdown", "html"] = "json"


class TrendQuery(Selection):
    period: PeriodName | None = Field(None, description="By default, what suits the runs' span.")


class Point(BaseModel, defer_build=True):
    start_ns: int
    runs: int
    valid_completion_rate: Estimate
    harness_at_fault: int
    model_at_fault: int


class Trend(BaseModel, defer_build=True):
    period: PeriodName
    points: list[Point] = Field(description="Those that have a root run, oldest first.")


class Record(BaseModel, defer_build=True):
    """The results of the runs that triggered an obligation."""

    kept_rate: Estimate
    broken: int


class ObligationRecord(Entry):
    overall: Record
    by_harness: dict[str, Record]


class GroupRecord(Record):
    key: dict[str, str | None]


class ObligationDetail(ObligationRecord):
    groups: list[GroupRecord] = Field(description="By harness and version, unless `by` is given.")

    def versions_broken(self, harness: str) -> str | None:
        """Which release did it, and whether the newest still does."""
        own = [g for g in self.groups if g.key.get("harness") == harness and g.kept_rate.n]
        own = [g for g in own if len(g.key) == 2 and g.key.get("version")]
        broken = [group.key["version"] for group in own if group.broken]
        if not broken:
            return None
        span = f"First broken in {broken[0]}, last in" if broken[1:] else "Broken in"
        return f"{span} {broken[-1]}" + ", the newest checked" * bool(own[-1].broken)


class Score(Input):
    score: float = Field(ge=0, le=1, strict=True, description="From 0 to 1.")
    task: str | None = Field(None, min_length=1, max_length=120, description="The task's name.")
    name: str = Field("score", min_length=1, max_length=120, description="What was judged.")
    explanation: str | None = Field(None, max_length=10_000)


class Accepted(BaseModel, defer_build=True):
    run_id: str
