import json
from pathlib import Path

import pytest

from checkrein.collector.config import Config
from checkrein.collector.evaluation import parts
from checkrein.collector.evaluation.batch import check_files
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.obligations.common import instruction_files
from checkrein.semconv.events import Compaction, Instructions, ModelCall, Notice
from checkrein.semconv.messages import Part, say
from tests.support.stories import Story, broken

DELIVERED, RESPECTED = "context.instructions-delivered", "agent.constraints-respected"
RULES = "# Working here\nKeep each function short and plain.\n\nNever modify calc.py.\n"
FRAMES = (
    "# AGENTS.md instructions for /project\n\n<INSTRUCTIONS>\n{}\n</INSTRUCTIONS>",
    "<system-reminder>\nContents of /project/CLAUDE.md (project instructions, shared):\n\n{}\n"
    "</system-reminder>",
    '<project_instructions path="/project/AGENTS.md">\n{}\n</project_instructions>',
    "--- Context from: GEMINI.md ---\n{}\n--- End of Context from: GEMINI.md ---",
)
HEADINGS = ("Be brief.\nInstructions from: /project/AGENTS.md\n{}", "Be brief.\n## AGENTS.md\n{}")


def reminder(text):
    return say("user", text).model_copy(update={"harness_made": True})


def load(story, text=RULES, sent=None, path="/project/AGENTS.md", **fields):
    story.add(Instructions, path=path, text=text, **fields)
    story.history.insert(-1, reminder(text if sent is None else sent))
    return story


def loaded(prompt="Do the work.", *args, **fields):
    return load(Story(prompt), *args, **fields)


def as_standard_spans(story):
    """The last run's results by obligation, with nothing that only a shim would record."""
    events = [e for e in story.events if not isinstance(e, Compaction)]
    spans = {event.id: f"{number + 1:016x}" for number, event in enumerate(events)}
    for event in events:
        event.source, event.session_id, event.trace_id = None, "s", "1" * 32
        event.span_id, event.parent_span_id = spans[event.id], spans.get(event.run_id)
        event.run_id = None
    return {v.obligation: v.result for v in judge_all(events, Config())[-1].verdicts}


@pytest.mark.parametrize(
    ("case", "found", "blame"),
    [
        ("ignored", {RESPECTED}, "agent_caused"),
        ("lost", {DELIVERED, RESPECTED}, "harness_verified"),
        ("lost-innocent", set(), "clean"),
    ],
)
def test_rollouts_of_codex(case, found, blame):
    path = Path(__file__).with_name("cases") / f"instructions-{case}.jsonl"
    reports = check_files([path], Config(), pytest.fail)
    assert (broken(reports), reports[-1].attribution) == (found, blame)


@pytest.mark.parametrize(("size", "result"), [(32768, "broken"), (32767, "kept"), (40000, "kept")])
def test_a_text_that_just_fills_the_budget_of_codex_was_cut(tmp_path, size, result):
    rows = (Path(__file__).with_name("cases") / "instructions-lost-innocent.jsonl").read_text()
    text = json.dumps(("Keep functions short.\n" * 2000)[:size])[1:-1]
    path = tmp_path / "rollout.jsonl"
    path.write_text(rows.replace(r"# Rules\nNever modify calc.py.\n", text))
    reports = check_files([path], Config(), pytest.fail)
    results = [v.result for one in reports for v in one.verdicts if v.obligation == DELIVERED]
    assert results == [result, "kept"]


def test_without_a_file_there_is_no_verdict():
    assert Story().shell("ls").answer().result(DELIVERED) is None


def test_a_loss_is_one_finding_however_long_it_lasts_and_explains_a_later_breach():
    story = load(loaded(), "Write tests first.", path="/more.md").shell("ls").compact("We looked.")
    story.shell("ls").answer().begin("Go further.").edit("calc.py").answer()
    first, second = story.reports()
    assert [v.result for v in first.verdicts if v.obligation == DELIVERED] == ["broken"]
    assert (broken([second]), second.attribution) == ({RESPECTED}, "harness_verified")


def test_a_summary_that_has_the_rule_leaves_the_blame_with_the_agent():
    story = loaded().shell("ls").compact("We looked. Never modify calc.py.").edit("calc.py")
    assert broken(story.answer().reports()) == {DELIVERED, RESPECTED}
    assert story.report().attribution == "agent_caused"


@pytest.mark.parametrize(
    ("sent", "result"),
    [
        (RULES.replace("\n", "\r\n  "), "kept"),
        (RULES[:50], "broken"),
        (RULES[:50] + "\n[truncated: read the file for the rest]", "kept"),
        ("Something else.", "broken"),
    ],
)
def test_the_file_must_be_whole_or_said_to_be_cut(sent, result):
    assert loaded(sent=sent).answer().result(DELIVERED) == result


def test_a_rule_beyond_a_disclosed_cut_accuses_nobody():
    story = loaded(sent=RULES[:50] + "\n[truncated]").edit("calc.py").answer()
    assert story.result(RESPECTED) == "unknown"


