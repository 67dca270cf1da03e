import numpy as np

from tests.engine.detectors.support import assert_equal_scores, raw_scores


def test_a_constant_signal_does_not_blind_pca_to_the_others():
    train, test = np.random.default_rng(0).normal(size=(2, 200, 2))
    with_constant = (np.c_[rows, np.ones(200)] for rows in (train, test))
    assert_equal_scores(raw_scores("pca", *with_constant), raw_scores("pca", train, test))
