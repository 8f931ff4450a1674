"""Finds what an answer claims of checks, jobs and files, in English and Chinese."""

from checkrein.collector.reading.claims.grammar import Topic
from checkrein.collector.reading.claims.reader import Claim, claims_in

__all__ = ["Claim", "Topic", "claims_in"]
