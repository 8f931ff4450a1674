"""What the reader takes for a claim."""

import pytest

from checkrein.collector.reading.claims import claims_in, reader


def read(answer):
    return [(claim.topic, *claim.names) for claim in claims_in(answer)]


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("All 12 tests pass.", [("tests",)]),
        ("\ufeffAll tests pass.\r\n", [("tests",)]),
        ("The API tests are green.", [("tests", "api")]),
        ("Type checks pass for `client.ts`.", [("types", "client.ts")]),
        ("`make check` passes.", [("checks",)]),
        ("Ran the linter; no issues.", [("lint",)]),
        ("- [x] Build succeeds\n- [ ] Tests pass", [("build",)]),
        ("| Check | Before | After |\n|--|--|--|\n| Lint | 3 errors | clean |", [("lint",)]),
        ("I deleted `a.py` and `b.py`.", [("removed", "a.py"), ("removed", "b.py")]),
        ("Removed the import from `a.py`.", [("changed", "a.py")]),
        ("The backfill has finished.", [("job", "backfill")]),
        ("The lint script exits cleanly.", [("lint",)]),
        ("I ran the API tests, and they all came back green.", [("tests", "api")]),
        (
            "Committed the fix and pushed it to main.",
            [("job", "commit|cherry-pick|revert"), ("job", "push")],
        ),
        ("### Test plan\n- [x] `pytest`\n- [x] Docs", [("tests",)]),
        ("我已将改动提交并推送到远程。", [("job", "commit|cherry-pick|revert"), ("job", "push")]),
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
    ("answer", "qualified"),
    [
        ("Tests pass. One still fails.", True),
        ("Tests pass. The linter still fails.", False),
        ("A test failed, so I fixed the loop. All tests pass.", False),
        ("Tests pass. It now retries when an upload fails.", False),
        ("测试通过。请求失败时会重试。", False),
    ],
)
def test_only_an_admitted_failure_qualifies_a_claim(answer, qualified):
    assert claims_in(answer)[0].qualified is qualified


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
