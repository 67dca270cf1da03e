"""The paper's two figures per detector, coverage and achievable AUC-PR, at one τ or swept over many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.selection.capacity import Capacity, allowed_by, capacity
from engine.selection.matrix import Floats, ResultMatrix, highest, optional
from engine.selection.question import Metric, Mode, Question


@dataclass(frozen=True)
class Coverage:
    """A detector at one τ: with the deadline, and by the paper's rule of throughput alone."""

    detector: str
    tau: float
    mode: Mode
    stream_coverage: float
    stream_auc_pr: float | None
    batch_coverage: float
    batch_auc_pr: float | None

    @property
    def coverage(self) -> float:
        return self.coverage_in(self.mode)

    @property
    def achievable_auc_pr(self) -> float | None:
        return self.auc_pr_in(self.mode)

    def coverage_in(self, mode: Mode) -> float:
        return self.stream_coverage if mode is Mode.STREAM else self.batch_coverage

    def auc_pr_in(self, mode: Mode) -> float | None:
        return self.stream_auc_pr if mode is Mode.STREAM else self.batch_auc_pr

    def as_json(self) -> dict[str, object]:
        return {"coverage": self.coverage, "achievable_auc_pr": self.achievable_auc_pr} | vars(self)


def coverages(
    matrix: ResultMatrix, question: Question, rates: Capacity, taus: Sequence[float]
) -> dict[str, list[Coverage]]:
    """Per detector with a candidate, its coverage at each τ."""
    allowed = allowed_by(rates, question)[:, None]
    sustained = [np.where(allowed, rates.sustained(mode), 0) for mode in (Mode.STREAM, Mode.BATCH)]
    members: dict[str, list[int]] = {}
    for index in np.flatnonzero(rates.candidate).tolist():
        members.setdefault(matrix.configs[index].detector, []).append(index)
    found = {}
    for detector, rows in members.items():
        auc_pr, stream, batch = (array[rows].T for array in (matrix[Metric.AUC_PR], *sustained))
        found[detector] = [
            Coverage(
                detector,
                tau,
                question.mode,
                *_figures(matrix, auc_pr, stream, tau),
                *_figures(matrix, auc_pr, batch, tau),
            )
            for tau in taus
        ]
    return found


def _figures(
    matrix: ResultMatrix, auc_pr: Floats, sustained: Floats, tau: float
) -> tuple[float, float | None]:
    feasible = sustained >= tau
    covered = feasible.any(axis=1)
    best = np.where(covered, highest(np.where(feasible, auc_pr, np.nan)), matrix.anomaly_rates)
    return float(covered.mean()), optional(matrix.average(best, Metric.AUC_PR))


def sweep(
    matrix: ResultMatrix, question: Question, taus: Sequence[float] = (), per_decade: int = 1
) -> dict[str, list[Coverage]]:
    """By default over the decades in which anything changes, and at the question's τ."""
    rates = capacity(matrix, question)
    if not taus:
        edges = np.concatenate([rates.sustained(mode)[rates.candidate].ravel() for mode in Mode])
        decades = np.log10([*edges[edges > 0].tolist(), question.tau])
        low, high = np.floor(decades.min()), np.floor(decades.max()) + 1
        steps = np.logspace(low, high, int(high - low) * per_decade + 1)
        taus = sorted({*steps.tolist(), question.tau})
    return coverages(matrix, question, rates, taus)
