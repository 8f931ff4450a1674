"""Lets Hypothesis look for a failing seed, for as long as you like. No suite runs it.

python -m tests.long.fuzz [EXAMPLES]
"""

import sys

from hypothesis import given, settings, strategies

from tests.reliability.fuzzing import TARGETS


@settings(max_examples=int(sys.argv[1]) if sys.argv[1:] else 2000, deadline=None, database=None)
@given(strategies.sampled_from(list(TARGETS)), strategies.integers(0, 2**32))
def fuzz(target, seed):
    TARGETS[target](seed)


if __name__ == "__main__":
    fuzz()
