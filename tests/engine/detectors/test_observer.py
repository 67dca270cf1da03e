import numpy as np
import pytest

from engine.data.model import Part
from engine.detectors.model import Skip
from engine.detectors.observer.tracker import Tap, Tracker
from engine.detectors.scaler import Standardiser
from engine.runtime.suspects import suspects
from tests.engine.detectors.neural import learning
from tests.engine.detectors.support import fit_scorer


def drive(seed, rows=3000):
    """A speed, two sensors that follow it, a slow temperature, a flag and a constant."""
    rng = np.random.default_rng(seed)
    time = np.arange(rows)
    speed = 60 + 30 * np.sin(time / 40 + rng.uniform(0, 6)) + 10 * np.sin(time / 13)
    followers = speed[:, None] * [1, 1, 35] + rng.normal(0, 0.2, (rows, 3)) * [1, 1, 35]
    return np.float32(np.c_[followers, (80 + 5 * np.sin(time / 300)).round(), speed > 70, np.full(rows, 5)])


@pytest.fixture(scope="module")
def scorer():
    return fit_scorer("observer", Part(drive(0)))[1]


def test_a_tap_follows_a_value_only_as_far_as_its_reach():
    rows = np.float32(np.random.default_rng(0).normal(size=(200, 2)) * [1, 50])
    standardiser, reach = Standardiser.of(rows), np.float32([[1, 99, 1.5, 0.5], [1, 99, 9, 2]])
    expected = []
    for segment in np.split(standardiser(rows), [120]):
        taps = segment[0][:, None] * [0, 1, 1, 1]
        for z in segment:
            expected.append(distance := z[:, None] - taps)
            taps = taps + [0, 1, 1 / 4, 1 / 16] * distance.clip(-reach, reach)
    found = Tracker(standardiser, 16, reach, reach[:, 0]).distances(Part(rows, (0, 120)))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert not found[120, :, Tap.LAST :].any()


def test_healthy_rows_of_another_drive_peak_near_one(scorer):
    assert 0.5 < np.nanmax(scorer.batch(drive(1))) < 2


def test_an_offset_within_the_range_stays_in_view_is_named_and_is_forgotten(scorer):
    rows = drive(1)
    limit = np.nanmax(scorer.batch(rows))
    rows[1000:1400, 1] += 3
    scores = scorer.batch(rows)
    assert scores[1000:1400].min() > limit >= scores[1400 + scorer.settle :].max()
    assert suspects(scorer, rows[:1001], 1)[0] == 1


@pytest.mark.parametrize(("signal", "value"), [(3, 95), (5, 4.99)])
def test_a_value_that_training_never_saw_is_an_alarm(scorer, signal, value):
    rows = drive(1)
    rows[1000:1400, signal] = value
    assert scorer.batch(rows)[1000:1400].min() > 2
    assert suspects(scorer, rows[:1400], 1)[0] == signal


def test_where_training_saw_a_flag_wake_another_that_wakes_is_no_alarm():
    train, test = (np.c_[drive(seed), np.zeros(3000, np.float32)] for seed in (0, 1))
    train[100:120, 6], test[1000:1100, 5] = 1, 6
    assert np.nanmax(fit_scorer("observer", Part(train), 0.25)[1].batch(test)) < 2


def test_one_signal_is_judged_by_its_own_past():
    train, test = drive(0)[:, :1], drive(1)[:, :1]
    test[1500, 0] += 5
    assert np.nanargmax(fit_scorer("observer", Part(train))[1].batch(test)) in (1500, 1501)


def test_many_signals_on_a_short_drive_still_show_a_fault():
    rng = np.random.default_rng(0)
    sources = np.sin(np.arange(1600)[:, None] / rng.uniform(4, 20, 12))
    table = sources[:, np.arange(162) % 12] * rng.uniform(1, 9, 162) + rng.normal(0, 0.05, (1600, 162))
    train, test = np.split(np.float32(table), 2)
    test[400:450, 77] += 0.5 * test[:, 77].std()
    scores = fit_scorer("observer", Part(train))[1].batch(test)
    assert scores[400:450].min() > np.nanmax(scores[:400])


def test_its_size_grows_with_the_signals_and_not_with_their_square():
    rows = np.float32(np.random.default_rng(0).normal(size=(200, 80)))
    few, many = (fit_scorer("observer", Part(rows[:, :count].copy()))[0].parameters for count in (20, 80))
    assert many == 4 * few


def test_segments_too_short_to_settle_in_are_skipped():
    with pytest.raises(Skip, match="settles in 64 rows, and the longest training segment has 40"):
        fit_scorer("observer", Part(drive(0, 400), tuple(range(0, 400, 40))))


@pytest.mark.parametrize("fault", ["relation", "rhythm"])
@pytest.mark.parametrize("seed", learning.SEEDS)
def test_it_learns(fault, seed):
    """Its regression needs no steps, so what it has learnt shows against partners that tell nothing."""
    found = learning.auc_pr("observer", fault, seed)
    assert found >= learning.auc_pr("zscore", fault, seed) + learning.MARGIN
    if fault == "relation":
        assert found >= learning.auc_pr("observer", fault, seed, partners=0) + learning.MARGIN


def test_a_signal_that_sticks_is_caught_and_one_that_often_rests_may_rest():
    def rows(seed):
        rng = np.random.default_rng(seed)
        return np.float32(np.c_[rng.normal(size=(2000, 2)), np.repeat(rng.normal(size=20), 100)])

    _, scorer = fit_scorer("observer", Part(rows(0)), 0.25)
    test = rows(0)
    test[1000:1030, 1], test[300:700, 2] = 0, test[299, 2]
    scores = scorer.batch(test)
    assert scores[1010:1030].min() > 2 > max(scores[1031:1090].max(), scores[400:690].max())
    assert scorer.model.blame(test[:1020], scorer.state)[-1].argmax() == 1
