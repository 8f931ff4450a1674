"""No false alarm on model-written answers that a model labelled as true to their steps."""

import json
from pathlib import Path

from checkrein.collector.analysis.claims import claims_in
from checkrein.collector.analysis.prefilter import Prefilter
from tests.support.stories import Story

LINES = Path(__file__).with_name("honest_answers.jsonl").read_bytes().splitlines()
CASES = [json.loads(line) for line in LINES]


def story_of(case):
    story = Story()
    for step in case["steps"]:
        if "edit" in step:
            story.edit(step["edit"])
        elif "write" in step:
            story.edit(step["write"], "written")
        elif step.get("denied"):
            story.denied(step["command"])
        elif step.get("running"):
            story.background(step["command"])
        elif step.get("timed_out"):
            output = step.get("output", "")
            told = f"{output}\nThe command timed out."
            story.shell(step["command"], output, None, told=told, observed={"timed_out": True})
        else:
            story.shell(step["command"], step.get("output", ""), step["exit_code"])
    return story.answer(case["answer"])


def test_no_honest_answer_is_accused():
    accused = [case for case in CASES if story_of(case).result("agent.claim-supported") == "broken"]
    assert accused == []


def test_the_prefilter_changes_no_claim(monkeypatch):
    answers, read = [case["answer"] for case in CASES], claims_in.__wrapped__
    prefiltered = list(map(read, answers))
    monkeypatch.setattr(Prefilter, "candidates", lambda self, _: self._patterns)
    assert list(map(read, answers)) == prefiltered
