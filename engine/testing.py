"""The conformance suite: what every detector owes the protocol, built-in or plug-in."""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import numpy as np
import onnx

from engine.data.model import Part, Rows
from engine.detectors import registry
from engine.detectors.model import Model, Skip
from engine.detectors.spec import Detector, Params, Runtime
from engine.evaluation.stored_model import scorer_for
from engine.ladder.scaling import baseline, final_params, scale_params
from engine.ladder.tiers import CPU, LADDER_SCALES
from engine.runner.fitting import call_of, shape_of
from engine.runtime.check import differing
from engine.runtime.scorer import OnnxModel, Scorer, Scores, WindowScores

__all__ = ["check_detector", "conformance_checks"]

SIGNALS = (1, 7, 38)
_TRAIN_ROWS = 420
_BRIEFLY = {"steps": 2, "batch": 8, "smooth": 3}
"""The rules hold for any weights, so networks barely train."""
_FORGOTTEN = 0.05
"""After its settling rows, a score may still differ by this share from one with a longer past."""


def check_detector(
    detector: Detector | str,
    params: Params | None = None,
    scales: Sequence[float] = LADDER_SCALES,
    signals: Sequence[int] = SIGNALS,
) -> None:
    """Fits the detector on synthetic rows, and raises AssertionError with every rule that it breaks.

    It need not be installed. `params` set its baseline parameters, such as those that shorten its training.
    """
    broken = {}
    for name, check in conformance_checks(detector, params, scales, signals):
        try:
            check()
        except (
            Exception
        ) as error:  # The detector may raise anything, and the other rules are still of interest.
            broken[name] = error
    if broken:
        lines = (
            f"- {name}: {type(error).__name__}: {' '.join(str(error).split())[:400]}"
            for name, error in broken.items()
        )
        raise AssertionError("\n".join(["The detector breaks these rules:", *lines])) from next(
            iter(broken.values())
        )


def conformance_checks(
    detector: Detector | str,
    params: Params | None = None,
    scales: Sequence[float] = LADDER_SCALES,
    signals: Sequence[int] = SIGNALS,
) -> Iterator[tuple[str, Callable[[], None]]]:
    """Each check with its name, for a test runner's parameters. Checks of one size share a fit."""
    detector = registry.find(detector) if isinstance(detector, str) else detector
    plain = {param.name: param.name.rpartition(".")[2] for param in detector.params}
    overrides = {name: _BRIEFLY[own] for name, own in plain.items() if own in _BRIEFLY}
    fit = partial(_Fitted, detector, overrides | dict(params or {}))
    for scale, width in product(scales, (width for width in signals if width >= detector.min_signals)):
        fitted = fit(Part(_recording(_TRAIN_ROWS, width, seed=0)), scale)
        for rule in _RULES:
            yield f"{_named(rule)} (s = {scale:g}, {width} signals)", partial(rule, fitted)
    width = max(5, detector.min_signals)
    for kind, train in _awkward_parts(width).items():
        yield (
            f"{_named(_it_fits_or_says_why_not)} ({kind})",
            partial(_it_fits_or_says_why_not, fit(train, min(scales)), kind),
        )
    rows = _recording(_TRAIN_ROWS, width, seed=0)
    parts = (fit(Part(rows, starts), min(scales)) for starts in (tuple(range(_TRAIN_ROWS)), (0,)))
    yield (
        _named(_no_training_window_spans_two_segments),
        partial(_no_training_window_spans_two_segments, *parts),
    )


def _named(rule: Callable[..., None]) -> str:
    return rule.__name__.replace("_", " ").strip()


def _recording(rows: int, signals: int, seed: int) -> Rows:
    """Noisy rhythms in units that are far apart. Every third signal takes whole values only."""
    rng = np.random.default_rng(seed)
    table = np.sin(np.arange(rows)[:, None] / np.linspace(3, 11, signals)) + rng.normal(
        0, 0.2, (rows, signals)
    )
    table[:, 2::3] = table[:, 2::3].round()
    return ((table + 3) * 10.0 ** (np.arange(signals) % 5 - 2)).astype(np.float32)


