"""The paper's two figures per detector, coverage and achievable AUC-PR, at one τ or swept over many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.selection.capacity import Capacity, allowed_by, capacity
from engine.selection.matrix import Floats, ResultMatrix, optionals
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
        figures = zip(taus, *(_figures(matrix, auc_pr, each, taus) for each in (stream, batch)), strict=True)
        found[detector] = [
            Coverage(detector, tau, question.mode, *streamed, *batched) for tau, streamed, batched in figures
        ]
    return found


def _figures(
    matrix: ResultMatrix, auc_pr: Floats, sustained: Floats, taus: Sequence[float]
) -> list[tuple[float, float | None]]:
    """At each τ, the coverage and the achievable AUC-PR, from `[entity, config]` arrays."""
    # At any τ, the feasible configurations are the fastest so many.
    fastest_first = np.take_along_axis(auc_pr, np.argsort(-sustained, axis=1), axis=1)
    feasible = (sustained >= np.array(taus)[:, None, None]).sum(axis=2)
    best = np.fmax.accumulate(fastest_first, axis=1)[np.arange(len(auc_pr)), feasible - 1]
    achievable = matrix.average(np.where(feasible, best, matrix.anomaly_rates), Metric.AUC_PR)
    return list(zip((feasible > 0).mean(axis=1).tolist(), optionals(achievable), strict=True))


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
