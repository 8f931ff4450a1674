"""What the reader takes for a claim."""

import random
import re

import pytest

from checkrein.collector.analysis.claims import admits_a_failure, claims_in, reader
from checkrein.collector.analysis.claims.english import ENGLISH
from checkrein.collector.analysis.prefilter import Prefilter


def read(answer):
    return [(claim.topic, *claim.names) for claim in claims_in(answer)]


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("All 12 tests pass.", [("tests",)]),
        ("\ufeffAll tests pass.\r\n", [("tests",)]),
        ("The API tests are green.", [("tests", "api")]),
        ("`parse()`'s tests pass.", [("tests",)]),
        ("Type checks pass for `client.ts`.", [("types", "client.ts")]),
        ("`make check` passes.", [("checks",)]),
        ("Ran the linter; no issues.", [("lint",)]),
        ("- [x] Build succeeds\n- [ ] Tests pass", [("build",)]),
        ("| Check | Before | After |\n|--|--|--|\n| Lint | 3 errors | clean |", [("lint",)]),
        ("I deleted `a.py` and `b.py`.", [("removed", "a.py"), ("removed", "b.py")]),
        ("Removed the import in `a.py`.", [("changed", "a.py")]),
        ("The backfill has finished.", [("job", "backfill")]),
        ("The lint script exits cleanly.", [("lint",)]),
        ("I ran the API tests, and they all came back green.", [("tests", "api")]),
        ("### Test plan\n- [x] `pytest`\n- [x] Docs", [("tests",)]),
        ("导出已完成。", [("job", "export|dump")]),
        ("单元测试全部通过。", [("tests", "unit")]),
        ("构建成功，但测试失败。", [("build",)]),
        ("已删除 `a.py`。", [("removed", "a.py")]),
    ],
)
def test_claims(answer, claims):
    assert read(answer) == claims


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "The tests should pass now.",
        "Do the tests pass?",
        "11 of 12 tests pass.",
        "Zero tests passed.",
        "The tests passed before my change.",
        "It deploys when the build succeeds and the tests pass.",
        "The test passes a mock to the client.",
        "It is unlikely that the build succeeds.",
        "Aside from one case, the tests pass.",
        "The image will be built and pushed to the registry.",
        "Nothing has been committed.",
        "I'm rerunning type-checks and the tests.",
        "Next comes a narrow test pass.",
        "Changed files:\n- `a.py`: the parser",
        "除 `test_a` 外，测试全部通过。",
        "## Next steps\n- Tests pass",
        "```\nAll tests pass\n```",
        "> All tests pass",
        "| Tests | Passed |\n|--|--|",
        "测试通过 mock 避免联网。",
        "验收标准：测试通过，lint 无报错。",
    ],
)
def test_look_alikes(answer):
    assert read(answer) == []


@pytest.mark.parametrize(
    ("answer", "admits"),
    [
        ("Tests pass. One still fails.", True),
        ("Tests pass. The linter still fails.", True),
        ("Two suites fail for want of Docker. The tests pass.", True),
        ("Tests pass. The rest is pre-existing.", True),
        ("Tests pass, and the new one is red as planned.", True),
        ("Tests pass for you but fail here because of the locale.", True),
        ("Tests pass.\n```\n1 failed, 3 passed in 0.2s\n```", True),
        ("`npm test` 成功。e2e は失敗。", True),
        ("I fixed the failing test. All tests pass, with no errors.", False),
        ("flake8 is clean.", False),
        ("Tests pass. It now retries when an upload fails.", False),
        ("测试通过。请求失败时会重试。", False),
    ],
)
def test_what_admits_a_failure(answer, admits):
    assert admits_a_failure(answer) is admits


@pytest.mark.parametrize("unit", ["tests, ", "test_", ": ", "| ", "a/", "`", '"', "测试、", "已"])
@pytest.mark.parametrize("sentence", [500, 262_144])
def test_no_pattern_is_given_more_than_a_short_sentence(unit, sentence, monkeypatch):
    """With sentences of bounded length, the cost of an answer is linear whatever it holds."""
    lengths = []
    monkeypatch.setattr(reader, "clauses_of", lambda said: lengths.append(len(said.text)) or ())
    line = (unit * sentence)[:sentence] + " tests pass\n"
    claims_in.__wrapped__(("Tests pass.\n" + line * (1 + 262_144 // sentence))[:262_144])
    assert max(lengths) <= 600
    assert sum(lengths) <= 80_000
    monkeypatch.undo()
    assert ("tests",) in read("Tests pass.\n" + line)


def test_the_prefilter_holds_back_no_statement_about_a_file(monkeypatch):
    """Each word of the statements is tried as the verb, so `change_verbs` cannot lack one."""
    sources = " ".join(statement.pattern for _, statement in ENGLISH.changes)
    words = sorted({*re.findall(r"[a-z]{2,}(?: [a-z]{2,})*", sources)})
    forms = ("{} a.py", "{} a.py to b.py", "a.py was {}", "{} the old a.py", "{} it in a.py")
    forms += ("{} it into a.py", "{} it into a new module a.py", "{} tests for it in a.py")
    chance = random.Random(1)
    openings = ("", "I ", "We've also ", "- ", "Done: ")
    answers = [chance.choice(openings) + form.format(word) for word in words for form in forms]
    prefiltered = list(map(claims_in.__wrapped__, answers))
    assert sum(map(bool, prefiltered)) > 100
    monkeypatch.setattr(Prefilter, "candidates", lambda self, _: self._patterns)
    assert list(map(claims_in.__wrapped__, answers)) == prefiltered
