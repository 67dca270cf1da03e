"""Whether the best configuration's lead is real, by a paired bootstrap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.selection.candidate import Candidate
from engine.selection.matrix import Flags, Floats, ResultMatrix
from engine.selection.question import Metric

RESAMPLES = 2000
BASELINE = "zscore"
_SAME = 1e-9


@dataclass(frozen=True)
class LeadInterval:
    """The leader's quality minus that of `rival`, with its 95% interval."""

    rival: Candidate
    lead: float
    low: float
    high: float

    @property
    def real(self) -> bool:
        return self.low > _SAME


@dataclass(frozen=True)
class Lead:
    """`intervals` has every accepted rival, best first, but none that merely repeats the leader's scores."""

    over: str
    metric: Metric
    intervals: list[LeadInterval]

    @property
    def as_good(self) -> list[LeadInterval]:
        return [interval for interval in self.intervals if not interval.real]


def lead(
    matrix: ResultMatrix,
    accepted: Sequence[Candidate],
    feasible: Flags,
    metric: Metric,
    among: Flags | bool = True,
) -> Lead | None:
    """None for one entity and a metric other than AUC-PR, which alone is stored per event."""
    indices = [row.index for row in accepted]
    judged = np.flatnonzero(matrix.judged & among)
    by_event = bool(matrix.event_auc_pr) and metric is Metric.AUC_PR
    if len(judged) == 1 and not by_event:
        return None
    values = matrix.counted(metric, feasible)[indices][:, judged]
    differences = values[0] - values
    rng = np.random.default_rng(0)
    sizes = matrix.weights(metric)[judged]
    weights = _resample(rng, len(judged)) * sizes[:, None]
    weights /= weights.sum(axis=0)
    leads = differences @ sizes / sizes.sum()
    deviations = _widening(len(judged)) * (differences - leads[:, None])
    # With thousands of rivals this array is most of an answer's time, and single precision halves that.
    draws = np.matmul(deviations, weights, dtype=np.float32)
    if by_event:
        for at, position in enumerate(judged.tolist()):
            per_event = matrix.event_auc_pr[position][indices]
            per_event = np.where(feasible[indices, position, None], per_event, matrix.anomaly_rates[position])
            resampled = (per_event[0] - per_event) @ _event_weights(rng, matrix, position)
            draws += _widening(matrix.events) * weights[at] * (resampled - differences[:, at, None])
    draws.sort(axis=1)
    tail = round(0.025 * RESAMPLES)
    intervals = zip(leads, leads + draws[:, tail], leads + draws[:, -tail - 1], strict=True)
    differs = np.abs(differences).max(axis=1) > _SAME
    found = [
        LeadInterval(row, *map(float, interval))
        for row, interval, rival in zip(accepted, intervals, differs, strict=True)
        if rival or row.config.detector != accepted[0].config.detector
    ]
    over = "fault events" if len(judged) == 1 else "entities and fault events" if by_event else "entities"
    return Lead(over, metric, found)


def _widening(units: int) -> float:
    """A bootstrap interval is too narrow for few units, by Student's t over z and by Bessel's factor."""
    z, freedom = 1.96, max(1, units - 1)
    # The Cornish-Fisher series for t's quantile, which spares selection the import of SciPy.
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return t / z * math.sqrt(units / freedom)


def _resample(rng: np.random.Generator, units: int) -> Floats:
    """`[unit, resample]`: how often each unit is drawn."""
    drawn = rng.integers(units, size=(units, RESAMPLES)) * RESAMPLES + np.arange(RESAMPLES)
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def _event_weights(rng: np.random.Generator, matrix: ResultMatrix, position: int) -> Floats:
    """AUC-PR is the mean precision over fault rows, so each drawn event weighs as much as it is long."""
    lengths = matrix.event_lengths[position]
    weights = _resample(rng, len(lengths)) * lengths[:, None]
    return np.asarray(weights / weights.sum(axis=0))
