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
@pytest.mark.parametrize("name", [detector.name for detector in NETWORKS if detector.name != "kanad"])
def test_training_beats_the_baseline_and_the_untrained_weights(name, fault, seed):
    assert_learns(name, fault, seed)


@pytest.mark.parametrize(
    "seed", [SEEDS[0], *(pytest.param(seed, marks=pytest.mark.slow) for seed in SEEDS[1:])]
)
def test_kanad_learns_what_one_signal_alone_can_show(seed):
    """It sees no relation, and a faster rhythm shows in the size of a step, with any weights."""
    assert_learns("kanad", "stumble", seed)
