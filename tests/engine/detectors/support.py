"""Fits a detector by name, the way a run does."""

import numpy as np

from engine.data.model import Part
from engine.detectors import registry
from engine.ladder import scaling
from engine.runtime.scorer import OnnxModel, Scorer


def scaled_params(name, train, scale=1.0, overrides=None):
    detector = registry.find(name)
    base = scaling.baseline(detector, overrides, train.rows.shape[1])
    return scaling.final_params(scaling.scale_params(detector, base, scale, *train.rows.shape))


def fit_model(name, train, scale=1.0, seed=0, overrides=None):
    params = scaled_params(name, train, scale, overrides)
    return registry.trainer(registry.find(name), params)(train, params, seed, "cpu")


def fit_scorer(name, train, scale=1.0, seed=0, overrides=None):
    """The fitted `Model`, and the `Scorer` of its exported graph on one thread."""
    model = fit_model(name, train, scale, seed, overrides)
    return model, scorer_of(model, train.rows.shape[1], scaled_params(name, train, scale, overrides))


def scorer_of(model, signals, params):
    shape = model.window, model.delay, params["smooth"], model.chunk, model.settle
    return Scorer(OnnxModel(model.export()), signals, *shape, model.state)


def raw_scores(name, train_rows, test_rows, seed=0, **overrides):
    """The unsmoothed scores of one segment, after fitting on another."""
    _, scorer = fit_scorer(name, Part(np.float32(train_rows)), 1.0, seed, {"smooth": 1} | overrides)
    return scorer.batch(np.float32(test_rows))


def score_part(scorer, part):
    """One score per row, NaN where a segment has no full window yet."""
    return np.concatenate([scorer.batch(segment) for segment in part.segments])


def stream(scorer, rows):
    """One segment through `step` and `end_segment`, laid out as `batch` gives it."""
    scores = [score for row in rows if (score := scorer.step(row)) is not None] + scorer.end_segment()
    return np.array([np.nan] * (len(rows) - len(scores)) + scores)


def assert_equal_scores(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
