"""What every built-in detector owes the protocol, at every scale of the ladder."""

import importlib
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import pytest

import engine
from engine.data.model import Part
from engine.detectors.model import Model, Skip
from engine.detectors.registry import BUILT_IN
from engine.detectors.spec import Runtime
from engine.runtime.scorer import OnnxModel, Scorer
from tests.engine.detectors.support import assert_equal_scores, fit_model, scaled_params, stream

SCALES = (1.0, 0.75, 0.5, 0.25)
SIGNALS = (1, 7, 38)
TRAIN_ROWS = 420
# The rules hold for any weights, so networks barely train.
TINY = {"steps": 2, "batch": 8}


def recording(rows, signals, seed):
    """Noisy rhythms in units that are far apart. Every third signal takes whole values only."""
    rng = np.random.default_rng(seed)
    table = np.sin(np.arange(rows)[:, None] / np.linspace(3, 11, signals)) + rng.normal(
        0, 0.2, (rows, signals)
    )
    table[:, 2::3] = table[:, 2::3].round()
    return ((table + 3) * 10.0 ** (np.arange(signals) % 5 - 2)).astype(np.float32)


def tiny(name):
    return {param.name: TINY[param.name] for param in BUILT_IN[name].params if param.name in TINY} | {
        "smooth": 3
    }


@dataclass(frozen=True)
class Fitted:
    name: str
    scale: float
    train: Part
    model: Model
    graph: bytes
    session: OnnxModel

    @classmethod
    def on(cls, name, train, scale):
        model = fit_model(name, train, scale, overrides=tiny(name))
        graph = model.export()
        return cls(name, scale, train, model, graph, OnnxModel(graph))

    def scorer(self, chunk=None):
        model, signals = self.model, self.train.rows.shape[1]
        return Scorer(self.session, signals, model.window, model.delay, 3, chunk or model.chunk)

    def rows(self, windows):
        """Unseen rows that make so many windows."""
        return recording(windows + self.model.window - 1, self.train.rows.shape[1], seed=1)


CASES = [
    pytest.param((detector.name, scale, signals), id=f"{detector.name}-s{scale}-{signals}signals")
    for detector, scale, signals in product(BUILT_IN.values(), SCALES, SIGNALS)
    if signals >= detector.min_signals
]


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    name, scale, signals = request.param
    return Fitted.on(name, Part(recording(TRAIN_ROWS, signals, seed=0)), scale)


def test_a_score_ignores_rows_beyond_the_delay(fitted):
    rows = fitted.rows(fitted.model.delay + 8)
    changed = rows.copy()
    changed[-4:] = -7 * rows[-4:]
    settled = len(rows) - 4 - fitted.model.delay
    before, after = fitted.scorer().batch(rows), fitted.scorer().batch(changed)
    assert_equal_scores(after[:settled], before[:settled])
    assert np.isfinite(before[settled - 1])
    assert not np.array_equal(after[settled:], before[settled:])


def test_streaming_equals_batch_and_a_gap_starts_afresh(fitted):
    scorer, rows = fitted.scorer(), fitted.rows(7)
    for segment in (rows, rows[:-7], rows[::-1][:-4].copy()):
        assert_equal_scores(stream(scorer, segment), scorer.batch(segment))


def test_the_chunk_size_changes_nothing(fitted):
    rows = fitted.rows(11)
    assert_equal_scores(fitted.scorer(chunk=3).batch(rows), fitted.scorer(chunk=11).batch(rows))


def test_scoring_starts_with_the_first_full_window(fitted):
    for windows in (0, 1, 2):
        scores = fitted.scorer().batch(fitted.rows(windows))
        assert np.isfinite(scores).sum() == (windows and windows + fitted.model.delay)


@pytest.mark.parametrize("size", [1e4, -1e12])
def test_huge_spikes_give_finite_scores(fitted, size):
    rows = fitted.rows(4)
    rows[-4, 0] = rows[-2] = size
    assert np.isfinite(fitted.scorer().batch(rows)[-4:]).all()


def test_the_same_seed_repeats(fitted):
    again = fit_model(fitted.name, fitted.train, fitted.scale, overrides=tiny(fitted.name))
    if fitted.model.weights:  # Exporting a network costs far more than comparing its weights.
        np.testing.assert_equal(dict(again.weights), dict(fitted.model.weights))
    else:
        assert again.export() == fitted.graph


def test_the_graph_is_valid_and_holds_no_local_path(fitted):
    onnx.checker.check_model(fitted.graph)
    for path in (Path(engine.__file__).parent, sys.prefix, "site-packages"):
        assert str(path).encode() not in fitted.graph


def test_the_graph_gives_one_score_per_window_as_does_its_torch_module(fitted):
    detector, rows = BUILT_IN[fitted.name], fitted.rows(5)
    scores = fitted.session(rows)
    assert scores.shape == (5,)
    if Runtime.TORCH in detector.runtimes:
        import torch

        params = scaled_params(fitted.name, fitted.train, fitted.scale, tiny(fitted.name))
        module = importlib.import_module(detector.module).restore(fitted.model.weights, params)
        assert not module.training
        with torch.no_grad():
            assert_equal_scores(scores, module(torch.from_numpy(rows)).numpy())


def awkward_signals():
    """A constant, a signal that barely moves, a lone huge spike, and segments too short for any window."""
    rows = recording(TRAIN_ROWS, 5, seed=0)
    rows[:, 0] = 0.1
    rows[:, 1] *= 1e-9
    rows[100, 3] = 1e12
    return Part(rows, starts=(0, 1, 4, 220, TRAIN_ROWS - 2))


AWKWARD = {
    "awkward-signals": awkward_signals(),
    "all-constant": Part(np.full((TRAIN_ROWS, 5), 2.5, dtype=np.float32)),
    "one-row": Part(recording(1, 5, seed=0)),
    "three-rows": Part(recording(3, 5, seed=0)),
    "short-segments": Part(recording(60, 5, seed=0), starts=tuple(range(0, 60, 3))),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("name", BUILT_IN)
def test_awkward_training_data_gives_finite_scores_or_a_reasoned_skip(name, kind):
    try:
        fitted = Fitted.on(name, AWKWARD[kind], scale=0.25)
    except Skip as skip:
        assert kind != "awkward-signals"
        assert any(character.isdigit() for character in str(skip)), "the reason gives its numbers"
        return
    rows = fitted.rows(6)
    rows[-2] = 1e12
    assert np.isfinite(fitted.scorer().batch(rows)[-6:]).all()


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_training_window_spans_two_segments(name):
    """With every segment one row long, a detector that needs a window has nothing to learn from."""
    rows = recording(TRAIN_ROWS, 5, seed=0)
    try:
        model = fit_model(name, Part(rows, starts=tuple(range(TRAIN_ROWS))), 0.25, overrides=tiny(name))
    except Skip:
        model = fit_model(name, Part(rows), 0.25, overrides=tiny(name))
        assert model.window > 1
    else:
        assert model.window == 1
