"""How well scores rank the labelled rows: AUC-PR, AUC-ROC, the volumes under their surfaces, and two F1s."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Event, label_rows, runs_of
from engine.measure.ranges import range_scores

DEFAULT_BUFFER = 100
_THRESHOLDS = 250

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]


@dataclass(frozen=True)
class Quality:
    """`kind_auc_pr` judges each fault kind's rows against the healthy rows.

    `event_auc_pr` has each event's jackknife pseudo-value. Weighted by the events' lengths these average
    to `auc_pr`, and under other weights they give, to first order, the AUC-PR of a resample of the events.
    """

    auc_pr: float
    auc_roc: float
    vus_pr: float
    vus_roc: float
    range_f1: float
    affiliation_f1: float
    event_auc_pr: tuple[float, ...]
    kind_auc_pr: dict[str, float]


def quality(scores: Floats, events: Sequence[Event], buffer: int = DEFAULT_BUFFER) -> Quality:
    """NaN marks an unscored row, which ranks below every real score. One class only is a ValueError."""
    labels = label_rows(events, len(scores))
    if not labels.any():
        raise ValueError("no test row is labelled as a fault")
    if labels.all():
        raise ValueError("every test row is labelled as a fault")

    # Rank 0 is the highest score, tied rows share a rank, and NaNs sort last, as one value.
    _, rank, tied = np.unique(-scores, return_inverse=True, return_counts=True)
    faults = np.bincount(rank[labels], minlength=len(tied))
    flagged, hits = tied.cumsum(), faults.cumsum()
    false_alarms = flagged - hits
    precision = (hits / flagged)[rank]
    # One more copy of a fault row also raises the precision of every fault row that it ties with or outranks.
    lift = np.cumsum((faults * false_alarms / flagged.astype(np.float64) ** 2)[::-1])[::-1][rank]
    credit = precision + lift - lift[labels].mean()

    def kind_auc_pr(kind: str) -> float:
        own = np.sort(rank[label_rows([event for event in events if event.kind == kind], len(scores))])
        found = np.searchsorted(own, own, side="right")
        return float(np.mean(found / (found + false_alarms[own])))

    vus_pr, vus_roc = _volumes(rank, flagged, labels, buffer)
    range_f1, affiliation_f1 = range_scores(scores, labels)
    return Quality(
        auc_pr=float(precision[labels].mean()),
        auc_roc=_roc_area(hits / hits[-1], false_alarms / false_alarms[-1]),
        vus_pr=vus_pr,
        vus_roc=vus_roc,
        range_f1=range_f1,
        affiliation_f1=affiliation_f1,
        event_auc_pr=tuple(float(credit[event.start : event.stop].mean()) for event in events),
        kind_auc_pr={kind: kind_auc_pr(kind) for kind in sorted({event.kind for event in events} - {""})},
    )


def _roc_area(tpr: Floats, fpr: Floats) -> float:
    return float(np.trapezoid(np.concatenate(([0], tpr, [1])), np.concatenate(([0], fpr, [1]))))


def _volumes(rank: Ints, flagged_by_rank: Ints, labels: NDArray[np.bool_], buffer: int) -> list[float]:
    """VUS-PR and VUS-ROC (Paparrizos et al., VLDB 2022), with the thresholds and conventions of TSB-AD."""
    rows = len(rank)
    positions = np.linspace(0, rows - 1, _THRESHOLDS).astype(np.intp)
    threshold_ranks = np.searchsorted(flagged_by_rank, positions, side="right")
    flagged = flagged_by_rank[threshold_ranks]
    # A row's level is the first threshold that flags it; every later one does too.
    level = np.searchsorted(threshold_ranks, np.arange(len(flagged_by_rank)))[rank]
    hits = _flagged_sum(level[labels])
    starts, stops = np.array(runs_of(labels)).T

    near, nearest, second = _rows_near_events(labels, starts, stops, buffer // 2)
    near_level = level[near]
    regions_found = list(_regions_found(level, starts, stops, buffer // 2))
    areas = []
    for length in range(buffer + 1):
        reach = length // 2
        within = np.searchsorted(nearest, reach, side="right")
        # Within reach a soft label is at least √½, so a row that two events reach is capped at 1.
        soft_labels = np.where(second[:within] <= reach, 1, np.sqrt(1 - nearest[:within] / length))
        soft_hits = _flagged_sum(near_level[:within], soft_labels)
        true_positives, positives = hits + soft_hits, hits[-1] + soft_hits / 2
        tpr = np.minimum(true_positives / positives, 1) * regions_found[reach]
        fpr = (flagged - true_positives) / (rows - positives)
        areas.append((np.diff(tpr, prepend=0) @ (true_positives / flagged), _roc_area(tpr, fpr)))
    return [float(volume) for volume in np.mean(areas, axis=0)]


def _flagged_sum(levels: Ints, weights: Floats | None = None) -> Floats:
    """Per threshold, the total weight of the rows that it flags."""
    return np.bincount(levels, weights, _THRESHOLDS).cumsum(dtype=np.float64)


def _rows_near_events(
    labels: NDArray[np.bool_], starts: Ints, stops: Ints, reach: int
) -> tuple[Ints, Floats, Floats]:
    """Healthy rows within reach of an event, nearest first, and their distances to the two nearest events."""
    healthy = np.flatnonzero(~labels)
    before = np.searchsorted(starts, healthy)
    lasts = np.concatenate(([-np.inf, -np.inf], stops - 1))
    firsts = np.concatenate((starts, [np.inf, np.inf]))
    nearest = np.minimum(healthy - lasts[before + 1], firsts[before] - healthy)
    near = np.flatnonzero(nearest <= reach)
    near = near[np.argsort(nearest[near])]
    rows, before = healthy[near], before[near]
    around = np.abs(rows - [lasts[before], lasts[before + 1], firsts[before], firsts[before + 1]])
    return rows, nearest[near], np.sort(around, axis=0)[1]


def _regions_found(level: Ints, starts: Ints, stops: Ints, furthest: int) -> Iterator[Floats]:
    """For each reach from 0 up, per threshold, the share of widened and merged events with a flagged row."""
    first_level = np.array([level[start:stop].min() for start, stop in zip(starts, stops, strict=True)])
    gaps = np.concatenate(([np.inf], starts[1:] - stops[:-1]))
    for reach in range(furthest + 1):
        for edge in (starts - reach, stops - 1 + reach):
            first_level = np.minimum(first_level, level.take(edge, mode="clip"))
        regions = np.minimum.reduceat(first_level, np.flatnonzero(gaps >= 2 * reach))
        yield _flagged_sum(regions) / len(regions)
