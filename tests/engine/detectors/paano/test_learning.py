"""PaAno's learning test, on synthetic faults that keep each signal's range and distribution.

An untrained encoder with a fitted bank is a good detector already, and finds the faults of the other
networks' test. Training teaches it which signals matter, so the data here hides two among noise.
"""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from engine.data.model import Part
from tests.engine.detectors.neural import learning
from tests.engine.detectors.neural.learning import MARGIN, SEEDS
from tests.engine.detectors.support import fit_scorer, score_part

NOISE_SIGNALS = 10


def drive(rng, opposed, rows, fault=slice(0)):
    """Two signals swing together on some drives and against each other on others; in a fault, neither."""
    labels = np.zeros(rows, dtype=bool)
    labels[fault] = True
    phase = 2 * np.pi * np.arange(rows) / 20
    pair = np.sin([phase, phase + np.where(labels, np.pi / 2, np.pi * opposed)]).T
    table = np.c_[pair + rng.normal(0, 0.1, pair.shape), rng.normal(size=(rows, NOISE_SIGNALS))]
    return table.astype(np.float32), labels


def auc_pr(name, seed, **overrides):
    rng = np.random.default_rng(seed)
    train = Part.join([drive(rng, opposed, 1000)[0] for opposed in (0, 1, 0, 1)])
    test, labels = zip(*(drive(rng, opposed, 750, slice(300, 450)) for opposed in (0, 1, 0, 1)), strict=True)
    _, scorer = fit_scorer(name, train, seed=seed, overrides=overrides)
    return average_precision_score(np.concatenate(labels), score_part(scorer, Part.join(test)))


CASES = [
    pytest.param(name, seed, marks=[] if (name, seed) == ("paano", 0) else pytest.mark.slow)
    for name in ("paano", "paano-large")
    for seed in SEEDS
]


@pytest.mark.parametrize(("name", "seed"), CASES)
def test_it_beats_zscore_and_its_own_untrained_weights(name, seed):
    trained = auc_pr(name, seed)
    assert trained >= auc_pr("zscore", seed) + MARGIN
    assert trained >= auc_pr(name, seed, steps=0) + MARGIN


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["relation", "rhythm"])
@pytest.mark.parametrize("seed", SEEDS)
def test_it_finds_the_faults_of_the_other_networks_test(fault, seed):
    assert learning.auc_pr("paano", fault, seed) >= max(0.9, learning.auc_pr("zscore", fault, seed) + MARGIN)
