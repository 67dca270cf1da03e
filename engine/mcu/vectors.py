"""Test vectors for a monitor in C: real rows, then bad ones, with what the Python monitor makes of each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.codegen.monitor import Settings
from engine.codegen.program import Program
from engine.data.model import Part, Rows
from engine.runtime.debounce import Counter, Debounce
from engine.runtime.monitor import Monitor, Result
from engine.runtime.scorer import OnnxModel, Scorer, Scores

TOLERANCE, ROUNDING_TOLERANCE = 1e-3, 2e-2
"""Of a score, plus as much of the usual one. The second is for programs that round."""
_HUGE = 3e38
_MOST_VALUES, _MOST_WORK = 4096, 4_000_000
_FEWEST_SCORES, _MOST_SCORES, _SHORTEST_PIECE = 4, 192, 4
EITHER = 2
"""In the place of an alarm that rounding may decide."""


@dataclass(frozen=True, eq=False)
class Vectors:
    """The monitor starts afresh at each of the part's segments. Its last `bad_rows` are made up.

    `scores` has NaN where it is not ready, and `slack` how far each may be off.
    """

    part: Part
    bad_rows: int
    scores: Scores
    slack: Scores
    alarms: NDArray[np.int64]

    def first_difference(self, scores: Scores, alarms: NDArray[np.bool_]) -> str | None:
        close = (np.abs(scores - self.scores) <= self.slack) | (scores == self.scores)
        wrong = ~(close | np.isnan(scores) & np.isnan(self.scores))
        if wrong.any():
            found, expected = scores[wrong][0], self.scores[wrong][0]
            return f"{wrong.sum()} of {len(scores)} scores are wrong, such as {found:.6g} for {expected:.6g}"
        wrong = (alarms != self.alarms) & (self.alarms != EITHER)
        return f"{wrong.sum()} of {len(alarms)} alarms are wrong" if wrong.any() else None


class _MonitorWithoutSuspects(Monitor):
    """They are not compared, and with many signals they take far longer than the scores."""

    def suspects(self) -> tuple[str, ...]:
        return ()


def vectors_for(graph: bytes, program: Program, settings: Settings, test: Part, scores: Scores) -> Vectors:
    """From the test part, whose stored `scores` show where the strangest rows are."""
    pieces = _pieces(program, settings, test, scores)
    bad = _bad_rows(pieces[-1][-1])
    return expected(
        graph, program, settings, Part.join([*pieces[:-1], np.vstack([pieces[-1], bad])]), len(bad)
    )


def expected(graph: bytes, program: Program, settings: Settings, part: Part, bad_rows: int = 0) -> Vectors:
    model, names, results = OnnxModel(graph), [signal.name for signal in settings.signals], list[Result]()
    threshold = np.inf if settings.threshold is None else settings.threshold
    for rows in part.segments:
        scorer = Scorer(
            model, program.signals, **vars(settings.shape), state=program.state, patience=settings.patience
        )
        results += map(_MonitorWithoutSuspects(scorer, names, threshold, settings.debounce).step, rows)
    scores, alarms = (
        np.array([each.score for each in results], np.float64),
        np.array([each.alarm for each in results], np.int64),
    )
    finite = np.abs(scores[np.isfinite(scores)])
    usual = np.quantile(finite, 0.25) if len(finite) else 0
    slack = np.nan_to_num(
        (ROUNDING_TOLERANCE if program.rounds else TOLERANCE) * (np.abs(scores) + usual) + 1e-6
    )
    for first, stop in part.bounds:
        least, most = (
            _alarms(scores[first:stop] + each, threshold, settings.debounce)
            for each in (-slack[first:stop], slack[first:stop])
        )
        alarms[first:stop][least != most] = EITHER
    return Vectors(part, bad_rows, scores, slack, alarms)


def _alarms(scores: Scores, threshold: float, debounce: Debounce) -> NDArray[np.bool_]:
    counter, alarms = Counter(debounce), []
    for score in scores.tolist():
        counter.reset() if np.isnan(score) else counter.below() if score <= threshold else counter.above()
        alarms.append(counter.alarm)
    return np.array(alarms)


def _pieces(program: Program, settings: Settings, test: Part, scores: Scores) -> list[Rows]:
    """In turn around the highest score that is left, and anywhere. A costly model gets fewer rows."""
    lead = settings.shape.window + settings.shape.settle - 1
    total = int(np.clip(_MOST_WORK // max(1, program.work), _FEWEST_SCORES, _MOST_SCORES))
    each = min(total, max(_SHORTEST_PIECE, lead, 2 * settings.debounce.rows_to_raise))
    count = max(1, min(total // each, _MOST_VALUES // (program.signals * (lead + each))))
    left, rng, pieces = np.nan_to_num(scores, nan=-np.inf), np.random.default_rng(0), []
    scored = np.flatnonzero(~np.isnan(scores))
    for at in range(count):
        middle = int(rng.choice(scored) if at % 2 or np.isinf(left.max()) else left.argmax())
        first, stop = test.bounds[int(np.searchsorted(test.starts, middle, "right")) - 1]
        start = max(first, min(middle + settings.shape.delay // 2 + each // 2, stop) - each - lead)
        pieces.append(test.rows[start : min(stop, start + lead + each)])
        left[max(0, start - 10 * each) : start + lead + 11 * each] = -np.inf
    return pieces


def _bad_rows(last: Rows) -> Rows:
    rows = np.tile(last, (4, 1))
    rows[0, 0], rows[1], rows[2, -1], rows[3, 0] = np.nan, np.inf, _HUGE, -_HUGE
    return rows
