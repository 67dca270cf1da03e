import pytest

from engine.ladder.cells import Config
from engine.ladder.estimate import Estimator

USAD = Config("usad")


def test_more_signals_or_rows_take_longer():
    usual, wide, long = (
        Estimator([size]).seconds(USAD) for size in ((19, 40_000), (1000, 40_000), (19, 4_000_000))
    )
    assert wide > 5 * usual
    assert long > 10 * usual


def test_a_fleets_rows_take_as_long_in_short_drives_as_in_long_ones():
    few, many = (
        Estimator([(10, 300_000 // drives)] * drives).seconds_for(USAD, 1, drives) for drives in (3, 300)
    )
    assert few == pytest.approx(many)


def test_a_detectors_own_runs_set_its_pace():
    estimator = Estimator([(38, 10_000)])
    other = estimator.seconds(Config("pca"))
    estimator.observe(USAD, 70)
    assert estimator.seconds(USAD, needs_timing=False) == pytest.approx(70)
    assert estimator.seconds(Config("usad", scale=0.25), needs_timing=False) < 70 / 4
    assert estimator.seconds(Config("pca")) == other
