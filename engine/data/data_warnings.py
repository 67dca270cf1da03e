"""Warnings about a dataset that would make its quality figures misleading."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part, Rows, Signal

LEAK_F1 = 0.95
_BEYOND_MARGIN, _BEYOND_SHARE = 0.02, 0.01


def outside_share(train: Part, test: Part) -> float:
    """The share of test rows in which some signal leaves the range that it had in training."""
    low, high = train.ranges
    return float(((test.rows < low) | (test.rows > high)).any(axis=1).mean())


def rows_beyond(low: Rows, high: Rows, rows: Rows) -> NDArray[np.int64]:
    """Per signal, the rows in which it is clearly outside its training range."""
    margin = _BEYOND_MARGIN * (high.astype(np.float64) - low)
    return np.asarray(((rows < low - margin) | (rows > high + margin)).sum(axis=0))


def beyond_training(signals: Sequence[Signal], counts: NDArray[np.int64], rows: int) -> dict[str, float]:
    """The signals that are beyond their training range in more than a few of the rows, with that share."""
    shares = counts / max(1, rows)
    order = np.argsort(-shares, kind="stable").tolist()
    return {signals[at].name: float(shares[at]) for at in order if shares[at] > _BEYOND_SHARE}


def _best_f1(values: NDArray[np.float32], labels: NDArray[np.bool_]) -> float:
    """Of the rules "at least v", "at most v" and "exactly v"."""
    faulty = np.sort(values[labels])
    levels, ordered = np.unique(faulty), np.sort(values)
    (low, high), (all_low, all_high) = (
        (np.searchsorted(sample, levels), np.searchsorted(sample, levels, "right"))
        for sample in (faulty, ordered)
    )
    rules = [(len(faulty) - low, len(values) - all_low), (high, all_high), (high - low, all_high - all_low)]
    return max(float((2 * hits / (flagged + len(faulty))).max()) for hits, flagged in rules)


def label_leaks(signals: Sequence[Signal], rows: Rows, labels: NDArray[np.bool_]) -> tuple[str, ...]:
    """The signals on which a single comparison reproduces the labels, such as a warning lamp; best first."""
    rarer = labels if labels.mean() <= 0.5 else ~labels
    if not rarer.any():
        return ()
    merits = {signal.name: _best_f1(values, rarer) for signal, values in zip(signals, rows.T, strict=True)}
    return tuple(name for name in sorted(merits, key=lambda name: -merits[name]) if merits[name] >= LEAK_F1)
