"""A bare core in Unicorn, which calls the functions of an ELF file and counts what they take."""

import io
from collections import Counter
from typing import Any, NamedTuple

import capstone
import unicorn
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from unicorn import arm_const, riscv_const

from engine.mcu.targets import Target

_RAM, _PAGE = 0x2000_0000, 0x1000
_PAINT = b"\xa5"
_FLOAT_UNIT_ON = 1 << 13


class EmulationError(Exception):
    """The code crashed or did not end."""


class Count(NamedTuple):
    """`blocks` is what counting it took."""

    instructions: int
    cycles: int
    blocks: int


class Emulator:
    """`ram` is the address of so many bytes for the caller.

    Below them lie `stack` bytes, and then nothing.
    """

    def __init__(self, target: Target, image: bytes, ram: int, stack: int) -> None:
        self.target, self._stack, self.ram = target, stack, _RAM + stack
        elf: Any = ELFFile(io.BytesIO(image))
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        self.symbols: dict[str, int] = {symbol.name: symbol["st_value"] for symbol in symbols}
        loaded = [each for each in elf.iter_sections() if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        self.flash_bytes: int = sum(each["sh_size"] for each in loaded if each["sh_type"] != "SHT_NOBITS")
        self.static_bytes: int = sum(
            each["sh_size"] for each in loaded if each["sh_flags"] & SH_FLAGS.SHF_WRITE
        )
        self._core: Any = self._start_core()
        first = min(each["sh_addr"] for each in loaded) // _PAGE * _PAGE
        self._end: int = _pages(max(each["sh_addr"] + each["sh_size"] for each in loaded))
        self._core.mem_map(first, self._end - first + _PAGE)
        for each in loaded:
            self.write(each["sh_addr"], each.data())
        self._core.mem_map(_RAM, _pages(stack + ram), unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        # Real RAM does not start as zeros, and what stays painted of the stack was never used.
        self.write(_RAM, _PAINT * (stack + ram))
        self._blocks: dict[int, tuple[int, int]] = {}

    def _start_core(self) -> Any:
        if self.target.is_arm:
            core: Any = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            core.ctl_set_cpu_model(getattr(arm_const, f"UC_CPU_{self.target.emulated}"))
            self._registers = [
                getattr(arm_const, f"UC_ARM_REG_{name}") for name in ("PC", "SP", "LR", "R0", "R1", "R2")
            ]
            self._decoder = capstone.Cs(
                capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
            )
        else:
            core = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            core.ctl_set_cpu_model(getattr(riscv_const, f"UC_CPU_{self.target.emulated}"))
            core.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, _FLOAT_UNIT_ON)
            self._registers = [
                getattr(riscv_const, f"UC_RISCV_REG_{name}") for name in ("PC", "SP", "RA", "A0", "A1", "A2")
            ]
            self._decoder = capstone.Cs(
                capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC
            )
        return core

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._core.mem_read(address, size))

    def write(self, address: int, content: bytes) -> None:
        self._core.mem_write(address, content)

    @property
    def stack_bytes(self) -> int:
        """The deepest so far."""
        return -(-len(self.read(_RAM, self._stack).lstrip(_PAINT)) // 8) * 8

    def call(self, function: str, *arguments: int, timeout_s: float) -> None:
        counter, *others = self._registers
        for register, value in zip(
            others, (self.ram, self._end | self.target.is_arm, *arguments), strict=False
        ):
            self._core.reg_write(register, value)
        try:
            self._core.emu_start(self.symbols[function], self._end, timeout=round(timeout_s * 1e6))
        except unicorn.UcError as error:
            raise EmulationError(f"it crashed at {self._core.reg_read(counter):#x}: {error}") from error
        if self._core.reg_read(counter) != self._end:
            raise EmulationError(f"an endless loop: one call had not returned after {timeout_s:.0f} s")

    def count(self, function: str, *arguments: int, timeout_s: float) -> Count:
        """The same call, many times slower. Every instruction in an IT block counts, as on the core."""
        entered, sizes, last = Counter[int](), dict[int, int](), [0, 1]

        def enter(core: object, address: int, size: int, _: object) -> None:
            entered[address] += 1
            sizes[address] = size
            last[1] += address != last[0]
            last[0] = address + size

        hook = self._core.hook_add(unicorn.UC_HOOK_BLOCK, enter)
        self._core.ctl_flush_tb()
        try:
            self.call(function, *arguments, timeout_s=timeout_s)
        finally:
            self._core.hook_del(hook)
            self._core.ctl_flush_tb()
        weighed = [(times, *self._weigh(address, sizes[address])) for address, times in entered.items()]
        instructions, cycles = (sum(each[0] * each[at] for each in weighed) for at in (1, 2))
        return Count(instructions, cycles + last[1] * self.target.timings.jump, entered.total())

    def _weigh(self, address: int, size: int) -> tuple[int, int]:
        if address not in self._blocks:
            decoded = list(self._decoder.disasm_lite(self.read(address, size), address))
            if sum(each[1] for each in decoded) != size:
                raise EmulationError(f"the instructions at {address:#x} cannot be decoded")
            self._blocks[address] = len(decoded), sum(self._cycles(*each[2:]) for each in decoded)
        return self._blocks[address]

    def _cycles(self, mnemonic: str, operands: str) -> int:
        table = self.target.timings.cycles
        cycles = next((table[mnemonic[:n]] for n in range(len(mnemonic), 1, -1) if mnemonic[:n] in table), 1)
        listed = operands.partition("{")[2].split(",") if "{" in operands else []
        wide = mnemonic in ("vldr", "vstr") and operands.startswith("d")
        return cycles + wide + sum(2 if each.strip().startswith("d") else 1 for each in listed)


def _pages(size: int) -> int:
    return -(-size // _PAGE) * _PAGE
