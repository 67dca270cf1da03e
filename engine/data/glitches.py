"""Keeps a logger's placeholders, such as ±3.4e38, out of what is learnt."""

import numpy as np

from engine.data.model import Part

NO_MEASUREMENT = 1e30
_MOST_SHARE = 0.01


def without_glitches(train: Part) -> tuple[Part, int]:
    """With the last good value in the place of each, and their number.

    A single one would stretch its signal's scale until no fault showed. A signal that has many is left alone.
    """
    if np.abs(train.ranges).max() < NO_MEASUREMENT:
        return train, 0
    rows, wild = train.rows.copy(), np.abs(train.rows) >= NO_MEASUREMENT
    wild &= wild.mean(axis=0) <= _MOST_SHARE
    for column in np.flatnonzero(wild.any(axis=0)):
        good = np.flatnonzero(~wild[:, column])
        rows[:, column] = rows[
            good[(np.searchsorted(good, np.arange(len(rows)), "right") - 1).clip(0)], column
        ]
    return Part(rows, train.starts), int(wild.sum())
