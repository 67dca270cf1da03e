"""Judges every candidate configuration against a question, and ranks them."""

import math
from dataclasses import dataclass

import numpy as np

from engine import text
from engine.measure.budget import unit_name
from engine.selection.candidate import Candidate, Verdict
from engine.selection.capacity import Capacity, allowed_by, broken
from engine.selection.limits import CYCLES, DEADLINE, MEMORY, RAM, RATE, RETRAINING, WEIGHTS, Ceiling, Limit
from engine.selection.matrix import FirmwareCosts, Flags, ResultMatrix, highest, lowest, optionals
from engine.selection.question import Metric, Mode, Question


def judge(matrix: ResultMatrix, question: Question, capacity: Capacity) -> list[Candidate]:
    """The accepted ones, best first, and then the rejected ones."""
    needed, tau, ecu = _needed_entities(matrix, question), question.tau, question.ecu
    sustained = capacity.sustained(question.mode)
    feasible = sustained >= tau
    accepted = allowed_by(capacity, question) & matrix.ran.all(axis=1) & (feasible.sum(axis=1) >= needed)
    uncounted = np.zeros_like(accepted)
    if matrix.firmware:
        uncounted |= matrix.firmware.lacking(matrix.ok).any(axis=1)
    accepted &= ~uncounted
    usable = np.where(accepted[:, None], feasible, matrix.ok)
    auc_pr = matrix.quality(Metric.AUC_PR, usable)
    arrays = {
        "quality": matrix.quality(question.rank_by, usable),
        "spread": matrix.spread(question.rank_by),
        "auc_pr": auc_pr,
        "lift": auc_pr / matrix.quality(Metric.AUC_PR, np.zeros_like(usable)),
        "wps": lowest(capacity.wps),
        "latency_p99_us": highest(capacity.latency_us),
        "model_bytes": highest(matrix["model_bytes"]),
        "memory_bytes": capacity.memory_bytes,
        "delay": capacity.delay,
        "flash_bytes": capacity.flash_bytes,
        "instructions": capacity.instructions,
        "cycles": capacity.cycles,
        "load": capacity.cycles * tau * (ecu.streams / ecu.clock_hz if ecu and ecu.clock_hz else np.nan),
    }
    figures = {name: optionals(values) for name, values in arrays.items()}
    fast, timely, disturbed = capacity.wps >= tau, capacity.sustained(Mode.STREAM) >= tau, matrix.disturbed
    failed_seeds = np.where(matrix.ok, matrix["failures"], 0).astype(int)
    flags = matrix.ran, matrix.ok, fast | disturbed, timely | disturbed, feasible, failed_seeds
    counts = zip(*(each.sum(axis=1).tolist() for each in flags), strict=True)
    over = {limit: values.tolist() for limit, values in broken(capacity, question).items()}
    headroom = (np.sort(sustained, axis=1)[:, -needed] / tau).tolist()
    seeds, noisy = (
        np.nan_to_num(highest(matrix["seeds"])).tolist(),
        np.asarray(disturbed.any(axis=1)).tolist(),
    )
    verdicts, setting, found = (
        _Verdicts(matrix, question, capacity, needed, uncounted),
        question.alarm_setting,
        [],
    )
    for at, count in enumerate(counts):
        if capacity.candidate[at]:
            own, tally = {name: values[at] for name, values in figures.items()}, _Counts(*count)
            broke = [limit for limit, values in over.items() if values[at]]
            verdict, reasons = verdicts.of(at, own, headroom[at], tally, broke)
            notes = [*reasons.values()]
            notes += (
                [f"{text.count(tally.failed_seeds, 'failed seed')} at chance"] if tally.failed_seeds else []
            )
            found.append(
                Candidate(
                    matrix, at, matrix.configs[at], capacity.alarms[at], setting, matrix.tiers[at], verdict,
                    bool(accepted[at]), "; ".join(notes), () if accepted[at] else tuple(filter(None,
                    reasons)),
                    question.projected, tally.feasible / len(matrix.entities), headroom[at], int(seeds[at]),
                    noisy[at], **own,
                )
            )  # fmt: skip
    return sorted(found, key=_rank)


def _needed_entities(matrix: ResultMatrix, question: Question) -> int:
    return max(1, math.ceil(question.min_coverage * len(matrix.entities) - 1e-9))


