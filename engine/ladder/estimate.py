"""Guesses how long cells will take: from the registry and the data's size, then from the runs seen so far."""

import math
from collections import defaultdict
from collections.abc import Iterable

from engine.detectors import registry
from engine.ladder.cells import Config
from store.records import EntityRecord

_OVERHEAD_S = 0.9
"""The timed blocks, the alarms and the commit."""
_DEMO_SIGNALS, _DEMO_TEST_ROWS, _SCORING_SHARE = 19, 40_000, 0.2
"""The registry's costs are for the demo.

Training is counted in steps, so only scoring grows with the rows.
"""
COUNTING_S = 1.5
"""To build one model for one target, and count it."""


def nominal_s(config: Config) -> float:
    """Fitting plus one pass on one thread, as the registry has it."""
    # Work falls with s, and width and window add to that.
    return float(registry.find(config.detector).cost * config.scale**1.5)


class Estimator:
    """For entities of these `sizes`: their signals and test rows."""

    def __init__(self, sizes: Iterable[tuple[int, int]]) -> None:
        # The inner layers of a network stay as they are, so its work grows more slowly than the signals.
        widths = [(math.sqrt(signals / _DEMO_SIGNALS), rows / _DEMO_TEST_ROWS) for signals, rows in sizes]
        self._fitting = (1 - _SCORING_SHARE) * sum(width for width, _ in widths) / max(1, len(widths))
        self._scoring = _SCORING_SHARE * sum(width * rows for width, rows in widths) / max(1, len(widths))
        self._taken_s, self._nominal_s = defaultdict[str, float](float), defaultdict[str, float](float)

    @classmethod
    def of(cls, entities: Iterable[EntityRecord]) -> Estimator:
        return cls((entity.n_signals, entity.test_rows) for entity in entities)

    def observe(self, config: Config, seconds: float) -> None:
        """Takes the fit time plus scoring time of a finished run."""
        self._taken_s[config.detector] += seconds
        self._nominal_s[config.detector] += nominal_s(config) * (self._fitting + self._scoring)

    def seconds(self, config: Config, needs_fit: bool = True, needs_timing: bool = True) -> float:
        nominal = self._nominal_s[config.detector]
        pace = self._taken_s[config.detector] / nominal if nominal else 1
        work = nominal_s(config) * (self._fitting * needs_fit + self._scoring)
        return _OVERHEAD_S * needs_timing + pace * work

    def seconds_for(self, config: Config, models: int, entities: int, needs_fit: bool = True) -> float:
        """Where so many models serve so many entities."""
        sharing = (entities - models) * self.seconds(config, needs_fit=False, needs_timing=False)
        return models * self.seconds(config, needs_fit) + sharing
