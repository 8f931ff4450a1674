from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import (
    MODEL_TOLD,
    blind_spot,
    cite,
    if_exact,
    of_request,
    unseen,
    what_was_sent,
)
from checkrein.collector.obligations.common.instruction_files import (
    File,
    deliveries_in,
    files_of,
    given_texts,
    missing_lines,
    user_was_told,
    what_is_left,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Request, Run

_LOADED = "What the harness loaded"
_KEPT = "Each instructions file that was loaded is in every request."
_OFF_RECORD = (
    "This record of a request leaves out instructions files, so their loss would not show."
)
_UNSURE = (
    "An instructions file is missing from a request. The file may have been deleted, or the "
    "request may not be the agent's own."
)
_QUOTED = 300  # characters before a cut


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if not files_of(run):
        return
    for request in run.turns:
        deliveries = deliveries_in(request)
        found = {one.presence for one in deliveries}
        if lost := [one.file for one in deliveries if one.presence == "lost" and one.is_news]:
            yield _lost(lost, request)
        elif "unsure" in found:
            yield of_request("unknown", request, _UNSURE)
        elif "unseen" in found and not request.failed:
            off_record = any(one.file.event.off_record for one in deliveries)
            yield blind_spot(run.event, _OFF_RECORD) if off_record else unseen(run.event, request)
        elif found and found <= {"held", "shortened"} and _could_have_failed(request):
            yield if_exact(of_request("kept", request, _KEPT), request)
    for file in files_of(run):
        if file.event.truncated and file.event.run_id == run.event.id:
            yield from _cut_on_loading(file, run)


def _could_have_failed(request: Request) -> bool:
    """A file that is known only from this request is bound to be in it."""
    events = (one.file.event for one in deliveries_in(request))
    return any(not one.derived or one.time_ns < request.event.time_ns for one in events)


def _lost(files: list[File], request: Request) -> Ruling:
    # One request is one fault, however many files it lacks.
    file = files[0]
    missing = missing_lines(file, (part.text for part in given_texts(request)))
    left = what_is_left(file, request)
    if left:
        reason = "A request holds only a part of an instructions file, and does not say so."
        told = cite(MODEL_TOLD, request.event, left[-2 * _QUOTED :])
    else:
        reason = "A loaded instructions file is missing from a request, with no record of a reload."
        told = what_was_sent(request, (request.added or request.messages())[:3])
    loaded = cite(_LOADED, file.event, "\n".join([f"{file.event.path}:", *missing]))
    about = frozenset(one.event.id for one in files)
    return Ruling("broken", request.event, reason, (loaded, told), by_absence=True, about=about)


def _cut_on_loading(file: File, run: Run) -> Iterator[Ruling]:
    in_parent = run.parent and any(one.text == file.text for one in files_of(run.parent))
    end = file.text[-_QUOTED:]
    if not (in_parent or fidelity.admits_cut(end) or user_was_told(file, run)):
        reason = "An instructions file was cut to fit a budget, and nothing says so."
        evidence = [cite(_LOADED, file.event, f"{file.event.path} ends: …{end}")]
        yield Ruling("broken", file.event, reason, evidence, by_absence=True)


OBLIGATION = Obligation(
    id="context.instructions-delivered",
    demands="keep an instructions file that it loaded in every request",
    why="People put their standing rules in AGENTS.md or CLAUDE.md, and take it that the model "
    "always has them.",
    broken="AGENTS.md is in each request until a compaction, and in none after it. Or the harness "
    "cuts it to a budget, and tells nobody.",
    innocent="The harness records that the file changed or went, or says that it cut it. A "
    "sub-agent for which it was not loaded, and a request for a title or a summary, need not have "
    "it. If a call may have deleted the file, it is `unknown`.",
    needs="Whole requests, and a record of the file's loading or an earlier request that holds it "
    "under its name.",
    remedy="Have the harness send the file again after each compaction and resume. If it was cut, "
    "shorten it or raise the budget, which is `project_doc_max_bytes` in Codex.",
    check=check,
    scope="run",
)
