"""ECU profiles: what an ECU offers, and either its microcontroller or how much slower it is than the host."""

from typing import Annotated

import msgspec

from engine.mcu.targets import TARGETS
from engine.selection.quantities import parse_bytes, parse_clock, parse_period
from store.errors import UserError

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Factor = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
_PARSED = {
    "memory": "memory_bytes",
    "retrain_period": "retrain_s",
    "clock": "clock_hz",
    "flash": "flash_bytes",
}
_OF_TARGETS = ("clock", "flash", "cycles_per_instruction")
_OF_HOSTS = ("slowdown", "detectors", "retrain_period", "threads")


class Slowdown(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The target's time over the host's, for batch scoring and for the p99 of one sample."""

    batch: Factor
    latency: Factor


class Ecu(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`slowdown` holds for every detector that has no entry in `detectors`; without it, their worst does.

    A profile with neither says nothing about the ECU's speed, unless it has a `target` and its `clock`.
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
    target: str | None = None
    clock: float | str | None = None
    flash: int | str | None = None
    cycles_per_instruction: Annotated[float, msgspec.Meta(gt=0, le=1000)] | None = None

    def check(self) -> None:
        """Raises UserError, whose problem names the key."""
        for key, parsed in _PARSED.items():
            try:
                getattr(self, parsed)
            except UserError as error:
                raise UserError(f"its {key} is wrong: {error.problem}", error.remedy) from error
        given, foreign = msgspec.to_builtins(self), _OF_HOSTS if self.target else _OF_TARGETS
        if self.target is not None and self.target not in TARGETS:
            raise UserError(f"its target {self.target!r} is unknown.", f"Choose from {', '.join(TARGETS)}.")
        if self.target and self.clock is None:
            raise UserError("it has a target, but no clock.", 'Add one, such as clock = "80MHz".')
        if wrong := next((key for key in foreign if key in given), None):
            kind = "without" if self.target else "with"
            raise UserError(
                f"its {wrong} is for a profile {kind} a target.",
                "Remove it." if self.target else "Add the target.",
            )

    @property
    def clock_hz(self) -> float | None:
        return None if self.clock is None else parse_clock(str(self.clock))

    @property
    def flash_bytes(self) -> float | None:
        return None if self.flash is None else parse_bytes(str(self.flash))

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


def _part(name: str, target: str, megahertz: int, flash_kb: int, ram_kb: int) -> Ecu:
    """The monitor gets a quarter of the flash and of the RAM, and a fifth of the time."""
    flash, memory = (f"{size / 4:g}kB" for size in (flash_kb, ram_kb))
    return Ecu(name, target=target, clock=f"{megahertz}MHz", flash=flash, memory=memory, cpu_share=0.2)


PARTS = {
    part.name: part
    for part in (
        _part("s32k118", "cortex-m0plus", 48, 256, 25),
        _part("s32k144", "cortex-m4f", 80, 512, 64),
        _part("s32k344", "cortex-m7", 160, 4000, 512),
    )
}
