"""Repairs of a clock that every kind of file may need: a step back, and ticks that are too coarse."""

import numpy as np
from numpy.typing import NDArray

from engine.data.samples import DAY_S, Seconds
from engine.text import count, duration

UNIX_YEARS = (6e8, 4e9)
_SPREADSHEET_UNIX_DAY = 25_569
# Above this share of samples that contradict another of the same time, repeats are no accident.
MOST_REPEATS = 0.1
_MOST_LOST, _MOST_LOST_TO_A_RESTART, _MOST_STEPS, _FEW = 0.25, 0.02, 0.01, 3
_SHORTEST_DRIVE_S = 10.0


def from_spreadsheet_days(days: Seconds) -> Seconds:
    """Unix times, to the millisecond that such a number holds."""
    return np.round((days - _SPREADSHEET_UNIX_DAY) * DAY_S, 3)


def in_order_mask(times: Seconds) -> NDArray[np.bool_] | None:
    """The samples to keep where a clock was set back or a stamp is wrong: those that overlap no others.

    None if that is no blemish but a table out of order, or a second drive whose clock starts again.
    """
    ahead = times >= np.maximum.accumulate(times)
    behind = times <= np.minimum.accumulate(times[::-1])[::-1]
    keep: NDArray[np.bool_] = ahead if ahead.sum() >= behind.sum() else behind
    backs, size = np.flatnonzero(np.diff(times) < 0) + 1, len(times)
    to_the_start = times[backs] <= times[0] + 0.01 * (np.median(times) - times[0])
    restarts = (to_the_start & (times[backs - 1] - times[backs] > _SHORTEST_DRIVE_S)).any()
    most = min(_MOST_LOST * size, max(_FEW, _MOST_LOST_TO_A_RESTART * size) if restarts else size)
    blemish = size - keep.sum() <= most and len(backs) <= max(_FEW, _MOST_STEPS * size)
    return keep if blemish and not np.isnan(times).any() else None


def stepped_back(times: Seconds, keep: NDArray[np.bool_], noun: str) -> str:
    steps = np.diff(times)
    return (
        f"The clock steps back {count(int((steps < 0).sum()), 'time')}, by up to {duration(-steps.min())}; "
        f"the overlap, {count(int((~keep).sum()), noun)}, is left out"
    )


def spread_evenly(times: Seconds) -> tuple[Seconds, float] | None:
    """Times at which the samples of each tick share it evenly, and the tick. None for under three ticks."""
    ticks, firsts, sizes = np.unique(times, return_index=True, return_counts=True)
    if len(ticks) < 3:
        return None
    tick, usual = float(np.median(np.diff(ticks))), int(np.median(sizes[1:-1]))
    lengths = np.minimum(np.diff(ticks, append=np.inf), tick)
    places = np.arange(len(times)) - np.repeat(firsts, sizes)
    places[: sizes[0]] += max(usual - sizes[0], 0)  # The recording began during its first tick.
    return times + places * np.repeat(lengths / np.maximum(sizes, usual), sizes), tick


def past_midnight(times: Seconds, before: float | None = None, turn: float = DAY_S) -> Seconds:
    """Times of day that go on counting after midnight. `before` is the last such time so far."""
    known, wraps = ~np.isnan(times), np.zeros(len(times), np.bool_)
    first = times[known][:1] if before is None else before % turn
    wraps[known] = np.diff(times[known], prepend=first) < -0.75 * turn
    turns = np.cumsum(wraps) + (before or 0.0) // turn
    return np.asarray(times + turn * turns, np.float64)
