"""ECU profiles: what the target offers, and how much slower it is than the measuring host."""

import math
from pathlib import Path
from typing import Annotated

import msgspec

from engine import text
from store.errors import UserError

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Factor = Annotated[float, msgspec.Meta(gt=0, le=1e9)]

_BYTES = {"": 1, "b": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmg", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_SECONDS = {"": 1, "s": 1, "min": 60, "h": 3600, "d": 86_400}


class Slowdown(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The target's time over the host's, for batch scoring and for the p99 of one sample."""

    batch: Factor
    latency: Factor


class Ecu(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`slowdown` holds for every detector that has no entry in `detectors`."""

    name: str = ""
    host: str | None = None
    threads: Count = 1
    memory: int | str | None = None
    cpu_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    streams: Count = 1
    retrain_period: float | str | None = None
    slowdown: Factor = 1.0
    detectors: dict[str, Slowdown] = {}

    @property
    def memory_bytes(self) -> float | None:
        return None if self.memory is None else parse_bytes(str(self.memory))

    @property
    def retrain_s(self) -> float | None:
        if self.retrain_period is None:
            return None
        return _quantity(str(self.retrain_period), _SECONDS, "a period, such as 90min, 12h or 7d")

    def slowdown_of(self, detector: str) -> Slowdown:
        return self.detectors.get(detector) or Slowdown(self.slowdown, self.slowdown)


def parse_bytes(written: str) -> float:
    return _quantity(written, _BYTES, "a size, such as 512kB, 8MB or 64MiB")


def _quantity(written: str, units: dict[str, int], example: str) -> float:
    value, unit = text.split_quantity(written)
    amount = value * units.get(unit.lower(), math.nan)
    if not 0 < amount < math.inf:
        raise UserError(f"{written!r} is not {example}.")
    return amount


def load_ecu(path: str | Path) -> Ecu:
    try:
        ecu = msgspec.toml.decode(Path(path).read_text(encoding="utf-8-sig", errors="replace"), type=Ecu)
    except OSError as error:
        raise UserError(f"Cannot read the ECU profile {path}: {error.strerror}.") from error
    except msgspec.DecodeError as error:
        keys = ", ".join(Ecu.__struct_fields__)
        raise UserError(f"The ECU profile {path} is wrong: {error}.", f"Its keys are {keys}.") from error
    for key, parsed in (("memory", "memory_bytes"), ("retrain_period", "retrain_s")):
        try:
            getattr(ecu, parsed)
        except UserError as error:
            raise UserError(f"The key {key} of the ECU profile {path} is wrong: {error}") from error
    return ecu if ecu.name else msgspec.structs.replace(ecu, name=Path(path).stem)
