"""Guesses how long cells will take: from the registry at first, then from the runs seen so far."""

from collections import defaultdict

from engine.detectors import registry
from engine.ladder.cells import Config

_OVERHEAD_S = 0.9
"""The timed blocks, the alarms and the commit."""
_SCORING_SHARE = 0.25
COUNTING_S = 1.5
"""To build one model for one target, and count it."""


def nominal_s(config: Config) -> float:
    """Fitting plus one pass on one thread, as the registry has it."""
    return registry.find(config.detector).cost * _shrink(config.scale)


def _shrink(scale: float) -> float:
    # Work falls with s, and width and window add to that.
    return float(scale**1.5)


class Estimator:
    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._units: dict[str, float] = defaultdict(float)

    def observe(self, config: Config, seconds: float) -> None:
        """Takes the fit time plus scoring time of a finished run."""
        self._seconds[config.detector] += seconds
        self._units[config.detector] += _shrink(config.scale)

    def seconds(self, config: Config, needs_fit: bool = True, needs_timing: bool = True) -> float:
        units = self._units[config.detector]
        work = self._seconds[config.detector] / units * _shrink(config.scale) if units else nominal_s(config)
        return _OVERHEAD_S * needs_timing + work * (1 if needs_fit else _SCORING_SHARE)

    def seconds_for(self, config: Config, models: int, entities: int, needs_fit: bool = True) -> float:
        """Where so many models serve so many entities."""
        return models * self.seconds(config, needs_fit) + (entities - models) * self.seconds(
            config, False, False
        )
