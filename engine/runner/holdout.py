"""Sets training rows aside, so that an alarm threshold comes from rows that the model has not seen."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part, runs_of
from engine.measure.alarms import history_rows

if TYPE_CHECKING:
    from engine.runtime.scorer import Scorer

SHARE = 0.15
_MOST_BLOCKS = 5
_SHORTEST_BLOCK = 400
_ANOTHER_SCALE = 10


def held_out_rows(rows: int) -> NDArray[np.bool_]:
    """The last 15% of each of up to five equal stretches, so that they sample the whole training part."""
    held = np.zeros(rows, dtype=np.bool_)
    total = int(SHARE * rows)
    blocks = min(_MOST_BLOCKS, max(1, total // _SHORTEST_BLOCK))
    for block in range(1, blocks + 1):
        stop = rows * block // blocks
        held[stop - total // blocks : stop] = True
    return held


def without_held_out(train: Part) -> Part:
    held = held_out_rows(len(train.rows))
    kept = (
        segment[start:stop]
        for segment, (first, last) in zip(train.segments, train.bounds, strict=True)
        for start, stop in runs_of(~held[first:last])
    )
    return Part.join(list(kept))


def held_out_scores(scorer: "Scorer", train: Part) -> NDArray[np.float64]:
    """The held-out rows' scores. The rows before a block fill its first windows, as in a stream."""
    held, history = held_out_rows(len(train.rows)), history_rows(scorer.window, scorer.smooth)
    scores = [np.empty(0)]
    for segment, (first, last) in zip(train.segments, train.bounds, strict=True):
        for start, stop in runs_of(held[first:last]):
            scores.append(scorer.batch(segment[max(0, start - history) : stop])[start - stop :])
    joined = np.concatenate(scores)
    return joined[~np.isnan(joined)]


def cross_fitted_scores(unaware: "Scorer", shipped: "Scorer", train: Part) -> NDArray[np.float64]:
    """Held-out scores for a model that was fitted on all rows, from its sibling that was not.

    A signal that moves only in the held-out rows is constant to the sibling, which then scores on another
    scale altogether. Such a threshold would blind the shipped model, so there its own score stands in.
    """
    theirs, own = held_out_scores(unaware, train), held_out_scores(shipped, train)
    return np.where(np.abs(theirs) > _ANOTHER_SCALE * np.abs(own), own, theirs)