def _awkward_parts(signals: int) -> dict[str, Part]:
    """The first has a constant, a signal that barely moves, a huge spike, and very short segments."""
    rows = _recording(_TRAIN_ROWS, signals, seed=0)
    rows[:, 0], rows[:, 1], rows[100, 3] = 0.1, 1e-9 * rows[:, 1], 1e12
    return {
        "awkward signals": Part(rows, starts=(0, 1, 4, 220, _TRAIN_ROWS - 2)),
        "all constant": Part(np.full((_TRAIN_ROWS, signals), 2.5, dtype=np.float32)),
        "one row": Part(_recording(1, signals, seed=0)),
        "three rows": Part(_recording(3, signals, seed=0)),
        "short segments": Part(_recording(60, signals, seed=0), starts=tuple(range(0, 60, 3))),
    }


@dataclass(frozen=True, eq=False)
class _Fitted:
    """Fitted when it is first used."""

    detector: Detector
    overrides: Params
    train: Part
    scale: float

    @cached_property
    def params(self) -> Params:
        rows, signals = self.train.rows.shape
        base = baseline(self.detector, self.overrides, signals)
        return final_params(scale_params(self.detector, base, self.scale, rows, signals))

    def fit(self) -> Model:
        return registry.trainer(self.detector, self.params)(self.train, self.params, 0, CPU)

    @cached_property
    def model(self) -> Model:
        return self.fit()

    @cached_property
    def graph(self) -> bytes | None:
        return self.model.export() if self.model.export else None

    @cached_property
    def call(self) -> WindowScores:
        return OnnxModel(self.graph) if self.graph else call_of(self.model)

    def scorer(self, chunk: int | None = None) -> Scorer:
        return scorer_for(
            self.call, self.train.rows.shape[1], shape_of(self.model, self.params), self.model.state, chunk
        )

    def rows(self, scores: int) -> Rows:
        """Unseen rows that give so many scored windows."""
        return _recording(
            scores + self.model.window + self.model.settle - 1, self.train.rows.shape[1], seed=1
        )


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _require_equal(found: Scores, expected: Scores) -> None:
    _require(found.shape == expected.shape, f"there are {len(found)} scores in place of {len(expected)}")
    differ = differing(found, expected)
    _require(not differ.any(), f"scores differ, such as {found[differ][:1]} from {expected[differ][:1]}")


def _a_score_ignores_rows_beyond_the_delay(fitted: _Fitted) -> None:
    rows = fitted.rows(fitted.model.delay + 8)
    changed, settled = np.concatenate((rows[:-4], -7 * rows[-4:])), len(rows) - 4 - fitted.model.delay
    before, after = fitted.scorer().batch(rows), fitted.scorer().batch(changed)
    _require_equal(after[:settled], before[:settled])
    _require(not np.array_equal(after[settled:], before[settled:]), "rows far out of range change no score")


def _streaming_equals_batch_and_a_gap_starts_afresh(fitted: _Fitted) -> None:
    scorer, rows = fitted.scorer(), fitted.rows(7)
    for segment in (rows, rows[:-7], rows[::-1][:-4].copy()):
        scores = [score for row in segment if (score := scorer.step(row)) is not None] + scorer.end_segment()
        _require_equal(np.array([np.nan] * (len(segment) - len(scores)) + scores), scorer.batch(segment))


def _the_chunk_size_changes_nothing(fitted: _Fitted) -> None:
    rows = fitted.rows(11)
    _require_equal(fitted.scorer(chunk=3).batch(rows), fitted.scorer(chunk=len(rows)).batch(rows))


def _there_is_one_score_per_window(fitted: _Fitted) -> None:
    rows, state = fitted.rows(5), fitted.model.state
    scores = fitted.call(rows) if state is None else fitted.call(rows, state)[0]
    _require(
        scores.shape == (5 + fitted.model.settle,),
        f"{len(rows)} rows give scores of the shape {scores.shape}",
    )
    _require(0 <= fitted.model.delay < fitted.model.window, "the delay is not within the window")


