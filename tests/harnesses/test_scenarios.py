"""Every scenario on every pinned harness, under `checkrein run`."""

import pytest

from checkrein.collector.probe.drivers import DRIVERS
from checkrein.collector.probe.scenarios import SCENARIOS
from tests.expectations import expected, faults
from tests.harnesses import product
from tests.harnesses.pinned import stage_for

CASES = [(d, s) for s in SCENARIOS for d in DRIVERS if s not in DRIVERS[d].unsupported]


@pytest.mark.parametrize(("driver", "scenario"), CASES)
def test_the_stored_runs_are_as_expected(driver, scenario):
    with stage_for(driver, SCENARIOS[scenario]) as stage:
        product.install(stage)
        outcomes = stage.play(product.RUN)
        runs = product.stored_runs(stage)
    print(*(outcome.stderr for outcome in outcomes))
    assert tuple(outcome.status for outcome in outcomes) == expected(driver, scenario).exits
    assert not product.mentioned_to_the_model(stage)
    assert faults(driver, scenario, runs) == []
