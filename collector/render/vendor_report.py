"""A run's findings in Markdown, for its harness's maker. Recorded text appears only as code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from checkrein import __version__
from checkrein.collector.base.text import utc
from checkrein.collector.evaluation.attribution import attributed_again, with_what_was_told
from checkrein.collector.evaluation.catalog import Entry
from checkrein.collector.evaluation.reproductions import reproduction_of
from checkrein.collector.render.ci.markdown import code, fenced, within_limit
from checkrein.collector.render.failures import DIED_OF, LAST_CHECK_FAILED
from checkrein.collector.render.grouping import alike, command_of
from checkrein.collector.render.terminal.text import BLAME, harness_of
from checkrein.collector.render.withholding import Withholder
from checkrein.collector.store.family import Family
from checkrein.semconv.results import RunReport, Verdict

_COMMANDS = 10  # that are named, of the findings like the one that is shown


def vendor_report(
    family: Family, catalog: Mapping[str, Entry], *, with_prompts: bool, with_paths: bool
) -> str:
    withholder = Withholder(family.runs, with_prompts=with_prompts, with_paths=with_paths)
    wrong = {v.id for one in family.reports.values() for v in one.verdicts if v.false_alarm}
    report, *sub_agents = (_unsuppressed(one, wrong) for one in family.members)
    blocks = _blocks(replace(family, report=report, sub_agents=sub_agents), catalog, withholder)
    return within_limit(blocks, "`checkrein show` has it.").lstrip()


def _unsuppressed(report: RunReport, false_alarms: set[str]) -> RunReport:
    """A fault that was suppressed here is still one for its maker to mend, and has its blame."""
    if not any(v.suppressed and not v.false_alarm for v in report.verdicts):
        return report
    verdicts = [
        v if v.false_alarm else v.model_copy(update={"suppressed": None}) for v in report.verdicts
    ]
    chains = [
        chain
        for chain in (*report.chains, *report.suppressed_chains)
        if false_alarms.isdisjoint((chain.harness_verdict, chain.agent_verdict))
    ]
    restored = {"verdicts": with_what_was_told(verdicts, report), "chains": chains}
    return attributed_again(report.model_copy(update=restored))


def _blocks(family: Family, catalog: Mapping[str, Entry], withholder: Withholder) -> Iterator[str]:
    report = family.report
    standing = [verdict for verdict in family.verdicts if not verdict.false_alarm]
    groups = sorted(alike(standing), key=lambda group: group[0].layer != "harness")
    found = f"broke {code(groups[0][0].obligation)}" if groups else "has no findings"
    yield f"# A run of {code(harness_of(report))} {found}"
    yield "\n".join(f"- **{name}:** {value}" for name, value in _facts(family, withholder) if value)
    if failure := report.failure:
        yield f"**It died of {DIED_OF[failure.cause]}.**"
        yield from [fenced(withholder.text(failure.message))] if failure.message else []
    if report.last_check_failed:
        yield LAST_CHECK_FAILED
    if report.judged_on:
        command = f"checkrein show {report.id_there or report.id} --markdown"
        yield (
            "The evidence is on the machine that judged it. For this report with its records, "
            f"run there: {code(command)}"
        )
    for group in groups:
        owner, entry = family.owners[group[0].id], catalog.get(group[0].obligation)
        yield from _finding(owner, group, entry, withholder)
    yield "---"
    yield f"Made by Checkrein {__version__}. {withholder.notice}"


def _facts(family: Family, withholder: Withholder) -> Iterator[tuple[str, str]]:
    report = family.report
    began = utc(report.started_ns)
    system = (report.resource.get(name) for name in ("os.type", "os.version", "host.arch"))
    yield "Harness", code(harness_of(report))
    model = report.model and withholder.without_paths(report.model)  # a local one may be a file
    yield "Model", " from ".join(code(name) for name in (model, report.provider) if name)
    yield "System", code(" ".join(filter(None, system)))
    yield "Run", f"{code(report.id)}, begun {began:%Y-%m-%d %H:%M} UTC, {report.status}"
    if (blamed := family.blamed).attribution != "clean":
        where = "" if blamed is report else ", in a sub-agent's run"
        where += ". The harness has a fault of its own" * family.has_two_faults
        yield "Blame", f"{BLAME[blamed.attribution][0]} (`{blamed.attribution}`){where}"


def _finding(
    owner: RunReport, group: list[Verdict], entry: Entry | None, withholder: Withholder
) -> Iterator[str]:
    first, *others = group
    traits = [f"{first.severity} severity"] + [f"{len(group):,} times"] * bool(others)
    traits += ["heuristic"] * first.heuristic + ["provisional"] * (not first.final)
    traits += [f"in the sub-agent's run {code(owner.id)}"] * bool(owner.parent_id)
    yield f"## {code(first.obligation)}"
    yield f"Broken by the {first.layer}: {', '.join(traits)}."
    expected = [f"Expected: {entry.sentence}"] if entry else []
    yield fenced("\n".join([*expected, f"Observed: {withholder.text(first.explanation)}"]))
    for record in () if owner.judged_on else first.evidence:
        origin = ", ".join(filter(None, [record.source, record.grade]))
        yield f"**{_plain(record.label)}** ({code(origin)})"
        yield fenced(withholder.excerpt(first, record))
    if commands := list(dict.fromkeys(filter(None, map(command_of, others))))[:_COMMANDS]:
        yield "Also in these commands:"
        yield fenced(withholder.text("\n".join(commands)))
    if first.layer == "harness":
        yield from _how_to_reproduce(owner, first)


def _plain(label: str) -> str:
    # A rule of the user's may give a record any label.
    return label if label.replace(" ", "").replace("-", "").isalpha() else code(label)


def _how_to_reproduce(report: RunReport, verdict: Verdict) -> Iterator[str]:
    if known := reproduction_of(report.harness, verdict.obligation):
        yield (
            "**To reproduce it,** with a scripted model and no key. This breaks the same "
            f"obligation on {known.harness} {known.version}:"
        )
        yield fenced(known.command(verdict.obligation))
    else:
        yield "No scenario of `checkrein probe` is known to reproduce it on this harness."
