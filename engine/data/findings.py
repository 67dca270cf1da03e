"""Two warnings about a dataset that would make its quality figures misleading."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part, Rows, Signal

GIVEAWAY_F1 = 0.95


def outside_share(train: Part, test: Part) -> float:
    """The share of test rows in which some signal leaves the range that it had in training."""
    return float(
        ((test.rows < train.rows.min(axis=0)) | (test.rows > train.rows.max(axis=0))).any(axis=1).mean()
    )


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


def giveaways(signals: Sequence[Signal], rows: Rows, labels: NDArray[np.bool_]) -> tuple[str, ...]:
    """The signals on which a single comparison reproduces the labels, such as a warning lamp; best first."""
    rarer = labels if labels.mean() <= 0.5 else ~labels
    if not rarer.any():
        return ()
    merits = {signal.name: _best_f1(values, rarer) for signal, values in zip(signals, rows.T, strict=True)}
    return tuple(
        name for name in sorted(merits, key=lambda name: -merits[name]) if merits[name] >= GIVEAWAY_F1
    )
