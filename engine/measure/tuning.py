"""Chooses thresholds and debounces on the validation part. The test part never comes here."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from engine.measure.alarms import Judge, counted
from engine.measure.budget import AlarmSetting
from engine.measure.evidence import Z_90, most_expected
from engine.runtime.debounce import Debounce
from store.records import Alarms

DEBOUNCES = tuple(Debounce.of(confirm, heal) for confirm in (1, 3, 10, 30) for heal in (1, 10, 50))
"""The simplest first, which wins a tie."""
_COUNTS = (0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 60, 100, 160, 300)
"""The numbers of false alarms on the validation part for which a setting is kept."""
_MOST_ABOVE = 0.1
"""The share of healthy rows that may lie above a threshold."""
_Z_OF_A_GAIN = 2.0
_MARGIN = 1e-3
"""A threshold keeps clear of the scores that it is taken from, or rounding would decide their alarms."""


def for_setting(validation: Judge, setting: AlarmSetting, rows_per_unit: float) -> Alarms | None:
    if setting.rate is None:
        return setting.point_on(curve(validation), rows_per_unit)
    return for_rate(validation, setting.rate)


def for_rate(validation: Judge, rate: float) -> Alarms | None:
    """The lowest healthy score that at most `rate` of them exceed, with no debounce."""
    scores = _healthy_scores(validation)
    if not len(scores):
        return None
    threshold = float(scores[math.floor(rate * len(scores) + 1e-9)])
    return validation.outcome_of(Alarms(threshold, rate=rate, held_out_rows=len(scores)))


def curve(validation: Judge) -> tuple[Alarms, ...]:
    """For rising budgets, the threshold and debounce that catch the most faults within each.

    A setting is within a budget if its false alarms here are, with 90% confidence.
    """
    scores = _healthy_scores(validation)
    if not len(scores):
        return ()
    ranks = np.unique(np.geomspace(1, _MOST_ABOVE * len(scores) + 1, 48).astype(np.int64) - 1)
    levels = list(dict.fromkeys((scores[ranks] + _MARGIN * np.abs(scores[ranks])).tolist()))
    lowest = {debounce: _lowest_levels(validation, levels, debounce) for debounce in DEBOUNCES}
    catches = cache(lambda threshold, debounce: validation.catches(threshold, debounce) >= 0)
    points: list[Alarms] = []
    for at, count in enumerate(_COUNTS):
        settings = [(found[at], debounce) for debounce, found in lowest.items()]
        threshold, debounce = settings[_clearly_best([catches(*setting) for setting in settings])]
        if not points or (threshold, debounce) != (points[-1].threshold, points[-1].debounce):
            point = validation.outcome_of(Alarms(threshold, debounce=debounce, held_out_rows=len(scores)))
            budget = float(most_expected(count, Z_90)) / max(1, point.healthy_rows)
            points.append(replace(point, budget=budget))
    return tuple(points)


def _clearly_best(catches: list[NDArray[np.bool_]]) -> int:
    """The first, unless others catch more than it does by more than chance: then the best of those.

    Real faults may be shorter than these, so waiting for more rows has to earn its place.
    """

    def beats_the_first(own: NDArray[np.bool_]) -> bool:
        won, lost = np.count_nonzero(own & ~catches[0]), np.count_nonzero(catches[0] & ~own)
        return bool(won - lost > _Z_OF_A_GAIN * math.sqrt(won + lost))

    better = [at for at, own in enumerate(catches) if beats_the_first(own)]
    return max(better, key=lambda at: np.count_nonzero(catches[at]), default=0)


def _healthy_scores(validation: Judge) -> NDArray[np.float64]:
    """The highest first."""
    pieces = [validation.healthy.scores[start:stop] for start, stop in validation.healthy_spans(Debounce())]
    return np.sort(np.concatenate([np.empty(0), *pieces]))[::-1]


def _lowest_levels(validation: Judge, levels: list[float], debounce: Debounce) -> list[float]:
    """Per count, the lowest level down to which there are never more false alarms than that.

    Further down, alarms may run together and so seem fewer again.
    """
    found, before = list[float](), levels[0]
    for level in levels:
        count = counted(validation.false_alarms(level, debounce), validation.long_alarm_rows)
        found += [before for allowed in _COUNTS[len(found) :] if count > allowed]
        if len(found) == len(_COUNTS):
            break
        before = level
    return found + [before] * (len(_COUNTS) - len(found))
