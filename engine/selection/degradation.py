"""The ladder table: each detector's quality and cost by tier, how its rank moves, and how it degrades."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from engine import backends
from engine.ladder.tiers import CPU, SCALE, Tier
from engine.selection.matrix import Floats, ResultMatrix, mean, optionals
from engine.selection.question import Metric

SHARP_COST_RISE = 2.0
QUALITY_FALL = 0.10


class Degradation(StrEnum):
    OVERHEAD_LIMITED = "overhead-limited"
    QUALITY_DRIFT = "quality-drift"
    GRACEFUL = "graceful"


@dataclass(frozen=True)
class Rung:
    """One detector on one tier. Rates are over entities; `rank` needs a run on every one of them."""

    index: int
    tier: str
    entities: int
    auc_pr: float | None
    spread: float | None
    ms_per_1k: float | None
    wps: float | None
    wps_p10: float | None
    wps_p90: float | None
    e2e_wps: float | None
    rank: int | None


@dataclass(frozen=True)
class LadderLine:
    """`rank_drift` is the places gained from the top tier to `cpu-1t`."""

    name: str
    rungs: dict[str, Rung]
    rank_drift: int | None
    degradation: tuple[Degradation, ...]


@dataclass(frozen=True)
class Ladder:
    tiers: list[str]
    lines: list[LadderLine]


def ladder(matrix: ResultMatrix) -> Ladder:
    lines: dict[str, dict[str, Rung]] = {}
    for each in _rungs(matrix):
        config = matrix.configs[each.index]
        # On the accelerator torch stands in for the default runtime.
        plain = backends.is_default(config.runtime) or config.device != CPU
        name = config.variant if plain else f"{config.variant} ({config.runtime})"
        lines.setdefault(name, {})[each.tier] = each
    tiers = [tier.value for tier in SCALE if tier in matrix.tiers]
    for tier in tiers:
        complete = [
            (rungs, quality)
            for rungs in lines.values()
            if (rung := rungs.get(tier))
            and matrix.ran[rung.index].all()
            and (quality := rung.auc_pr) is not None
        ]
        ordered = np.sort([-quality for _, quality in complete])
        for rungs, quality in complete:
            rungs[tier] = replace(rungs[tier], rank=int(np.searchsorted(ordered, -quality)) + 1)
    table = [_line(matrix, name, rungs) for name, rungs in lines.items()]
    table.sort(key=lambda line: -next((line.rungs[t].auc_pr or 0 for t in tiers if t in line.rungs), 0))
    return Ladder(tiers, table)


def _rungs(matrix: ResultMatrix) -> Iterator[Rung]:
    on_ladder = [index for index, tier in enumerate(matrix.tiers) if tier in SCALE]
    wps = matrix["wps"][on_ladder]
    entities, (p10, median, p90) = (~np.isnan(wps)).sum(axis=1), _percentiles(wps, (10, 50, 90))
    arrays = {
        "auc_pr": np.where(entities, matrix.quality(Metric.AUC_PR, matrix.ok)[on_ladder], np.nan),
        "spread": matrix.spread(Metric.AUC_PR)[on_ladder],
        "ms_per_1k": 1e6 / median,
        "wps": median,
        "wps_p10": p10,
        "wps_p90": p90,
        "e2e_wps": _percentiles(matrix["e2e_wps"][on_ladder], (50,))[0],
    }
    figures = {name: optionals(values) for name, values in arrays.items()}
    for at, index in enumerate(on_ladder):
        own = {name: values[at] for name, values in figures.items()}
        yield Rung(index, matrix.tiers[index], int(entities[at]), rank=None, **own)


def _percentiles(values: Floats, which: Sequence[int]) -> Floats:
    """`[which, row]`, leaving NaN out. NumPy's own goes row by row, so rows of one length go together."""
    ordered, known = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1)
    found = np.full((len(which), len(values)), np.nan)
    for length in set(known.tolist()) - {0}:
        found[:, known == length] = np.percentile(ordered[known == length, :length], which, axis=1)
    return found


def _line(matrix: ResultMatrix, name: str, rungs: dict[str, Rung]) -> LadderLine:
    top, bottom = rungs.get(Tier.GPU) or rungs.get(Tier.CPU_REF), rungs.get(Tier.CPU_1T)
    if not (top and bottom) or not (both := matrix.ok[top.index] & matrix.ok[bottom.index]).any():
        return LadderLine(name, rungs, None, ())
    kinds = []
    if np.median(matrix["wps"][top.index, both] / matrix["wps"][bottom.index, both]) >= SHARP_COST_RISE:
        kinds.append(Degradation.OVERHEAD_LIMITED)
    before, after = (mean(matrix[Metric.AUC_PR][rung.index, both]) for rung in (top, bottom))
    if after <= (1 - QUALITY_FALL) * before:
        kinds.append(Degradation.QUALITY_DRIFT)
    if not kinds and not np.isnan(before):
        kinds.append(Degradation.GRACEFUL)
    return LadderLine(name, rungs, top.rank - bottom.rank if top.rank and bottom.rank else None, tuple(kinds))