def _rank(candidate: Candidate) -> tuple[object, ...]:
    unjudged = candidate.verdict in (Verdict.INCOMPLETE, Verdict.FAILED)
    # Rounding lets the same scores tie although their sums were taken in another order.
    merits = (-round(value or 0, 9) for value in (candidate.quality, candidate.auc_pr))
    return not candidate.accepted, unjudged, *merits, candidate.latency_p99_us or math.inf


@dataclass(frozen=True)
class _Counts:
    """Of entities. The `fast` have enough throughput, and the `timely` meet the deadline as well.

    A disturbed timing rejects nothing, so it counts as both, but not as `feasible` unless it is.
    """

    ran: int
    ok: int
    fast: int
    timely: int
    feasible: int
    failed_seeds: int


@dataclass(frozen=True)
class _Verdicts:
    matrix: ResultMatrix
    question: Question
    capacity: Capacity
    needed: int
    uncounted: Flags

    def of(
        self, at: int, figures: dict[str, float | None], headroom: float, counts: _Counts, over: list[Limit]
    ) -> tuple[Verdict, dict[str, str]]:
        """The verdict, and its reasons by the name of the limit that each is about."""
        question, total, needed = self.question, len(self.matrix.entities), self.needed
        if counts.ran < total:
            return Verdict.INCOMPLETE, {"": f"run on {counts.ran} of {total} entities"}
        if counts.ok < needed:
            return Verdict.FAILED, {
                "": f"no result on {total - counts.ok} of {total}; {self.matrix.reasons.get(at)}"
            }
        if self.matrix.firmware and (found := self._on_target(at, self.matrix.firmware, over, counts)):
            return found
        limits = {limit.name: self._reason(limit, at) for limit in over}
        if RETRAINING in over:
            return Verdict.OVER_LIMIT, limits

        def where(missing: int) -> str:
            return f" on {missing} of {total} entities" if total > 1 else ""

        def too_slow(limit: Limit, bound: float, missing: int) -> dict[str, str]:
            reason = limit.reason(figures[limit.figure] or 0, bound, question.projected)
            return {limit.name: reason + where(missing)} | limits

        if counts.fast < needed:
            return Verdict.TOO_SLOW, too_slow(RATE, question.tau, counts.ok - counts.fast)
        late = counts.timely < needed
        if late and (question.mode is Mode.STREAM or (not limits and counts.feasible >= needed)):
            return Verdict.BATCH_ONLY, too_slow(DEADLINE, 1e6 / question.tau, counts.fast - counts.timely)
        if limits:
            return Verdict.OVER_LIMIT, limits
        if counts.feasible < needed:
            return Verdict.INCOMPLETE, {"": "its timing was disturbed, and is to be taken again"}
        at_chance = f"; counted at chance{where(total - counts.feasible)}" if counts.feasible < total else ""
        mark, host = (
            "projected " * question.projected,
            " on this host" * bool(question.ecu and not (question.projected or question.target)),
        )
        return Verdict.FEASIBLE, {"": f"{mark}{text.times(headroom)} headroom{host}{at_chance}"}

    def _on_target(
        self, at: int, costs: FirmwareCosts, over: list[Limit], counts: _Counts
    ) -> tuple[Verdict, dict[str, str]] | None:
        """Where a microcontroller has its own reasons to reject."""
        question, ecu, rates = self.question, self.question.ecu, self.capacity
        assert ecu and question.most_cycles
        if self.uncounted[at]:
            return Verdict.INCOMPLETE, {"": f"not yet counted on {ecu.target}"}
        if costs.too_heavy[at].any():
            return Verdict.OVER_LIMIT, {
                WEIGHTS.name: WEIGHTS.reason(rates.flash_bytes[at], question.most_flash)
            }
        if at in costs.reasons and counts.feasible < self.needed:
            return Verdict.FAILED, {"": f"no C for {ecu.target}: {costs.reasons[at]}"}
        if counts.feasible < self.needed:
            late = CYCLES.reason(rates.cycles[at], question.most_cycles)
            return Verdict.TOO_SLOW, {CYCLES.name: late} | {
                limit.name: self._reason(limit, at) for limit in over
            }
        return None

    def _reason(self, limit: Limit, at: int) -> str:
        question, figure = self.question, float(getattr(self.capacity, limit.figure)[at])
        if not isinstance(limit, Ceiling):
            assert question.ecu
            return limit.reason(figure, question.ecu.cpu_share, question.projected)
        if math.isnan(figure):
            return limit.unmeasured
        bound, limit = (
            question.limits[limit.option.key] or 0,
            RAM if question.target and limit is MEMORY else limit,
        )
        return limit.reason(figure, bound, question.projected, unit_name(self.matrix.rate_hz))
