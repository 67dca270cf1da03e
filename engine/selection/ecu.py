"""ECU profiles: what the target offers, and how much slower it is than the measuring host."""

from typing import Annotated

import msgspec

from engine.selection.quantities import parse_bytes, parse_period

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Factor = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class Slowdown(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The target's time over the host's, for batch scoring and for the p99 of one sample."""

    batch: Factor
    latency: Factor


class Ecu(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`slowdown` holds for every detector that has no entry in `detectors`; without it, their worst does.

    A profile with neither says nothing about the ECU's speed.
    """

    name: str = ""
    host: str | None = None
    threads: Count = 1
    memory: int | str | None = None
    cpu_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    streams: Count = 1
    retrain_period: float | str | None = None
    max_false_alarms: Factor | None = None
    slowdown: Factor | None = None
    detectors: dict[str, Slowdown] = {}

    @property
    def memory_bytes(self) -> float | None:
        return None if self.memory is None else parse_bytes(str(self.memory))

    @property
    def retrain_s(self) -> float | None:
        return None if self.retrain_period is None else parse_period(str(self.retrain_period))

    @property
    def has_speed(self) -> bool:
        return self.slowdown is not None or bool(self.detectors)

    @property
    def general_slowdown(self) -> float:
        return self.slowdown or max(
            (max(own.batch, own.latency) for own in self.detectors.values()), default=1.0
        )

    def slowdown_of(self, detector: str) -> Slowdown:
        return self.detectors.get(detector) or Slowdown(self.general_slowdown, self.general_slowdown)
