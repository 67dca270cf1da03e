"""Parts a recording into training and test rows, and finds the events in its labels."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Event, Part, runs_of

Ranges = list[tuple[int, int]]
DEFAULT_SHARE = 0.5
# Blocks are several times the longest detector window, and many enough to sample the whole drive.
_ROWS_PER_PAIR, _MOST_PAIRS = 800, 20


def cut(rows: int, train_rows: int) -> tuple[Ranges, Ranges]:
    return [(0, train_rows)], [(train_rows, rows)]


def alternate(rows: int, share: float) -> tuple[Ranges, Ranges]:
    """Training and test blocks in turn, so that both see the cold start and the warm engine."""
    pairs = min(max(rows // _ROWS_PER_PAIR, 1), _MOST_PAIRS)
    edges = pairwise(rows * pair // pairs for pair in range(pairs + 1))
    blocks = [(start, start + round(share * (stop - start)), stop) for start, stop in edges]
    return [(start, middle) for start, middle, _ in blocks], [(middle, stop) for _, middle, stop in blocks]


def take(part: Part, ranges: Sequence[tuple[int, int]]) -> Part:
    """The rows in these ranges. A segment ends where a range or one of the part's segments does."""
    starts: list[int] = []
    size = 0
    for start, stop in ranges:
        starts += [size + first - start for first in (start, *part.starts) if start <= first < stop]
        size += stop - start
    pieces = [part.rows[start:stop] for start, stop in ranges]
    return Part(pieces[0] if len(pieces) == 1 else np.concatenate(pieces), tuple(sorted(set(starts))))


def events_from_labels(labels: NDArray[np.bool_], breaks: Sequence[int] = ()) -> tuple[Event, ...]:
    """A fault that is labelled on both sides of a gap is one event, unless `breaks` says otherwise."""
    return tuple(
        Event(*edges)
        for start, stop in runs_of(labels)
        for edges in pairwise([start, *(row for row in breaks if start < row < stop), stop])
    )
