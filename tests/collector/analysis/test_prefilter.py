"""The prefilter may let too much through, but never holds back what a pattern would match."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.collector.analysis.prefilter import Prefilter

PATTERNS = [
    r"\btests? (?!fail)pass(?:es|ed)?",
    r"(?<!not )\ball (?P<word>\w{1,4}) (?P=word)",
    r"\bbuild已? ok",
    r"\b[a-z\u4e00-\u9fff]{2,5}[（(]?\u5df2? pass(?= (?:ok|(all)))",
]
WORDS = ["test", "tests", "pass", "passed", "not", "all", "ok", "build", "fail", "已", "OK.", "（"]


@pytest.mark.parametrize("source", PATTERNS)
def test_what_a_pattern_matches_gets_through(source):
    pattern = re.compile(source, re.IGNORECASE)
    prefilter = Prefilter(pattern, at_words=True)

    @settings(max_examples=60, derandomize=True, deadline=None)
    @given(st.lists(st.sampled_from(WORDS), min_size=8, max_size=30).map(" ".join))
    def check(text):
        assert prefilter.may_match(text) or not pattern.search(text)

    check()
    assert prefilter.may_match("Tests pass ok, all ok ok, build ok")
    assert not prefilter.may_match("Nothing of the kind.")


def test_it_tells_one_symbol_or_foreign_letter_from_another():
    prefilter = Prefilter(re.compile("✓|通过", re.ASCII), at_words=True)
    assert prefilter.may_match("tests ✓")
    assert prefilter.may_match("测试通过了")
    assert not prefilter.may_match("tests — 测试")


def test_it_finds_the_last_line_that_each_pattern_matches():
    start, end, absent = map(re.compile, (r"^\d+ passed", r"(?<!not )ok$", "failed"))
    lines = ["3 passed", "x 3 passed", "not ok", "ok", "\u0663 passed\tok", "4 passed"]
    prefilter = Prefilter(start, end, absent)
    assert prefilter.last_lines(lines) == [6, 5, 0]
    assert prefilter.last_lines(lines[:4]) == [1, 4, 0]
    assert prefilter.last_lines(lines[1:5]) == [4, 4, 0]
