"""Each graph gives the scores of an established library, wherever that library is right for the job."""

import numpy as np
import pytest
from pyod.models.copod import COPOD
from pyod.models.hbos import HBOS
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

from engine.detectors.scaler import Standardiser
from tests.engine.detectors.support import assert_equal_scores, raw_scores


def recording(rows, signals=6, sources=4):
    """Training rows that are coupled and skewed both ways, and 60 test rows of which 10 lie far out."""
    rng = np.random.default_rng(0)
    table = rng.gamma(2, size=(rows + 60, sources)) @ rng.normal(size=(sources, signals))
    table += rng.normal(0, 0.3, table.shape)
    table[-10:] *= rng.uniform(-2_000, 2_000, (10, signals))
    return np.split((table * np.geomspace(0.01, 100, signals)).astype(np.float32), [rows])


def standardised(train, test):
    scaler = StandardScaler().fit(train.astype(float))
    return scaler.transform(train.astype(float)), scaler.transform(test.astype(float))


def test_zscore_is_the_mean_squared_z_score():
    train, test = recording(500)
    assert_equal_scores(raw_scores("zscore", train, test), np.mean(standardised(train, test)[1] ** 2, axis=1))


def test_hbos_is_pyods_score_in_nats_of_probability_rather_than_bits_of_density():
    train, _ = recording(500)
    library = HBOS(n_bins=12, alpha=1e-12).fit(train.astype(float))
    log_widths = np.log(np.ptp(train, axis=0) / 12).sum()
    assert_equal_scores(
        raw_scores("hbos", train, train, bins=12), library.decision_scores_ * np.log(2) - log_widths
    )


def assert_copod_is_pyods_score_of_each_row_alone(train, test):
    """pyod lets the scored row sway the skew too, so the test rows must be too mild to flip its sign."""
    library = COPOD().fit(train.astype(float))
    expected = [library.decision_function(row[None].astype(float))[0] for row in test]
    assert_equal_scores(raw_scores("copod", train, test), expected)


@pytest.mark.parametrize(("rows", "signals"), [(700, 5), (60_000, 2)])
def test_copod_is_pyods_score_with_continuous_and_coarse_signals(rows, signals):
    train, test = recording(rows, signals)
    train[:, 0] = train[:, 0].round(2)
    assert_copod_is_pyods_score_of_each_row_alone(train, np.concatenate((train[:5], test[:10])))


@pytest.mark.parametrize("skew", [1, -1])
def test_copod_is_pyods_score_at_between_and_beyond_the_training_values(skew):
    train, test = np.float32([0, 1, 1, 2, 30]), np.float32([-1, 0, 0.5, 1, 1.5, 2, 3, 30, 31])
    assert_copod_is_pyods_score_of_each_row_alone(skew * train[:, None], skew * test[:, None])


@pytest.mark.parametrize(("rows", "neighbours"), [(12, 11), (300, 20), (1_003, 20), (2_500, 5), (7_301, 50)])
def test_lof_is_scikit_learns_score(rows, neighbours):
    train, test = recording(rows)
    z_train, z_test = standardised(train, test)
    expected = -LocalOutlierFactor(neighbours, novelty=True).fit(z_train).score_samples(z_test)
    found = raw_scores("lof", train, test, neighbours=neighbours)
    assert_equal_scores(found[:-10], expected[:-10])
    assert np.median(np.abs(found[-10:] / expected[-10:] - 1)) < 0.02


@pytest.mark.parametrize("rows", [2, 3, 100, 600])
def test_iforest_is_scikit_learns_score(rows):
    train, test = recording(rows)
    mean, scale, _ = Standardiser.of(train)
    library = IsolationForest(n_estimators=20, random_state=3).fit((train - mean) / scale)
    expected = -library.score_samples((test - mean) / scale)
    assert_equal_scores(raw_scores("iforest", train, test, seed=3, trees=20), expected)


@pytest.mark.parametrize(("signals", "sources"), [(6, 4), (30, 2)])
def test_pca_is_the_squared_error_of_scikit_learns_reconstruction(signals, sources):
    train, test = recording(500, signals, sources)
    z_train, z_test = standardised(train, test)
    library = PCA(0.9).fit(z_train)
    error = z_test - library.inverse_transform(library.transform(z_test))
    assert_equal_scores(raw_scores("pca", train, test), np.sum(error**2, axis=1))
