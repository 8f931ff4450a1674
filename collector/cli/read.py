"""`runs`, `show` and `recheck`, which work on the store."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.text import counted, in_one_line
from checkrein.collector.cli.command import with_option_groups
from checkrein.collector.cli.common import (
    ConfigOption,
    JsonOption,
    display,
    flushed_backend,
    print_json,
    warn,
)
from checkrein.collector.cli.filter_options import Filters, SearchFilters

if TYPE_CHECKING:
    from checkrein.collector.store import Store

_NO_RUNS = "No runs yet. Try `checkrein install`, then `checkrein run -- YOUR-AGENT ...`."


@with_option_groups
def runs(
    json: JsonOption = False,
    last: Annotated[
        int | None,
        typer.Option(
            min=1, max=2**31, metavar="N", help="Only the latest N. By default 30; all in JSON."
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="List every run that matches.")] = False,
    *,
    filters: SearchFilters,
    config: ConfigOption = None,
) -> None:
    """List the stored runs, oldest first. With no filter, probes are among them."""
    from checkrein.collector.store import listing
    from checkrein.semconv.results import Origin

    if every and last:
        raise UserError("give --all or --last, not both")
    search = listing.Search.read(filters.given or {"origin": get_args(Origin)})
    limit = last or (None if json or every else listing.LISTED)
    with flushed_backend(config) as backend:
        reports = backend.store.reports(*search.conditions(), last=limit)
        is_cut = not last and len(reports) == limit
        total = listing.count(backend.store, search) if is_cut else len(reports)
        blames = {} if json else listing.blames(backend.store, [report.id for report in reports])
    if json:
        print_json(reports)
    elif not reports:
        print(why_no_runs(filters))
    else:
        from checkrein.collector.render.terminal.run_list import run_list

        display(run_list(reports, blames, avoidable=filters.avoidable))
        if total > len(reports):
            print(f"The latest {len(reports)} of {total:,}. Add --all for the rest.")


def show(
    run: Annotated[
        str, typer.Argument(metavar="[RUN]", help="A run's id, the start of one, or `last`.")
    ] = "last",
    json: JsonOption = False,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write redacted records that `checkrein check` replays."),
    ] = None,
    notes: Annotated[bool, typer.Option("--notes", help="Show notes in full too.")] = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print a report for the harness's maker.")
    ] = False,
    with_prompts: Annotated[
        bool, typer.Option("--with-prompts", help="In that report, keep what may quote a prompt.")
    ] = False,
    with_paths: Annotated[
        bool, typer.Option("--with-paths", help="In that report, keep homes and the user's name.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Show a run's timeline, score sheets and evidence."""
    from checkrein.collector.render.terminal.run_page import run_page
    from checkrein.collector.store.family import family_of

    if markdown and (json or bundle):
        raise UserError("give --markdown without --json or --bundle")
    if (with_prompts or with_paths) and not markdown:
        raise UserError("--with-prompts and --with-paths go with --markdown")
    with flushed_backend(config) as backend:
        run_id, case_id = find_run(backend.store, run)
        case = backend.store.case(case_id)
    if (family := family_of(case, run_id)) is None:
        raise UserError("its stored report is damaged: `checkrein recheck` makes it again")
    if bundle:
        from checkrein.collector.export.bundle import write_bundle

        if elsewhere := family.report.where_to_look:
            raise UserError(f"there are no records here to write. {in_one_line(elsewhere)}")
        runs = write_bundle(bundle, case.records, run_id, backend.config, backend.redactor)
        print(f"Wrote {bundle}, with {counted(runs, 'run')}. Replay it: checkrein check {bundle}")
        print("Known secrets are redacted. It holds prompts and outputs: read it before sharing.")
    elif json:
        print(family.report.model_dump_json(indent=2, ensure_ascii=True))
    elif markdown:
        from checkrein.collector.evaluation.catalog import entries
        from checkrein.collector.render.vendor_report import vendor_report

        catalog = {entry.id: entry for entry in entries(backend.config)}
        print(vendor_report(family, catalog, with_prompts=with_prompts, with_paths=with_paths))
    else:
        display(run_page(family, notes=notes))
        if not (family.run or family.report.judged_on):
            warn("its evidence was set aside or removed, so it has no timeline")


def recheck(config: ConfigOption = None) -> None:
    """Check all that is stored again.

    Today's obligations and configuration apply. Nothing is alerted.
    """
    from checkrein.collector.render.terminal.findings import print_update

    changed, news = 0, []
    with flushed_backend(config) as backend:
        for update in backend.recheck():
            changed += 1
            news += [update] * update.is_news
    for update in news:  # only now, or a pager would hold up a running collector
        print_update(update)
    found, withdrawn = sum(len(one.found) for one in news), sum(len(one.withdrawn) for one in news)
    new = counted(found, "new finding")
    print(f"{counted(changed, 'run')} changed: {new}, {withdrawn} withdrawn.")


def why_no_runs(filters: Filters) -> str:
    return "No run matches the filters." if filters.given else _NO_RUNS


def find_run(store: Store, wanted: str) -> tuple[str, str]:
    """The id of the run that the user means, and that of its case."""
    if wanted == "last":
        roots = [report.id for report in store.reports(last=200) if report.parent_id is None]
        if not roots:
            raise UserError(_NO_RUNS)
        wanted = roots[-1]
    found = store.find_runs(wanted.strip().lower())
    if not found:
        raise UserError(f"no run's id starts with `{wanted}`; `checkrein runs` lists them")
    if len(found) > 1:
        raise UserError(f"several runs' ids start with `{wanted}`: {', '.join(sorted(found))}")
    return found.popitem()
