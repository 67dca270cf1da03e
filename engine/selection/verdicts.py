"""Judges every candidate configuration against a question, and ranks them."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from engine import text
from engine.ladder.cells import Config
from engine.selection.capacity import Capacity, false_alarm_unit
from engine.selection.grid import Floats, Grid, highest, lowest, mean, optionals
from engine.selection.question import Metric, Mode, Question


class Verdict(StrEnum):
    FEASIBLE = "feasible"
    BATCH_ONLY = "batch-only"
    OVER_LIMIT = "over-limit"
    TOO_SLOW = "too-slow"
    INCOMPLETE = "incomplete"
    FAILED = "failed"


@dataclass(frozen=True)
class Row:
    """A configuration over all entities. `index` is its place in the grid.

    Speed, size and memory are those of the worst entity, projected if the question has an ECU. `quality`
    is in the question's `rank_by` metric. In it and in `auc_pr`, entities that failed count at chance, and
    for an accepted row so do those where it is infeasible. `spread` is over seeds. `headroom` is how many
    times slower the hardware could be. `limits` names what a rejected row broke.
    """

    index: int
    config: Config
    tier: str
    verdict: Verdict
    accepted: bool
    reason: str
    limits: tuple[str, ...]
    coverage: float
    headroom: float
    seeds: int
    noisy: bool
    quality: float | None
    spread: float | None
    auc_pr: float | None
    lift: float | None
    wps: float | None
    latency_p99_us: float | None
    model_bytes: float | None
    memory_bytes: float | None
    delay: float | None
    events_caught: float | None
    false_alarms: float | None
    rows_to_detect: float | None
    worst_flagged_share: float | None
    held_out_rows: float | None


def needed_entities(grid: Grid, question: Question) -> int:
    return max(1, math.ceil(question.min_coverage * len(grid.entities) - 1e-9))


def judge(grid: Grid, question: Question, capacity: Capacity) -> list[Row]:
    """The accepted rows, best first, and then the rejected ones."""
    needed, tau = needed_entities(grid, question), question.tau
    sustained = capacity.sustained(question.mode)
    feasible = sustained >= tau
    accepted = capacity.allowed(question) & grid.ran.all(axis=1) & (feasible.sum(axis=1) >= needed)
    usable = np.where(accepted[:, None], feasible, grid.ok)
    auc_pr = grid.counted(Metric.AUC_PR, usable)
    figures = {
        "quality": mean(grid.counted(question.rank_by, usable)),
        "spread": mean(grid[f"{question.rank_by}_spread"]),
        "auc_pr": mean(auc_pr),
        "lift": mean(auc_pr) / mean(np.where(grid.ran, grid.chance(), np.nan)),
        "wps": lowest(capacity.wps),
        "latency_p99_us": highest(capacity.latency_us),
        "model_bytes": highest(grid["model_bytes"]),
        "memory_bytes": capacity.memory_bytes,
        "delay": capacity.delay,
        "false_alarms": capacity.false_alarms,
    } | _alarm_figures(grid, question.alarm_rate)
    listed = {name: optionals(values) for name, values in figures.items()}
    counts = zip(
        grid.ran.sum(axis=1).tolist(),
        grid.ok.sum(axis=1).tolist(),
        (capacity.wps >= tau).sum(axis=1).tolist(),
        (capacity.sustained(Mode.STREAM) >= tau).sum(axis=1).tolist(),
        strict=True,
    )
    broken = capacity.broken(question)
    coverage = feasible.mean(axis=1).tolist()
    headroom = (np.sort(sustained, axis=1)[:, -needed] / tau).tolist()
    seeds, noisy = np.nan_to_num(highest(grid["seeds"])).tolist(), (highest(grid["noisy"]) > 0).tolist()
    failed_seeds = np.where(grid.ok, grid["failures"], 0).sum(axis=1).astype(int).tolist()
    rows = []
    for index, count in enumerate(counts):
        if capacity.candidate[index]:
            row = Row(
                index, grid.configs[index], grid.tiers[index], Verdict.FEASIBLE, bool(accepted[index]),
                "", (), coverage[index], headroom[index], int(seeds[index]), noisy[index],
                **{name: values[index] for name, values in listed.items()},
            )  # fmt: skip
            over = [name for name, flags in broken.items() if flags[index]]
            verdict, reasons = _verdict(row, _Counts(*count), over, grid, question, capacity)
            notes = [*reasons.values()]
            if failed_seeds[index]:
                notes.append(f"{text.count(failed_seeds[index], 'failed seed')} at chance")
            limits = () if row.accepted else tuple(name for name in reasons if name)
            rows.append(replace(row, verdict=verdict, reason="; ".join(notes), limits=limits))
    return sorted(rows, key=_rank)


def _rank(row: Row) -> tuple[object, ...]:
    unjudged = row.verdict in (Verdict.INCOMPLETE, Verdict.FAILED)
    # Rounding lets the same scores tie although their sums were taken in another order.
    return not row.accepted, unjudged, -round(row.quality or 0, 9), row.latency_p99_us or math.inf


def _alarm_figures(grid: Grid, rate: float) -> dict[str, Floats]:
    caught, healthy = grid.alarms("caught", rate), grid.alarms("healthy_rows", rate)
    total = np.nansum(caught, axis=1)
    waited = np.nansum(grid.alarms("rows_to_detect", rate) * caught, axis=1)
    return {
        "events_caught": np.where(np.isnan(caught).all(axis=1) | (not grid.events), np.nan, total),
        "held_out_rows": lowest(grid.alarms("held_out_rows", rate)),
        "rows_to_detect": waited / np.where(total > 0, total, np.nan),
        "worst_flagged_share": highest(
            grid.alarms("flagged_rows", rate) / np.where(healthy > 0, healthy, np.nan)
        ),
    }


@dataclass(frozen=True)
class _Counts:
    """Entities with a run, with a good one, with enough throughput, and within the deadline as well."""

    ran: int
    ok: int
    fast: int
    timely: int


def _verdict(
    row: Row, counts: _Counts, over: list[str], grid: Grid, question: Question, capacity: Capacity
) -> tuple[Verdict, dict[str, str]]:
    """The verdict, and its reasons by the name of the limit that each is about."""
    total, needed = len(grid.entities), needed_entities(grid, question)
    if counts.ran < total:
        return Verdict.INCOMPLETE, {"": f"run on {counts.ran} of {total} entities"}
    if counts.ok < needed:
        return Verdict.FAILED, {
            "": f"no result on {total - counts.ok} of {total}; {grid.reasons.get(row.index)}"
        }

    mark = "projected " if question.ecu else ""
    limits = {name: _limit_reason(name, row, grid, question, capacity) for name in over}
    if "retraining" in limits:
        return Verdict.OVER_LIMIT, limits

    def where(missing: int) -> str:
        return f" on {missing} of {total} entities" if total > 1 else ""

    if counts.fast < needed:
        rate = f"{mark}{text.rate(row.wps)} windows/s is below τ = {text.rate(question.tau)}"
        return Verdict.TOO_SLOW, {"rate": rate + where(counts.ok - counts.fast)} | limits
    if counts.timely < needed:
        period = text.duration(1 / question.tau)
        late = f"{mark}p99 {text.micros(row.latency_p99_us)} misses the {period} deadline"
        deadline = {"deadline": late + where(counts.fast - counts.timely)}
        if question.mode is Mode.STREAM or not limits:
            return Verdict.BATCH_ONLY, deadline | limits
    if limits:
        return Verdict.OVER_LIMIT, limits
    short = total - round(row.coverage * total)
    at_chance = f"; counted at chance{where(short)}" if short else ""
    return Verdict.FEASIBLE, {"": f"{mark}{text.times(row.headroom)} headroom{at_chance}"}


def _limit_reason(name: str, row: Row, grid: Grid, question: Question, capacity: Capacity) -> str:
    if name == "retraining":
        assert question.ecu
        needs, has = text.percent(capacity.retraining[row.index]), text.percent(question.ecu.cpu_share)
        return f"retraining takes a projected {needs} of the CPU, above the cpu_share of {has}"
    if name == "delay":
        return (
            f"delay of {text.number(row.delay)} rows is above the limit of {text.number(question.max_delay)}"
        )
    if name == "memory":
        mark = "projected " if question.ecu else ""
        used = "not measured, so not shown to be within" if row.memory_bytes is None else None
        used = used or f"{text.size(row.memory_bytes)} is above"
        return f"{mark}memory {used} the limit of {text.size(question.memory_limit)}"
    if row.false_alarms is None:
        return "false alarms not measured: the training part is too short for a threshold"
    found = f"{text.number(row.false_alarms)} false alarms per {false_alarm_unit(grid)}"
    return f"{found} is above the limit of {text.number(question.max_false_alarms)}"
