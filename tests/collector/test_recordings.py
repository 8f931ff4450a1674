"""Every recording gives the verdicts that its harness gives live."""

import pytest

from checkrein.shims.recording import replay
from tests.expectations import TABLE, faults
from tests.replays import recorded, recording
from tests.stories import judged

COMMON = [(driver, scenario) for driver, scenario in recorded() if scenario in TABLE]


@pytest.mark.parametrize(("driver", "scenario"), COMMON)
def test_a_common_scenario(driver, scenario):
    runs = [run.model_dump(mode="json") for run in judged(replay(recording(driver, scenario)))]
    assert faults(driver, scenario, runs) == []