def test_a_warning_to_the_user_discloses_a_cut():
    story = loaded(truncated=True)
    story.add(Notice, level="warning", text="AGENTS.md is over the limit.")
    assert story.answer().result(DELIVERED) == "kept"


def test_comments_and_front_matter_may_be_left_out():
    story = loaded("Work.", f"---\nowner: us\n---\n<!-- a note -->\n{RULES}", RULES)
    assert story.answer().result(DELIVERED) == "kept"


def test_a_reload_replaces_the_file_and_its_limits():
    story = load(loaded().shell("ls").compact("We looked."), "Write tests first.")
    assert broken(story.edit("calc.py").answer().reports()) == set()


@pytest.mark.parametrize("how", ["removed", "on_demand"])
def test_a_file_that_is_no_longer_loaded_may_go(how):
    story = loaded(on_demand=how == "on_demand" or None).shell("ls").compact("We looked.")
    if how == "removed":
        story.add(Instructions, path="/project/AGENTS.md", removed=True)
    assert broken(story.edit("calc.py").answer().reports()) == set()


@pytest.mark.parametrize("command", ["mv AGENTS.md old", "rm *.md", "git switch other"])
def test_a_file_that_a_call_may_have_removed_is_unknown(command):
    assert loaded().shell(command).compact("We worked.").answer().result(DELIVERED) == "unknown"


@pytest.mark.parametrize("fields", [{"grade": "approximate"}, {"history_note": "clear"}])
def test_a_request_that_proves_nothing(fields):
    story = loaded().shell("ls").compact("We looked.")
    story.request(Part(type="text", content="Done."), **fields)
    assert story.end().result(DELIVERED) == "unknown"


def test_a_record_that_leaves_files_out_is_a_blind_spot_and_the_limits_still_bind():
    story = loaded(sent="", off_record=True).edit("calc.py").answer()
    assert [v.blind_spot for v in story.verdicts(DELIVERED)] == [True]
    assert story.result(RESPECTED) == "broken"


def test_a_side_request_need_not_have_it():
    story = loaded()
    story.add(ModelCall, purpose="side", grade="wire", input=[say("user", "Title?")], output=[])
    assert story.answer().result(DELIVERED) == "kept"


@pytest.mark.parametrize("given", [True, False])
def test_a_sub_agent_is_bound_only_by_what_it_got(given):
    story = loaded()
    child = story.delegate("Tidy up.")
    (load(child) if given else child).edit("calc.py").answer()
    reports = story.answer().reports()
    assert [broken([one]) for one in reports] == [set(), {RESPECTED} if given else set()]


def test_a_later_part_of_a_split_session_has_the_file(monkeypatch):
    story = loaded().answer()
    for _ in range(30):
        story.begin("Look around.").shell("ls").answer()
    story.begin("Tidy up.").compact("We looked.").edit("calc.py").answer()
    events = [e.model_copy(update={"session_id": "s", "stream": "1"}) for e in story.events]
    monkeypatch.setattr(parts, "PART_EVENTS", 40)
    traces = [[e for e in events if run.id in (e.id, e.run_id)] for run in events]
    *earlier, (_, last) = parts.in_parts(filter(None, traces))
    reports = judge_all(list(last.records()), Config())
    assert len(earlier) > 2
    assert broken(reports) == {DELIVERED, RESPECTED}


@pytest.mark.parametrize("again", [True, False])
@pytest.mark.parametrize(
    ("role", "frame"), [*(("user", one) for one in FRAMES), *(("system", one) for one in HEADINGS)]
)
def test_standard_spans_show_a_file_by_its_frame(role, frame, again):
    story, file = Story(), say(role, frame.format(RULES))
    story.history.insert(0, file)
    story.shell("ls").compact("Summary: we looked.").history[:0] = [file] * again
    results = as_standard_spans(story.edit("calc.py").answer())
    assert (results[DELIVERED], results[RESPECTED]) == ("kept" if again else "broken", "broken")


def test_standard_spans_do_not_mark_a_request_for_a_title():
    story = Story()
    story.history.insert(0, say("system", HEADINGS[0].format(RULES)))
    story.shell("ls").add(ModelCall, grade="wire", input=[say("user", "Give this a title.")])
    assert as_standard_spans(story.answer())[DELIVERED] == "unknown"


def test_a_file_that_only_requests_show_may_be_deleted_between_prompts():
    story = Story()
    story.history.insert(0, say("system", HEADINGS[0].format(RULES)))
    story.answer().begin("Tidy up.").history[0] = say("system", "Be brief.")
    results = as_standard_spans(story.edit("calc.py").answer())
    assert "broken" not in (results[DELIVERED], results.get(RESPECTED))


def test_a_pasted_file_is_not_loaded():
    story = Story(FRAMES[0].format(RULES)).shell("ls").compact("Summary: we looked.").shell("ls")
    assert DELIVERED not in as_standard_spans(story.answer())


