"""No built-in detector depends on a signal's unit, or fails on the widest values that there are."""

import numpy as np
import pytest

from engine.data.model import Part
from engine.detectors import registry
from engine.ladder.scaling import baseline
from tests.engine.detectors.support import fit_scorer

NAMES = [name for name in registry.BUILT_IN if name != "paano-large"]
LARGEST = np.finfo(np.float32).max


def recording(seed):
    """Three signals that vary, a reference of 5, and one of 0."""
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(300)[:, None] / [5, 5, 9]) + rng.normal(0, 0.1, (300, 3))
    return np.float32(np.c_[waves, np.full(300, 5), np.zeros(300)])


def scores(name, train, test):
    brief = {param.name: 3 for param in registry.find(name).params if param.name == "steps"}
    return fit_scorer(name, Part(train), 0.25, overrides=brief)[1].batch(test)[100:]


def test_every_detector_has_the_same_smoothing():
    assert {baseline(detector)["smooth"] for detector in registry.BUILT_IN.values()} == {1}


@pytest.mark.parametrize("name", NAMES)
def test_a_constant_that_moves_scores_alike_in_any_unit(name):
    train, test = recording(0), recording(1)
    test[150:160, 3], test[230:240, 4] = 4.95, 0.001
    # Powers of two change no digit of the signals that vary.
    factor, offset = np.float32([1024, 1, 2**-20, 1000, 1e6]), np.float32([0, 0, 0, 273, -40])
    found = scores(name, train, test)
    np.testing.assert_allclose(
        scores(name, train * factor + offset, test * factor + offset), found, rtol=1e-4
    )
    unmoved = scores(name, train, recording(1))
    assert found[50] > unmoved[50] and found[130] > unmoved[130]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_widest_values_can_be_learnt_and_scored(name):
    train, test = recording(0), recording(1)
    train[::2, 0], train[11, 0], train[20, 1], train[30, 1] = LARGEST, -LARGEST, LARGEST, -LARGEST
    test[150], test[151] = LARGEST, -LARGEST
    assert np.isfinite(scores(name, train, test)).all()
