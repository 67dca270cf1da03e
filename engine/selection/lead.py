"""Whether the best configuration's lead is real, by a paired bootstrap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.data.stored import events_of
from engine.selection.grid import Flags, Floats, Grid
from engine.selection.question import Metric
from engine.selection.verdicts import Row

RESAMPLES = 2000
BASELINE = "zscore"
_SAME = 1e-9


@dataclass(frozen=True)
class Gap:
    """The leader's quality minus that of `row`, with its 95% interval."""

    row: Row
    lead: float
    low: float
    high: float

    @property
    def real(self) -> bool:
        return self.low > _SAME


@dataclass(frozen=True)
class Lead:
    """`gaps` has every accepted rival, best first, but none that merely repeats the leader's scores."""

    over: str
    metric: Metric
    gaps: list[Gap]

    @property
    def as_good(self) -> list[Gap]:
        return [gap for gap in self.gaps if not gap.real]


def lead(grid: Grid, accepted: Sequence[Row], feasible: Flags, metric: Metric) -> Lead | None:
    """None for one entity and a metric other than AUC-PR, which alone is stored per event."""
    indices = [row.index for row in accepted]
    judged = np.flatnonzero(grid.judged)
    by_event = bool(grid.event_auc_pr) and metric is Metric.AUC_PR
    if len(judged) == 1 and not by_event:
        return None
    values = grid.counted(metric, feasible)[indices][:, judged]
    differences = values[0] - values
    rng = np.random.default_rng(0)
    weights = _resample(rng, len(judged)) / len(judged)
    leads = differences.mean(axis=1)
    draws = _widening(len(judged)) * (differences @ weights - leads[:, None])
    if by_event:
        for at, position in enumerate(judged.tolist()):
            per_event = grid.event_auc_pr[position][indices]
            per_event = np.where(feasible[indices, position, None], per_event, grid.anomaly_rates[position])
            resampled = (per_event[0] - per_event) @ _event_weights(rng, grid, position)
            draws += _widening(grid.events) * weights[at] * (resampled - differences[:, at, None])
    draws.sort(axis=1)
    tail = round(0.025 * RESAMPLES)
    intervals = zip(leads, leads + draws[:, tail], leads + draws[:, -tail - 1], strict=True)
    differs = np.abs(differences).max(axis=1) > _SAME
    gaps = [
        Gap(row, *map(float, interval))
        for row, interval, rival in zip(accepted, intervals, differs, strict=True)
        if rival or row.config.detector != accepted[0].config.detector
    ]
    over = "fault events" if len(judged) == 1 else "entities and fault events" if by_event else "entities"
    return Lead(over, metric, gaps)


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


def _event_weights(rng: np.random.Generator, grid: Grid, position: int) -> Floats:
    """AUC-PR is the mean precision over fault rows, so each drawn event weighs as much as it is long."""
    events = events_of(grid.entities[position])
    weights = _resample(rng, len(events)) * np.array([[event.stop - event.start] for event in events])
    return np.asarray(weights / weights.sum(axis=0))
