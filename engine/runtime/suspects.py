"""Which signals are behind an alarm. This file needs only NumPy, and is exported with every model."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from engine.runtime.scorer import Rows, Scorer

MOST_SUSPECTS = 3
_WORTH_NAMING = 0.25
"""A further suspect is named if it has at least this share of the first one's blame."""
_LOOK_BACK = 256
_MOST_TRIED = 64
"""Trying every signal takes a time that grows with the square of their number."""


def context_rows(scorer: "Scorer", rows_to_raise: int) -> int:
    """How many of the last rows `suspects` uses."""
    return scorer.first_score + recent_windows(scorer, rows_to_raise) + max(_lags(scorer.first_score))


def suspects(scorer: "Scorer", rows: "Rows", rows_to_raise: int) -> tuple[int, ...]:
    """The likeliest signals, best first, for an alarm that the last of these rows of a segment raised."""
    recent = recent_windows(scorer, rows_to_raise)
    values = scorer.window_scores(rows[-(scorer.first_score + recent - 1) :])[scorer.settle :]
    return blamed(scorer, rows[: len(rows) - len(values) + 1 + int(values.argmax())])


def recent_windows(scorer: "Scorer", rows_to_raise: int) -> int:
    """How many windows' scores went into an alarm. The strongest of them is the one to explain."""
    return scorer.smooth + scorer.delay + rows_to_raise - 1


def blamed(scorer: "Scorer", rows: "Rows") -> tuple[int, ...]:
    """The signals behind the score of the last window, best first."""
    last = rows[-scorer.first_score :]
    if getattr(scorer.model, "gives_blame", False):
        blame = scorer.model.blame(last, scorer.state)[-1]  # type: ignore[attr-defined]
    else:
        blame = scorer.window_scores(last)[-1] - _scores_put_back(scorer, rows)
    order = np.argsort(-blame, kind="stable")[:MOST_SUSPECTS].tolist()
    return (order[0], *(at for at in order[1:] if blame[at] > _WORTH_NAMING * abs(blame[order[0]])))


def _lags(window: int) -> list[int]:
    """How far back healthy values are looked for. A fault may have crept in long before its alarm."""
    return [1, 4, 16, 64, _LOOK_BACK] if window == 1 else [window, window + _LOOK_BACK]


def _scores_put_back(scorer: "Scorer", rows: "Rows") -> NDArray[np.float64]:
    """Per signal, the lowest that the last window scores with earlier values of that signal put back."""
    length, signals = scorer.first_score, rows.shape[1]
    last = rows[-length:]
    starts = dict.fromkeys(max(0, len(rows) - length - lag) for lag in _lags(length))
    tried = _most_moved(rows[min(starts) :], length)
    lowest, own = np.full(signals, np.inf), tried[:, None] == np.arange(signals)
    for start in starts:
        # With nothing before the window, its first row is the earliest that there is.
        earlier = rows[start : start + length] if start < len(rows) - length else last[:1]
        if length == 1 and scorer.state is None:
            scores = scorer.window_scores(np.where(own, earlier, last))
        else:
            scores = np.array([scorer.window_scores(np.where(one, earlier, last))[-1] for one in own])
        lowest[tried] = np.fmin(lowest[tried], scores)
    return lowest


def _most_moved(rows: "Rows", window: int) -> NDArray[np.intp]:
    """The signals that are furthest, in the last window, from what was usual for them in these rows."""
    if rows.shape[1] <= _MOST_TRIED:
        return np.arange(rows.shape[1])
    distances = np.abs(rows - np.median(rows.astype(np.float64), axis=0))
    unusual = distances[-window:].max(axis=0) / (distances.mean(axis=0) + 1e-300)
    return np.argsort(-unusual, kind="stable")[:_MOST_TRIED]