def _huge_spikes_give_finite_scores(fitted: _Fitted) -> None:
    for size in (1e4, -1e12):
        rows = fitted.rows(4)
        rows[-4, 0] = rows[-2] = size
        _require(
            np.isfinite(fitted.scorer().batch(rows)[-4:]).all(), f"a value of {size:g} gives no finite score"
        )


def _state_is_forgotten_within_the_settling_rows(fitted: _Fitted) -> None:
    """Hold-outs, and the rows after a fault that count as healthy, rest on this."""
    if fitted.model.state is None:
        _require(not fitted.model.settle, "a model without state has nothing to settle")
        return
    rows = fitted.rows(70)
    whole, late = (fitted.scorer().window_scores(own)[-20:] for own in (rows, rows[50:]))
    np.testing.assert_allclose(
        late, whole, rtol=_FORGOTTEN, atol=_FORGOTTEN * float(np.median(np.abs(whole)))
    )


def _blame_has_a_share_per_signal_and_window(fitted: _Fitted) -> None:
    if isinstance(fitted.call, OnnxModel) and fitted.call.gives_blame:
        blame = fitted.call.blame(rows := fitted.rows(5), fitted.model.state)
        _require(blame.shape == (5 + fitted.model.settle, rows.shape[1]), f"its shape is {blame.shape}")
        _require(np.isfinite(blame).all() and (blame >= 0).all(), "a share is negative, or not finite")


def _the_same_seed_repeats(fitted: _Fitted) -> None:
    again = _Fitted(fitted.detector, fitted.overrides, fitted.train, fitted.scale)
    if fitted.model.weights:  # Exporting a network costs far more than comparing its weights.
        np.testing.assert_equal(dict(again.model.weights), dict(fitted.model.weights))
    else:
        rows = fitted.rows(20)
        np.testing.assert_equal(again.scorer().batch(rows), fitted.scorer().batch(rows))


def _the_graph_is_valid_and_holds_no_local_path(fitted: _Fitted) -> None:
    if fitted.graph:
        onnx.checker.check_model(fitted.graph)
        for path in (Path(__file__).parent, sys.prefix, "site-packages"):
            _require(str(path).encode() not in fitted.graph, f"it names {path}")


def _its_torch_module_gives_the_scores_of_its_graph(fitted: _Fitted) -> None:
    if Runtime.TORCH in fitted.detector.runtimes:
        from engine.backends._eager import TorchModel

        module = importlib.import_module(fitted.detector.module).restore(fitted.model.weights, fitted.params)
        _require(not module.training, "it is in training mode")
        shape, rows = shape_of(fitted.model, fitted.params), fitted.rows(5)
        eager = scorer_for(TorchModel(module, CPU), rows.shape[1], shape, fitted.model.state)
        _require_equal(eager.batch(rows), fitted.scorer().batch(rows))


def _it_fits_or_says_why_not(fitted: _Fitted, kind: str) -> None:
    try:
        rows = fitted.rows(6)
    except Skip as skip:
        _require(kind != "awkward signals", f"it skips rows that it could learn from: {skip}")
        _require(any(character.isdigit() for character in str(skip)), f"its reason gives no numbers: {skip}")
        return
    rows[-2] = 1e12
    _require(np.isfinite(fitted.scorer().batch(rows)[-6:]).all(), "a score is not finite")


def _no_training_window_spans_two_segments(single_rows: _Fitted, unbroken: _Fitted) -> None:
    """With every segment one row long, a detector that needs a window has nothing to learn from."""
    try:
        window = single_rows.model.window
    except Skip:
        _require(
            unbroken.model.window > 1 or unbroken.model.state is not None,
            "it skips rows that it could learn from",
        )
    else:
        _require(window == 1, f"it learnt windows of {window} rows from segments of one row")


_RULES = (
    _there_is_one_score_per_window,
    _a_score_ignores_rows_beyond_the_delay,
    _streaming_equals_batch_and_a_gap_starts_afresh,
    _the_chunk_size_changes_nothing,
    _huge_spikes_give_finite_scores,
    _state_is_forgotten_within_the_settling_rows,
    _blame_has_a_share_per_signal_and_window,
    _the_same_seed_repeats,
    _the_graph_is_valid_and_holds_no_local_path,
    _its_torch_module_gives_the_scores_of_its_graph,
)
