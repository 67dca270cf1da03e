"""Each option has the effect that it exists for, on synthetic data and through the exported graph."""

import numpy as np
import pytest
import torch
from scipy.signal import savgol_coeffs
from sklearn.metrics import average_precision_score

from engine.data.model import Part
from engine.detectors.paano.patches import TrailingFilter
from engine.runtime.scorer import OnnxModel
from tests.engine.detectors.support import fit_model, raw_scores

QUICK = {"steps": 40, "batch": 16}
TIME = np.arange(3000)


def auc_pr(rows, labels, **overrides):
    scores = raw_scores("paano", rows[:1500], rows[1500:], **QUICK, **overrides)
    return average_precision_score(labels[1500:], np.nan_to_num(scores, nan=-1))


def test_differences_show_a_slow_drift_that_patch_normalisation_hides():
    """Beside a noisy rhythm, a tank drains steadily, and for a while half as fast again."""
    leaking = (TIME >= 2100) & (TIME < 2400)
    rows = np.c_[np.sin(TIME / 3), -np.cumsum(np.where(leaking, 1.5, 1))]
    rows += np.random.default_rng(0).normal(0, 0.2, rows.shape)
    assert auc_pr(rows, leaking, power=1.0) < 0.6
    assert auc_pr(rows, leaking, power=1.0, differences=True) > 0.9


def test_partial_normalisation_lets_a_fault_stand_out_among_quiet_noisy_signals():
    faulty = (TIME >= 2200) & (TIME < 2300)
    rows = np.sin(TIME[:, None] / np.linspace(200, 300, 12)) + np.random.default_rng(0).normal(
        0, 0.05, (3000, 12)
    )
    rows[faulty, 0] += np.random.default_rng(1).normal(0, 0.4, 100)
    assert auc_pr(rows, faulty) > auc_pr(rows, faulty, power=1.0) + 0.4


@pytest.mark.parametrize(("length", "order"), [(2, 0), (5, 2), (11, 1), (31, 3)])
def test_the_filter_is_savitzky_golay_at_the_last_row(length, order):
    rows = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    taps = savgol_coeffs(length, order, pos=length - 1, use="dot")
    expected = np.lib.stride_tricks.sliding_window_view(rows, length, axis=0) @ taps
    np.testing.assert_allclose(TrailingFilter(length, order)(torch.from_numpy(rows)), expected, atol=1e-5)


def test_the_filter_stops_high_frequency_noise_from_outranking_a_fault():
    faulty, buzzing = (TIME >= 1900) & (TIME < 2050), (TIME >= 2400) & (TIME < 2800)
    rows = np.sin(np.cumsum(np.where(faulty, 0.3, 0.1))) + np.random.default_rng(0).normal(0, 0.05, 3000)
    rows = (rows + 0.5 * buzzing * (-1) ** TIME)[:, None]
    assert auc_pr(rows, faulty) < 0.3
    assert auc_pr(rows, faulty, savgol=21) > 0.8


@pytest.mark.parametrize("width", [64, 55, 32])
def test_product_quantisation_stores_a_large_bank_four_times_smaller_with_much_the_same_scores(width):
    rows = np.random.default_rng(0).normal(size=(2400, 3)).astype(np.float32)
    rows[2300:] = rows[2300:].cumsum(axis=0)
    overrides = {"steps": 10, "batch": 8, "channels4": width, "bank_least": 2000}
    empty, plain, quantised = (
        fit_model("paano", Part(rows[:2100]), overrides=overrides | more).export()
        for more in ({"bank_limit": 1}, {}, {"pq": True})
    )
    assert len(plain) - len(empty) == pytest.approx(2000 * width * 4, rel=0.04)
    assert 2000 * width * 4 >= 4 * (len(quantised) - len(empty))
    np.testing.assert_allclose(OnnxModel(quantised)(rows[2100:]), OnnxModel(plain)(rows[2100:]), rtol=0.1)


def test_the_coreset_keeps_the_model_from_growing_with_the_recording():
    rows = np.random.default_rng(0).normal(size=(10_031, 1)).astype(np.float32)
    overrides = {"steps": 2, "batch": 8, "bank_least": 1, "bank_limit": 400}

    def entries(length, **more):
        model = fit_model("paano", Part(rows[:length]), 0.25, overrides=overrides | more)
        return len(model.weights["bank.entries.vectors"])

    assert [entries(531), entries(2031), entries(10_031)] == [50, 100, 100]
    assert entries(10_031, coreset=False) == 1000
