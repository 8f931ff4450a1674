"""Holds `agent.claim-supported` to the targets in docs/claims.md."""

import pytest

from tests.corpus.score import HELD_OUT, TUNING, score


@pytest.mark.parametrize(
    ("corpus", "stride", "least_recall"),
    [(TUNING, 7, 0.95), (HELD_OUT, 1, 0.85)],
    ids=["every seventh tuning case", "held out"],
)
def test_precision_and_recall(corpus, stride, least_recall):
    result = score(corpus, stride)
    assert result.precision >= 0.98
    assert result.recall >= least_recall
