"""Range-F1 and affiliation-F1, each at the best of TSB-AD's 100 thresholds."""

import numpy as np
from numpy.typing import NDArray

from engine.data.model import runs_of

_THRESHOLDS = 100
_EXISTENCE_WEIGHT = 0.2

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]


def range_scores(scores: Floats, labels: NDArray[np.bool_]) -> tuple[float, float]:
    """Range-F1 and affiliation-F1. NaN marks a row that no threshold flags."""
    scored = scores[~np.isnan(scores)]
    if not len(scored) or scored.min() == scored.max():
        return 0.0, 0.0
    thresholds = np.linspace(scored.min(), scored.max(), _THRESHOLDS)
    # Thresholds that flag the same rows count once. The k-th of the rest flags the rows of level k and up.
    passed = np.searchsorted(thresholds, np.nan_to_num(scores, nan=scored.min()))
    levels = (np.bincount(passed) > 0).cumsum()[passed] - 1
    faults = np.array(runs_of(labels))
    steps = np.flatnonzero(edged := np.diff(levels, prepend=0, append=0))
    upper = np.append(levels, 0)[steps]
    lower, upper = np.sort([upper - edged[steps], upper], axis=0)
    zones, flagged = _Zones(faults, len(scores)), []
    for level in range(1, levels.max() + 1):
        flagged.append(steps[(lower < level) & (level <= upper)].reshape(-1, 2))
    by_range = [
        _f1(_range_recall(spans, faults, 0), _range_recall(faults, spans, _EXISTENCE_WEIGHT))
        for spans in flagged
    ]
    return max(by_range), max(map(_f1, zones.precisions(levels), map(zones.recall, flagged), strict=True))


def _f1(precision: float, recall: float) -> float:
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def _range_recall(wanted: Ints, found: Ints, existence_weight: float) -> float:
    """Of Tatbul et al., NeurIPS 2018, with a flat bias. With the two sides swapped it is their precision."""
    first = np.searchsorted(found[:, 1], wanted[:, 0], "right")
    last = np.searchsorted(found[:, 0], wanted[:, 1])
    first, last, (starts, stops) = first[met := last > first], last[met], wanted[met].T
    rows = np.append(0, np.diff(found).cumsum())
    overhang = (starts - found[first, 0]).clip(0) + (found[last - 1, 1] - stops).clip(0)
    overlaps = (rows[last] - rows[first] - overhang) / (stops - starts) / (last - first)
    return float((existence_weight + (1 - existence_weight) * overlaps).sum() / len(wanted))


class _Zones:
    """Each fault with the time that is nearest to it (Huet, Navarro and Rossi, KDD 2022).

    A distance is worth the chance that a random time in the zone would be further. Precision is linear in
    each half of a row and recall in each quarter, so their middles give the integrals exactly.
    """

    def __init__(self, faults: Ints, rows: int) -> None:
        self._faults, self._rows = faults, rows
        self._edges = np.concatenate(([0], (faults[1:, 0] + faults[:-1, 1]) / 2, [rows]))
        self._quarters = 4 * np.diff(faults).ravel()
        self._zone = np.repeat(np.arange(len(faults)), self._quarters)
        self._times = np.concatenate([np.arange(start + 0.125, stop, 0.25) for start, stop in faults])
        self._low, self._high = self._edges[self._zone], self._edges[self._zone + 1]
        self._room = np.minimum(self._times - self._low, self._high - self._times)

    def precisions(self, levels: Ints) -> Floats:
        """From level 1 up: the mean over the zones that have a flagged row."""
        halves = (2 * np.diff(self._edges)).astype(np.intp)
        columns = (*self._faults.T, self._edges[:-1], self._edges[1:], np.arange(len(halves)))
        start, stop, low, high, zone = (np.repeat(column, halves) for column in columns)
        times = np.arange(0.25, self._rows, 0.5)
        distance, room = np.maximum(start - times, times - stop), np.minimum(start - low, high - stop)
        nearer = np.where(distance > 0, stop - start + distance + np.minimum(distance, room), 0)
        cells, shape = zone * (levels.max() + 1) + np.repeat(levels, 2), (len(halves), levels.max() + 1)
        worth, count = (
            np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)[:, :0:-1].cumsum(axis=1)[:, ::-1]
            for weights in (1 - nearer / (high - low), None)
        )
        return np.asarray((worth / np.maximum(count, 1)).sum(axis=0) / (count > 0).sum(axis=0))

    def recall(self, flagged: Ints) -> float:
        ended = np.searchsorted(flagged[:, 1], self._times)
        before, after = np.append(-np.inf, flagged[:, 1])[ended], np.append(flagged[:, 0], np.inf)[ended]
        distance = np.minimum(
            np.where(before > self._low, self._times - before, np.inf),
            np.where(after < self._high, (after - self._times).clip(0), np.inf),
        )
        worth = (1 - (distance + np.minimum(distance, self._room)) / (self._high - self._low)).clip(0)
        return float(np.mean(np.bincount(self._zone, worth) / self._quarters))
