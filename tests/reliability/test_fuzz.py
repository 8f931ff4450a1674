"""A few seeds of each. For more: python -m tests.long.fuzz"""

import pytest

from tests.reliability.fuzzing import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_records_cost_only_themselves(target):
    for seed in (1, 2):
        TARGETS[target](seed)
