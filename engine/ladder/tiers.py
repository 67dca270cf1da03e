"""The compute ladder: each tier's scale and thread cap on a host."""

from enum import StrEnum


class Tier(StrEnum):
    GPU = "gpu"
    CPU_REF = "cpu-ref"
    CPU_MT = "cpu-mt"
    CPU_LT = "cpu-lt"
    CPU_1T = "cpu-1t"
    CUSTOM = "custom"
    SEARCHED = "searched"


CPU = "cpu"
SCALE = {Tier.GPU: 1.0, Tier.CPU_REF: 1.0, Tier.CPU_MT: 0.75, Tier.CPU_LT: 0.5, Tier.CPU_1T: 0.25}
LADDER_SCALES = tuple(dict.fromkeys(SCALE.values()))
CPU_TIERS = (Tier.CPU_REF, Tier.CPU_MT, Tier.CPU_LT, Tier.CPU_1T)


def thread_cap(tier: Tier, cores: int) -> int:
    return {Tier.CPU_LT: max(1, cores // 2), Tier.CPU_1T: 1}.get(tier, cores)


def ladder(accelerator: str | None) -> tuple[Tier, ...]:
    return (Tier.GPU, *CPU_TIERS[1:]) if accelerator else CPU_TIERS


def tier_of(scale: float, threads: int, cores: int) -> Tier:
    """The CPU tier that a cell lies on, however it was asked for."""
    on_ladder = (tier for tier in CPU_TIERS if (SCALE[tier], thread_cap(tier, cores)) == (scale, threads))
    return next(on_ladder, Tier.CUSTOM)
