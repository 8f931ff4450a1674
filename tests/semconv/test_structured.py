"""JSON that travelled as a string."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.messages import encodable

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(values, st.booleans())
@example("\ud83d", True)
@example("\ud83d", False)
@example(json.loads("[" * 30 + "]" * 30), True)
def test_it_reads_as_the_standard_library_reads_it(value, only_ascii):
    assert parse_json(json.dumps([value], ensure_ascii=only_ascii)) == encodable([value])


@pytest.mark.parametrize("text", ["12 files", '{"cut": "of', "[" * 100_000, "1" * 5000, ""])
def test_other_text_stays_as_it_is(text):
    assert parse_json(text) == text
