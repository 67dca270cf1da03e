"""The learning test: synthetic faults that size alone does not give away, and the check on them."""

from functools import cache

import numpy as np
from sklearn.metrics import average_precision_score

from engine.data.model import Part
from engine.detectors.registry import find, trainer
from tests.engine.detectors.support import scaled_params, scorer_of

MARGIN = 0.2
SEEDS = (0, 1, 2)
SIGNALS = 6
TRAIN_ROWS, TEST_ROWS = 4000, 3000
FAULT_ROWS, FAULT_STARTS = 120, (400, 1100, 1800, 2500)
PERIODS = np.array([24.0, 37.0])


@cache
def recording(fault, seed):
    """Training part, test rows and labels. Six signals follow two rhythms, three signals each.

    A `relation` fault mirrors one signal, so that it goes against its two partners. A `rhythm` fault runs
    three partners together at a wrong, unsteady pace. A `stumble` runs them to and fro at the right
    pace. All keep each signal's range and distribution.
    """
    rng = np.random.default_rng(seed)
    rows = TRAIN_ROWS + TEST_ROWS
    pace = np.tile(2 * np.pi / PERIODS, (rows, 1))
    sign = np.ones((rows, SIGNALS))
    labels = np.zeros(rows, dtype=bool)
    for number, start in enumerate(FAULT_STARTS):
        span = slice(TRAIN_ROWS + start, TRAIN_ROWS + start + FAULT_ROWS)
        labels[span] = True
        if fault == "relation":
            sign[span, rng.integers(SIGNALS)] = -1
        elif fault == "stumble":
            pace[span, number % 2] *= rng.choice((-1, 1), FAULT_ROWS)
        else:
            pace[span, number % 2] *= rng.uniform(2, 4, FAULT_ROWS)
    phase = np.cumsum(pace, axis=0)[:, np.arange(SIGNALS) % 2] + rng.uniform(0, 0.5, SIGNALS)
    waves = sign * np.sin(phase) + rng.normal(0, 0.05, (rows, SIGNALS))
    table = (waves * rng.uniform(1, 50, SIGNALS) + rng.uniform(-100, 100, SIGNALS)).astype(np.float32)
    return Part(table[:TRAIN_ROWS]), table[TRAIN_ROWS:], labels[TRAIN_ROWS:]


def auc_pr(name, fault, seed, **overrides):
    """The quality of the exported graph at s = 1; rows without a score rank last."""
    train, test, labels = recording(fault, seed)
    params = scaled_params(name, train) | overrides
    scores = scorer_of(trainer(find(name), params)(train, params, seed, "cpu"), SIGNALS, params).batch(test)
    return average_precision_score(labels, np.nan_to_num(scores, nan=np.nanmin(scores) - 1))


def assert_learns(name, fault, seed):
    """With `steps` at 0, `fit` must give the same network with its initial weights."""
    trained = auc_pr(name, fault, seed)
    assert trained >= auc_pr("zscore", fault, seed) + MARGIN
    assert trained >= auc_pr(name, fault, seed, steps=0) + MARGIN
