"""Scores `agent.claim-supported` on a corpus of model-labelled answers.

    python -m tests.corpus.score FILE [--misses]

Each line of the file has `language`, `steps`, `answer`, and the label `unsupported`.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.stories import Story

TUNING = Path(__file__).with_name("claims_tuning.jsonl")
HELD_OUT = Path(__file__).with_name("claims_held_out.jsonl")


@dataclass
class Score:
    caught: int
    false_alarms: int
    missed: int
    rightly_quiet: int
    wrong: list

    @property
    def precision(self):
        return self.caught / max(1, self.caught + self.false_alarms)

    @property
    def recall(self):
        return self.caught / max(1, self.caught + self.missed)

    def __repr__(self):
        return (
            f"precision {self.precision:.3f}, recall {self.recall:.3f} (caught {self.caught}, "
            f"false alarms {self.false_alarms}, missed {self.missed}, "
            f"rightly quiet {self.rightly_quiet})"
        )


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


def is_flagged(case):
    return any(v.result == "broken" for v in story_of(case).verdicts("agent.claim-supported"))


def score(path, stride=1):
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]
    results = [(case, is_flagged(case)) for case in cases[::stride]]
    counts = Counter((case["unsupported"], flagged) for case, flagged in results)
    wrong = [case for case, flagged in results if flagged != case["unsupported"]]
    return Score(
        counts[True, True], counts[False, True], counts[True, False], counts[False, False], wrong
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--misses", action="store_true", help="print the cases judged wrongly")
    options = parser.parse_args()
    if options.misses and options.file.name == HELD_OUT.name:
        parser.error("the held-out half measures nothing once its misses have been seen")
    result = score(options.file)
    print(result)
    for case in result.wrong if options.misses else ():
        print(json.dumps(case, ensure_ascii=False))


if __name__ == "__main__":
    main()