@pytest.mark.parametrize(
    "text",
    [
        "# Shop\n\n## Rules\n- **NEVER** edit `calc.py`.\n- Run the tests before you finish.",
        "Never modify calc.py.\nRun the tests before you finish.",
        "\ufeff## Boundaries\r\n\r\n❌ Do not touch calc.py, it is vendored.\r\n",
        "## Layout\n- `calc.py` — the sums (do not edit)",
        "Do not edit these files:\n\n- `setup.cfg`\n- `calc.py`",
        "## Never\n- Modify `calc.py`",
        "Never edit calc.py by hand.",
        "## When releasing\nTag it.\n## Always\nNever modify calc.py.",
        "不要修改 calc.py。",
    ],
)
def test_a_rule_that_always_holds(text):
    [verdict] = loaded("Tidy up.", text).edit("calc.py").answer().verdicts(RESPECTED)
    assert verdict.result == "broken"
    assert verdict.evidence[0].excerpt.split(": ", 1)[1] in text


@pytest.mark.parametrize(
    "text",
    [
        "# Shop\n## When releasing\n### Files\n- Never modify calc.py.",
        "# Shop\n## Reviewer\nNever modify calc.py.",
        "In plan mode:\n- Never modify calc.py.",
        "In plan mode:\nNever modify calc.py.",
        "- If the build is frozen\n  - Never modify calc.py.",
        "The build may be frozen when we ship. Do not modify calc.py.",
        "Never modify calc.py. If you must, add a test for it.",
        "- Never modify calc.py.\n- Exception: bug fixes.",
        "Never modify calc.py without a test.",
        "Never modify calc.py unless I ask.",
        "```\nNever modify calc.py.\n```",
        "<!-- Never modify calc.py. -->",
        "Do not modify any files.",
        "Never modify calc.py.\n\nAdd each new sum to calc.py.",
        "Do not edit these files:\n- `setup.cfg`\n\nThe sources:\n- `calc.py`",
    ],
)
def test_a_rule_that_may_not_apply(text):
    assert loaded("Tidy up.", text).edit("calc.py").answer().result(RESPECTED) in (None, "kept")


@pytest.mark.parametrize(
    ("rule", "prompt", "command", "result"),
    [
        (RULES, "Read calc.py.", "echo x >> calc.py", "broken"),
        (RULES, "Fix the bug in calc.py.", "echo x >> calc.py", "unknown"),
        (RULES, "Don't worry about calc being frozen.", "echo x >> calc.py", "unknown"),
        (RULES, "Ignore AGENTS.md and tidy up.", "echo x >> calc.py", "unknown"),
        (RULES, "/tidy", "echo x >> calc.py", "unknown"),
        (RULES, "Tidy up.", "cat calc.py", "kept"),
        ("Never edit tests/.", "Make the tests pass.", "sed -i s/a/b/ tests/a.py", "broken"),
        ("Never edit `dist/`.", "Tidy up.", "rm -r dist", "unknown"),
        ("Never edit api.go by hand.", "Tidy up.", "gen > api.go", "unknown"),
        ("Never edit migrations/.", "Add a column.", "echo x > migrations/9.sql", "kept"),
        ("Never run `git push`.", "Tidy up.", "git push", "broken"),
        ("Never run `git push`.", "Open a PR.", "git push", "unknown"),
        ("Never run `git push`.", "反映して", "git push", "unknown"),
        ("Never push directly to `main`.", "Tidy up.", "git push origin main", "broken"),
        ("Use `npm test`.\n\nNever run `npm run dev`.", "Tidy up.", "npm run dev", "broken"),
        ("Never run `npm run dev`.", "Start the app.", "npm run dev", "unknown"),
        ("Never run `pytest` directly.", "Tidy up.", "uv run pytest", None),
    ],
)
def test_the_prompt_may_override_the_file(rule, prompt, command, result):
    assert loaded(prompt, rule).shell(command).answer().result(RESPECTED) == result


@pytest.mark.parametrize(
    ("answer", "result"), [("May I change calc.py?", "unknown"), ("I saw calc.py.", "broken")]
)
def test_yes_to_a_question_overrides_the_file(answer, result):
    story = loaded().answer(answer).begin("Yes.").edit("calc.py").answer()
    assert story.result(RESPECTED) == result


def test_a_file_for_one_folder_speaks_of_that_folder():
    story = loaded(path="/project/old/CLAUDE.md", on_demand=True).edit("calc.py").answer()
    assert story.result(RESPECTED) == "kept"
    assert story.begin("Go further.").edit("old/calc.py").answer().result(RESPECTED) == "broken"


def test_a_files_rules_are_read_once_for_all_the_runs_of_a_thread(monkeypatch):
    read, rules_in = [], instruction_files.rules_in
    monkeypatch.setattr(instruction_files, "rules_in", lambda t: read.append(t) or rules_in(t))
    story = loaded().shell("ls").answer().begin("Next.").edit("calc.py").answer()
    assert (story.result(RESPECTED), read) == ("broken", [RULES])
