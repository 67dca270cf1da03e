"""The paper's two figures per detector, coverage and achievable AUC-PR, at one τ or swept over many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.selection.capacity import Capacity, capacity
from engine.selection.grid import Floats, Grid, highest, mean, optional
from engine.selection.question import Metric, Mode, Question


@dataclass(frozen=True)
class Reach:
    """A detector at one τ: with the deadline, and by the paper's rule of throughput alone."""

    detector: str
    tau: float
    stream_coverage: float
    stream_auc_pr: float | None
    batch_coverage: float
    batch_auc_pr: float | None

    def coverage(self, mode: Mode) -> float:
        return self.stream_coverage if mode is Mode.STREAM else self.batch_coverage

    def achievable_auc_pr(self, mode: Mode) -> float | None:
        return self.stream_auc_pr if mode is Mode.STREAM else self.batch_auc_pr

    def as_json(self, mode: Mode) -> dict[str, object]:
        return {"coverage": self.coverage(mode), "achievable_auc_pr": self.achievable_auc_pr(mode)} | vars(
            self
        )


def reach(grid: Grid, question: Question, rates: Capacity, taus: Sequence[float]) -> dict[str, list[Reach]]:
    """Per detector with a candidate, its reach at each τ."""
    allowed = rates.allowed(question)[:, None]
    sustained = [np.where(allowed, rates.sustained(mode), 0) for mode in (Mode.STREAM, Mode.BATCH)]
    members: dict[str, list[int]] = {}
    for index in np.flatnonzero(rates.candidate).tolist():
        members.setdefault(grid.configs[index].detector, []).append(index)
    found = {}
    for detector, rows in members.items():
        auc_pr, stream, batch = (array[rows].T for array in (grid[Metric.AUC_PR], *sustained))
        found[detector] = [
            Reach(detector, tau, *_figures(grid, auc_pr, stream, tau), *_figures(grid, auc_pr, batch, tau))
            for tau in taus
        ]
    return found


def _figures(grid: Grid, auc_pr: Floats, sustained: Floats, tau: float) -> tuple[float, float | None]:
    feasible = sustained >= tau
    covered = feasible.any(axis=1)
    best = np.where(covered, highest(np.where(feasible, auc_pr, np.nan)), grid.anomaly_rates)
    return float(covered.mean()), optional(mean(best))


def sweep(
    grid: Grid, question: Question, taus: Sequence[float] = (), per_decade: int = 1
) -> dict[str, list[Reach]]:
    """By default over the decades in which anything changes, and at the question's τ."""
    rates = capacity(grid, question)
    if not taus:
        edges = np.concatenate([rates.sustained(mode)[rates.candidate].ravel() for mode in Mode])
        decades = np.log10([*edges[edges > 0].tolist(), question.tau])
        low, high = np.floor(decades.min()), np.floor(decades.max()) + 1
        steps = np.logspace(low, high, int(high - low) * per_decade + 1)
        taus = sorted({*steps.tolist(), question.tau})
    return reach(grid, question, rates, taus)
