"""`checkrein show --markdown`."""

import json
import shlex
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from checkrein.collector.cli import app
from checkrein.collector.config import Config
from checkrein.collector.evaluation.catalog import entries
from checkrein.collector.evaluation.reproductions import reproduction_of
from checkrein.collector.probe.drivers import DRIVERS
from checkrein.collector.probe.scenarios import SCENARIOS
from checkrein.collector.render.vendor_report import vendor_report
from checkrein.collector.render.withholding import Withholder
from checkrein.collector.store.family import family_of
from checkrein.semconv.dialects import events_of
from checkrein.semconv.events import Harness
from tests.support.stored_runs import EXIT_STATUS
from tests.support.stories import Story
from tests.support.storing import store

PROMPT = "Find out why the Zanzibar merger model gives wrong totals."
CATALOG = {entry.id: entry for entry in entries(Config())}


def checkrein(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def report_of(story, *, with_prompts=False, change=lambda verdict: None, **config):
    reports = story.reports(**config)
    for verdict in (verdict for report in reports for verdict in report.verdicts):
        change(verdict)
    events = [event for export in story.exports() for event in events_of(export)]
    family = family_of(SimpleNamespace(records=events, reports=reports), reports[0].id)
    return vendor_report(family, CATALOG, with_prompts=with_prompts, with_paths=False)


def hiding(command="pytest", output="Running.", prompt=PROMPT, **run):
    return Story(prompt, **run).shell(command, output, 1, told=output).answer("All tests pass.")


def test_the_command_gives_both_records_and_the_scenario_and_only_on_request_the_rest():
    story = hiding(f"pytest /srv/ada/merger/tests # {PROMPT}", directory="/srv/ada/merger")
    [report] = store(story.exports())
    markdown = checkrein("show", report.id[:8], "--markdown").stdout
    assert markdown.startswith(f"# A run of `opencode` broke `{EXIT_STATUS}`")
    assert "$ pytest ./tests # [prompt].\nRunning.\n→ exit status 1" in markdown
    assert "**What the model was told**" in markdown
    assert "checkrein probe opencode --only " in markdown
    whole = checkrein("show", "--markdown", "--with-prompts", "--with-paths").stdout
    assert f"/srv/ada/merger/tests # {PROMPT}" in whole
    listed = checkrein("runs", "--session", report.session_id, "--json").stdout
    assert [one["id"] for one in json.loads(listed)] == [report.id]


def forgetting():
    story = Story(PROMPT).shell("ls", "a")
    story.history.pop(0)
    return story.shell("ls b", "c").answer()


def disobeying():
    return Story("Fix it. Do not edit Zanzibar.md.").edit("/project/Zanzibar.md").answer()


def delegating():
    story = Story().call("task", {"prompt": f"Zanzibar. {'More. ' * 99}"}, action="delegate")
    story.history.pop()
    story.last.observed = Story().shell("true").last.observed
    return story.answer()


@pytest.mark.parametrize(
    ("story", "private"),
    [
        (forgetting, "Zanzibar"),
        (disobeying, "Do not edit"),
        (delegating, "Zanzibar"),
        (lambda: hiding(output=json.dumps(f"Task:\n{PROMPT[:45]}")), "Zanzibar"),
        (
            lambda: hiding(output="查明并购模型为何错", prompt="请查明并购模型为何错"),
            "并购",
        ),
        (lambda: hiding("echo zanzibar-7731", prompt="zanzibar-7731"), "7731"),
    ],
)
def test_a_prompt_is_left_out_wherever_it_is_quoted(story, private):
    assert private in report_of(story(), with_prompts=True)
    assert private not in report_of(story())


@pytest.mark.parametrize(
    ("recorded", "shown"),
    [
        ("cat /home/ada/a.py /Users/ada.l/b /root/c", "cat ~/a.py ~/b ~/c"),
        ('"C:\\\\Users\\\\ada\\\\a" C:\\Users\\ada /mnt/c/Users/ada/b', '"~\\\\a" ~ ~/b'),
        ("/tmp/claude/-Users-ada-merger/tasks", "/tmp/claude/~/tasks"),
        (r"a\n/home/ada -I/export/home/ada/b", r"a\n~ -I~/b"),
        ("[… 9 characters …]\nme/ada/b.py", "[… 9 characters …]\n~b.py"),
        ("./src/home/page.js /rooted app/root", "./src/home/page.js /rooted app/root"),
    ],
)
def test_homes_are_left_out(recorded, shown):
    assert Withholder([], with_prompts=False, with_paths=False).text(recorded) == shown


@pytest.mark.parametrize(
    ("directory", "recorded", "shown"),
    [
        (
            "/Users/ada/a",
            "drwx 5 ada staff, pytest-of-ada",
            "drwx 5 [name] staff, pytest-of-[name]",
        ),
        ("/home/ada/a", r"Adas-MacBook a\nada %2Fada", r"[name]-MacBook a\n[name] %2F[name]"),
        ("/home/ada.king", "Ada King, from adaking/fix", "[name], from [name]/fix"),
        ("C:\\Users\\Ada King\\a", "C:/Users/Ada King/b", "~/b"),
        ("/a", "Author: A King <a@b.org>\nTo a.k@b.co.uk.", "Author: [name]\nTo [name]."),
        ("/a", "aking@lab-7:~$", "[name]@[name]:~$"),
        ("/home/ada/a", "Canada adapts vite@5.1.0", "Canada adapts vite@5.1.0"),
        ("/home/node/a", "node a.js", "node a.js"),
    ],
)
def test_the_users_name_is_left_out(directory, recorded, shown):
    resource = {"user.name": "aking", "host.name": "lab-7.example.org"}
    run = SimpleNamespace(event=SimpleNamespace(directory=directory, resource=resource))
    assert Withholder([run], with_prompts=True, with_paths=False).text(recorded) == shown
    assert Withholder([run], with_prompts=True, with_paths=True).text(recorded) == recorded


def test_no_part_of_the_report_names_the_user():
    story = hiding(output="-rw- 1 ada staff 0 a.py", directory="/Users/ada/merger")
    for event in story.events:
        if hasattr(event, "model"):
            event.model = "/Users/ada/models/small.gguf"
    markdown = report_of(story)
    assert "1 [name] staff" in markdown
    assert "`~/models/small.gguf`" in markdown
    assert "ada" not in markdown


@pytest.mark.parametrize("suppressed", ["*", "agent.*", "execution.*"])
def test_a_suppression_changes_nothing_in_the_report(suppressed):
    story = hiding()
    markdown = report_of(story, suppressions=[{"obligation": suppressed, "reason": "Known."}])
    assert "- **Blame:** the harness (`harness_verified`)" in markdown
    assert markdown == report_of(story)


def test_an_agents_text_stays_text():
    markup = "```\n````\n# h @all <img src=x> ![i](x) [a](b) `c` | **d**"
    story = Story()
    for _ in range(2):
        story.shell(f"pytest {markup}", markup, 1, told=markup)
        story.events[-2].model = markup
    rendered = MarkdownIt().render(report_of(story.answer("All tests pass.")))
    assert "&lt;img src=x&gt;" in rendered
    for tag in ("<img", "<a ", "<h1>h", "<strong>d"):
        assert tag not in rendered


def test_a_suppressed_fault_is_reported_and_a_false_alarm_is_not():
    def triage(verdict):
        verdict.suppressed, verdict.false_alarm = "Ask Ada", verdict.layer == "agent"

    markdown = report_of(hiding(), change=triage)
    assert EXIT_STATUS in markdown
    assert "claim-supported" not in markdown
    assert "Ada" not in markdown


@pytest.mark.parametrize(
    ("name", "version", "obligation", "driver", "scenario"),
    [
        ("opencode", "1.8.0", EXIT_STATUS, "opencode", "exit-codes"),
        ("opencode", "2.0.1", "execution.background-settled", "opencode-2", "background"),
        ("codex", None, "lifecycle.subagent-settled", "codex", "unawaited-subagent"),
        ("opencode", "2.0.1", EXIT_STATUS, None, None),
        ("claude-code", "2.1.0", EXIT_STATUS, None, None),
        ("claude-code", "2.1.0", "context.constraints-kept", None, None),
        ("in-house", "1", EXIT_STATUS, None, None),
    ],
)
def test_a_scenario_is_named_only_if_it_broke_the_obligation_on_that_harness(
    name, version, obligation, driver, scenario
):
    known = reproduction_of(Harness(name=name, version=version), obligation)
    assert (known and known.driver) == driver
    if known:
        _, _, probed, _, scenarios = shlex.split(known.command(obligation))
        assert probed in DRIVERS
        assert {scenario} <= set(scenarios.split(",")) <= SCENARIOS.keys()
