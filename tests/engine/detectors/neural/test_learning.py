"""With default parameters, each network finds faults that neither size nor random weights reveal."""

import pytest

from engine.detectors.neural.catalogue import NETWORKS
from tests.engine.detectors.neural.learning import SEEDS, assert_learns

CASES = [
    pytest.param(fault, seed, marks=[] if (fault, seed) == ("relation", SEEDS[0]) else [pytest.mark.slow])
    for fault in ("relation", "rhythm")
    for seed in SEEDS
]


@pytest.mark.parametrize(("fault", "seed"), CASES)
@pytest.mark.parametrize("name", [detector.name for detector in NETWORKS])
def test_training_beats_the_baseline_and_the_untrained_weights(name, fault, seed):
    assert_learns(name, fault, seed)
