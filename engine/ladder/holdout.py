"""Sets training rows aside, to stand in for the validation part of an entity that has none."""

import math

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part, runs_of

SHARE = 0.15
_MOST_BLOCKS = 5
_SHORTEST_BLOCK = 400


def _blocks(rows: int) -> tuple[int, int]:
    total = int(SHARE * rows)
    blocks = min(_MOST_BLOCKS, max(1, total // _SHORTEST_BLOCK))
    return blocks, total // blocks


def held_out_count(rows: int) -> int:
    return math.prod(_blocks(rows))


def held_out_rows(rows: int) -> NDArray[np.bool_]:
    """The last 15% of each of up to five equal stretches, so that they sample the whole training part."""
    held = np.zeros(rows, dtype=np.bool_)
    blocks, size = _blocks(rows)
    for block in range(1, blocks + 1):
        stop = rows * block // blocks
        held[stop - size : stop] = True
    return held


def without_held_out(train: Part) -> Part:
    held = held_out_rows(len(train.rows))
    kept = (
        segment[start:stop]
        for segment, (first, last) in zip(train.segments, train.bounds, strict=True)
        for start, stop in runs_of(~held[first:last])
    )
    return Part.join(list(kept))


def with_lead_in(train: Part, history: int) -> tuple[Part, NDArray[np.bool_]]:
    """The held-out blocks, each after the rows that fill its first windows; and which rows are held."""
    held, pieces, flags = held_out_rows(len(train.rows)), [], []
    for segment, (first, last) in zip(train.segments, train.bounds, strict=True):
        for start, stop in runs_of(held[first:last]):
            pieces.append(segment[max(0, start - history) : stop])
            flags.append(np.arange(len(pieces[-1])) >= min(start, history))
    if not pieces:
        return Part(train.rows[:0]), np.zeros(0, dtype=np.bool_)
    return Part.join(pieces), np.concatenate(flags)
