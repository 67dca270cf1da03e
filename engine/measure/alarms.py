"""An alarm threshold from held-out training scores, and what it does on the test part."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine import text
from engine.data.model import Event, Part, runs_of
from store.records import Alarms

ALARM_RATES = (0.01, 0.001, 0.0001)
DEFAULT_ALARM_RATE = 0.001
REARM_ROWS = 100
"""An alarm that stays on counts again after this many rows, or one that never ends would count once."""


def history_rows(window: int, smooth: int) -> int:
    """How many earlier rows a row's score draws on."""
    return window + smooth - 2


def threshold(held_out: NDArray[np.float64], rate: float) -> float:
    """The lowest held-out score that at most `rate` of them exceed. A row alarms above it."""
    return float(np.sort(held_out)[len(held_out) - 1 - math.floor(rate * len(held_out) + 1e-9)])


def carries_over(rate: float, flagged_share: float | None) -> bool:
    """Whether healthy test rows alarm about as rarely as planned: within ten times the rate, or under 1%."""
    return flagged_share is None or flagged_share <= max(10 * rate, 0.01)


def warnings(
    rate: float, flagged_share: float | None, caught_none: bool, held_out_rows: float, where: str = ""
) -> list[str]:
    found = []
    if not carries_over(rate, flagged_share):
        found.append(
            f"The threshold does not carry over: it alarms on {text.percent(flagged_share)} of the healthy "
            f"test rows{where}. Train on data that covers more conditions before you ship it."
        )
    elif caught_none:
        found.append("At this threshold it catches no fault: check the training part, or raise --alarm-rate.")
    if 0 < rate * held_out_rows < 1:
        found.append(
            f"{text.count(round(held_out_rows), 'held-out row')} cannot resolve a rate of "
            f"{text.percent(rate)}: the threshold is their highest score."
        )
    return found


def judge(
    scores: NDArray[np.float64],
    held_out: NDArray[np.float64],
    rate: float,
    test: Part,
    events: Sequence[Event],
    delay: int,
    history: int,
) -> Alarms:
    """A row's score draws on `history` earlier rows and `delay` later ones.

    It counts as healthy only if none of them is in a fault: the tail of a true alarm is not a false one.
    """
    level = threshold(held_out, rate)
    flagged = scores > level
    healthy = ~np.isnan(scores)
    edges = np.array([*test.starts, len(scores)])
    rows = np.arange(len(scores))
    rising = flagged & (~np.roll(flagged, 1) | np.isin(rows, test.starts))
    raised_at = np.maximum.accumulate(np.where(rising, rows, 0))
    waits = []
    for event in events:
        first = edges[np.searchsorted(edges, event.start, side="right") - 1]
        last = edges[np.searchsorted(edges, event.stop)]
        healthy[max(first, event.start - delay) : min(last, event.stop + history)] = False
        # An alarm that was on before the fault could show, and simply stays on, has caught nothing.
        hits = flagged[event.start : event.stop] & (
            raised_at[event.start : event.stop] >= event.start - delay
        )
        if hits.any():
            waits.append(int(hits.argmax()) + delay)
    false = flagged & healthy
    return Alarms(
        rate=rate,
        threshold=level,
        caught=len(waits),
        rows_to_detect=float(np.mean(waits)) if waits else None,
        false_alarms=sum(math.ceil((stop - start) / REARM_ROWS) for start, stop in runs_of(false)),
        flagged_rows=int(false.sum()),
        healthy_rows=int(healthy.sum()),
        held_out_rows=len(held_out),
    )
