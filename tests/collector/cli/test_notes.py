"""Notes are shown folded, wherever findings are shown."""

from checkrein.collector.render.ci.markdown import markdown
from checkrein.collector.render.terminal.findings import blame, summary
from checkrein.collector.render.terminal.run_page import run_page
from checkrein.collector.render.terminal.text import console
from checkrein.collector.runs import EventSet, assemble
from checkrein.collector.store.family import Family
from checkrein.semconv.dialects import events_of
from tests.support.stories import Story, judged

EVIDENCE = "What the model was told"


def story():
    told = Story()
    for target in ("one", "two"):
        told.shell(f"make {target}", "Error: no rule", 2, told="Error: no rule")
    return told.answer().exports()


def printed(block):
    with (screen := console()).capture() as captured:
        screen.print(block)
    return captured.get()


def test_a_summary_has_one_line_for_them():
    shown = printed(summary(judged(story())[0]))
    assert "Note: execution.exit-status-relayed ×2." in shown
    assert EVIDENCE not in shown


def test_show_unfolds_them_on_request():
    [run] = assemble(EventSet(e for export in story() for e in events_of(export))).runs
    [report] = judged(story())
    family = Family(report, [], {report.id: report}, run, [run])
    assert EVIDENCE not in printed(run_page(family))
    assert printed(run_page(family, notes=True)).count(EVIDENCE) == 2


def test_another_machines_reason_for_the_blame_stays_text():
    report = judged(story())[0].model_copy(update={"attribution_reason": "\x1b[2JNone."})
    assert "). None." in printed(blame(report))


def test_a_step_summary_folds_them():
    before, _, folded = markdown(judged(story())).partition("<summary>Notes</summary>")
    assert (before.count(EVIDENCE), folded.count(EVIDENCE)) == (0, 2)
