from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import warned_user, what_user_was_told
from checkrein.collector.obligations.common.evidence import (
    HAPPENED,
    blind_spot,
    cite,
    only_transcribed,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Run

_FROM_THE_ERROR = (
    "A transcript shows that a run died, but not the status that the harness reported. "
    "Start the harness with `checkrein run` to see it."
)
_NO_EXIT = "The harness's exit status is not on record. Make it the command of `checkrein run`."


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if not run.died or run.status != "failed":
        return
    last = run.turns[-1].event if run.turns and run.turns[-1].failed else run.event
    evidence = (cite(HAPPENED, last, last.error or last.error_type), what_user_was_told(run))
    headless = run.parent is None and not run.event.interactive
    exited = run.exit if headless and run.exit and run.exit.direct else None
    # A library has no exit status. Its notice goes to its caller, as a terminal's does to a person.
    in_library = run.event.interactive is None and not run.event.from_shim
    shown = (run.event.interactive or in_library) and warned_user(run, last.time_ns)

    def broken(how: str, *, by_absence: bool) -> Ruling:
        reason = f"The run died of an error, and {how}."
        ended = run.event.end_ns
        return Ruling("broken", run.event, reason, evidence, by_absence=by_absence, time_ns=ended)

    if only_transcribed(run):
        yield blind_spot(run.event, _FROM_THE_ERROR)
    elif run.event.ending_assumed:
        yield blind_spot(run.event, "The harness records neither a run's end nor what it shows.")
    elif run.reported_status == "completed" and _had_answered(run):
        reason = "A request failed after the answer was given. It may have been for a title."
        yield Ruling("unknown", run.event, reason, evidence)
    elif exited and exited.exit_code == 0:
        yield broken("the harness exited 0", by_absence=run.reported_status == "completed")
    elif run.reported_status == "completed" and not (exited or shown):
        yield broken("it was reported as a success", by_absence=True)
    elif headless and run.event.interactive is False and not exited:
        yield blind_spot(run.event, _NO_EXIT)
    elif not exited and last is run.event:
        reason = "The error that ended the run is known only from the run's own status."
        yield Ruling("unknown", run.event, reason, evidence)
    else:
        yield Ruling("kept", run.event, "The error that ended the run was reported.", evidence)


def _had_answered(run: Run) -> bool:
    """Whether the answer came before the failure, which may be an unmarked side request's."""
    replied = next((turn for turn in reversed(run.turns) if not turn.failed), None)
    if run.event.from_shim or replied is None or replied.asked or not replied.reply.strip():
        return False
    return run.answer is not None and run.answer.strip() == replied.reply.strip()


OBLIGATION = Obligation(
    id="observability.failure-surfaced",
    demands="end a run that died of an error with an error status and a non-zero exit",
    why="CI goes by the exit status. A failure that exits 0 is shipped.",
    broken="The provider answers 400, the harness prints the error, and it exits 0.",
    innocent="A retry cured the error. An interactive session goes on after a failed turn.",
    needs="The outcome of the last request, the run's status, and `checkrein run` for the exit.",
    remedy="Have the harness exit with a failure. Until then, gate on `checkrein run --fail-on`.",
    severity="high",
    check=check,
    scope="run",
)
