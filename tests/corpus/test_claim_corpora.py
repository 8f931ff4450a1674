"""Holds `agent.claim-supported` to the targets in docs/claims.md."""

import json

import pytest

from checkrein.collector.reading.claims import claims_in
from checkrein.collector.reading.sieve import Sieve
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


def test_the_sieve_changes_no_claim(monkeypatch):
    lines = [line for corpus in (TUNING, HELD_OUT) for line in corpus.read_bytes().splitlines()]
    answers, read = [json.loads(line)["answer"] for line in lines], claims_in.__wrapped__
    sieved = list(map(read, answers))
    monkeypatch.setattr(Sieve, "may_match", lambda *_: True)
    assert list(map(read, answers)) == sieved
