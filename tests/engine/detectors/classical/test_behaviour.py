"""Where the libraries' own scoring is wrong for an ECU, and what ours does instead."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from engine.data.model import Part
from engine.detectors.classical.catalogue import CLASSICAL
from engine.detectors.model import Skip
from engine.detectors.scaler import Standardiser
from tests.engine.detectors.support import assert_equal_scores, fit_model, fit_scorer, raw_scores, stream

NAMES = [detector.name for detector in CLASSICAL]
SANE_FLOATS = st.floats(-(2.0**40), 2.0**40, width=32)


def noise(rows, signals, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, signals)).astype(np.float32)


def test_a_constant_that_moves_counts_ten_deviations_and_a_faint_signal_has_its_own():
    standardiser = Standardiser.of(np.float32([[0.1, 1e-20], [0.1, 3e-20]] * 501))
    z = standardiser(np.float32([[0.1, 1e-20], [0.1001, 5e-20], [-3e38, 3e-20]]))
    np.testing.assert_allclose(z, [[0, -1], [10, 3], [-10, 1]], rtol=1e-6)
    assert z.dtype == np.float32


@pytest.mark.parametrize("name", NAMES)
def test_a_signal_that_leaves_its_constant_value_raises_the_score(name):
    train = noise(400, 4)
    train[:, 1] = 0.3
    usual, above, below = raw_scores(name, train, [[0, 0.3, 0, 0], [0, 3, 0, 0], [0, -3, 0, 0]])
    assert min(above, below) > 1.1 * usual


@pytest.mark.parametrize("name", NAMES)
def test_units_do_not_matter(name):
    train, test, units = noise(300, 3), 2 * noise(30, 3, seed=1), np.float32([2**-40, 1, 2**20])
    assert_equal_scores(raw_scores(name, train * units, test * units), raw_scores(name, train, test))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
@given(rows=arrays(np.float32, st.tuples(st.integers(5, 16), st.integers(1, 3)), elements=SANE_FLOATS))
def test_any_sane_input_gives_finite_scores_or_a_skip(name, rows):
    try:
        scores = raw_scores(name, rows[3:], rows, **({"trees": 2} if name == "iforest" else {}))
    except Skip:
        assert name == "lof"
    else:
        assert np.isfinite(scores).all()


def test_hbos_scores_a_value_on_an_edge_by_the_bin_that_counted_it():
    counts = np.array([1, 2, 4, 64, 8, 16, 32])
    gears = np.arange(7)[:, None]
    assert_equal_scores(raw_scores("hbos", gears.repeat(counts, axis=0), gears), np.log(127 / counts))


@given(arrays(np.float32, (12, 1), elements=SANE_FLOATS), st.integers(2, 60))
def test_hbos_never_takes_a_training_value_for_an_unseen_one(train, bins):
    assert raw_scores("hbos", train, train, bins=bins).max() < np.log(12) + 1e-5


def test_hbos_ranks_out_of_range_above_an_empty_bin_above_the_rarest_seen():
    train = [[0]] * 99 + [[10]]
    assert_equal_scores(
        raw_scores("hbos", train, [[10], [5], [10.001], [-0.001], [1e12]]), np.log([100, 200, 400, 400, 400])
    )


def test_copod_stores_a_long_recording_in_far_fewer_numbers():
    assert fit_model("copod", Part(noise(400_000, 1))).parameters < 150_000


def test_pca_scores_a_broken_relation_above_an_extreme_row_that_keeps_it():
    train = noise(500, 1) + 0.05 * noise(500, 2, seed=1)
    centre, extreme, broken = raw_scores("pca", train, [[0, 0], [3, 3], [-1, 1]])
    assert broken > 100 * max(centre, extreme)


@pytest.mark.parametrize("signals", [1, 2])
def test_pca_keeps_a_direction_to_score_when_all_are_needed_for_the_variance(signals):
    near, far = raw_scores("pca", noise(500, signals), np.outer([1, 9], [1, 0][:signals]))
    assert far > 50 * near > 0


def test_lof_ignores_copies_of_training_rows():
    train, test = noise(200, 3).round(2), noise(20, 3, seed=1)
    assert_equal_scores(raw_scores("lof", np.tile(train, (60, 1)), test), raw_scores("lof", train, test))


def test_lof_stays_moderate_beside_nearly_equal_training_rows():
    train = np.concatenate((1e-7 * noise(200, 3), noise(200, 3, seed=1)))
    inside, beside = raw_scores("lof", train, [[0, 0, 0], [0.1, 0, 0]])
    assert inside == pytest.approx(1)
    assert beside == pytest.approx(0.1 / train[:, 0].std() / 0.01, rel=1e-3)


def test_lof_is_the_same_alone_and_in_a_batch_with_ties_copies_and_huge_z_scores():
    train = np.concatenate(((3 * noise(9_000, 4)).round(), np.full((500, 4), 90), 90 + 1e-3 * noise(500, 4)))
    test = np.concatenate((train[::50], train[::50] + 0.5, train[::200] * 5_000)).astype(np.float32)
    _, scorer = fit_scorer("lof", Part(np.float32(train)))
    assert_equal_scores(stream(scorer, test), scorer.batch(test))


def test_lof_keeps_no_more_rows_than_asked_and_the_seed_picks_them():
    train, few = Part(noise(3_000, 8)), {"references": 100}
    first, second = (fit_model("lof", train, seed=seed, overrides=few).export() for seed in (0, 1))
    assert first != second
    assert len(first) < 3 * 100 * 8 * 4


def test_iforest_shortens_the_path_by_the_chance_of_splitting_on_a_signal_that_was_constant():
    train = np.column_stack((noise(256, 3), np.zeros(256)))
    usual, moved = raw_scores("iforest", train, [[0, 0, 0, 0], [0, 0, 0, 1e-3]])
    average_path = 2 * (np.log(255) + np.euler_gamma) - 2 * 255 / 256
    path, shortened = -average_path * np.log2([usual, moved])
    assert shortened == pytest.approx(4 * (1 - 0.75**path), rel=1e-4)


def test_the_cheap_detectors_load_no_heavy_library():
    code = (
        "import sys, engine.detectors.classical.catalogue\n"
        "assert not {'numpy', 'onnx'} & sys.modules.keys()\n"
        "from engine.detectors.classical import zscore, hbos, copod, pca\n"
        "assert not {'torch', 'pyod', 'sklearn', 'scipy'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
