"""The cores that C is built and counted for. A new one is a row of `TARGETS`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from store.errors import UserError

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Timings:
    """Cycles by the start of a mnemonic, where that is not 1; the longest start counts.

    A `jump` is added where the next instruction is not the following one, and a list of registers takes a
    cycle for each word. `source` names whose figures they are.
    """

    source: str
    jump: int
    cycles: dict[str, int]


def _each(cycles: int, mnemonics: str) -> dict[str, int]:
    return dict.fromkeys(mnemonics.split(), cycles)


_M0 = Timings(
    "Arm's for the Cortex-M0+ with the fast multiplier",
    1,
    _each(2, "ldr str bl pop") | _each(1, "ble bls blt blo blx"),
)
_M4 = Timings(
    "Arm's for the Cortex-M4, with no overlap of loads and the longest refill",
    3,
    _each(2, "ldr str vldr vstr mla mls tbb tbh vmov vadd vsub vmul vnmul vcvt")
    | _each(3, "ldrd strd vfm vfnm vml vnml")
    | _each(12, "sdiv udiv")
    | _each(14, "vdiv vsqrt"),
)
_RV32 = Timings(
    "OpenHW's for the CV32E40P, with a stall after each load and each float result",
    3,
    _each(2, "lb lh lw c.lw flw c.flw fadd fsub fmul fmadd fmsub fnm fcvt feq flt fle fmin fmax")
    | _each(5, "mulh")
    | _each(19, "fdiv fsqrt")
    | _each(35, "div rem"),
)


@dataclass(frozen=True)
class Target:
    """`triple` and `cpu` are Zig's names, and `emulated` Unicorn's. `condition` finds it in an `#if`.

    Parts with this core have at most about `most_flash`, so a model with more weights is not even compiled.
    `slowness` is roughly the instructions that one operation of a model takes.
    """

    name: str
    core: str
    triple: str
    cpu: str
    emulated: str
    condition: str
    timings: Timings
    most_flash: float
    slowness: int = 3

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith("thumb")


TARGETS = {
    target.name: target
    for target in (
        Target("cortex-m0plus", "Cortex-M0+", "thumb-freestanding-eabi", "cortex_m0plus", "ARM_CORTEX_M0",
               "defined(__ARM_ARCH_6M__)", _M0, 2**19, slowness=150),
        Target("cortex-m4f", "Cortex-M4F", "thumb-freestanding-eabihf", "cortex_m4+vfp4d16sp",
               "ARM_CORTEX_M4",
               "defined(__ARM_ARCH_7EM__) && defined(__ARM_FP)", _M4, 2**21),
        Target("cortex-m7", "Cortex-M7", "thumb-freestanding-eabihf", "cortex_m7+fp_armv8d16sp",
               "ARM_CORTEX_M7",
               "defined(__ARM_ARCH_7EM__) && defined(__ARM_FP)", _M4, 2**24),
        Target("rv32imafc", "RV32IMAFC", "riscv32-freestanding-none", "generic_rv32+m+a+f+c", "RISCV32_ANY",
               "defined(__riscv) && __riscv_xlen == 32", _RV32, 2**23),
    )
}  # fmt: skip


def find(name: str) -> Target:
    if name not in TARGETS:
        raise UserError(f"Unknown target {name!r}.", f"Choose from {', '.join(TARGETS)}.")
    return TARGETS[name]


def cycles_of[Amount: (float, "NDArray[float64]")](
    instructions: Amount, estimate: Amount, per_instruction: float | None
) -> Amount:
    """A ratio that was measured on the board goes before the estimate from published timings."""
    return instructions * per_instruction if per_instruction else estimate
