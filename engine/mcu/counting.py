"""Runs a monitor's C on its test vectors in the emulator: checks it, and counts what it takes."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.codegen.c_text import render
from engine.data.model import Part
from engine.mcu import toolchain
from engine.mcu.emulator import Count, EmulationError, Emulator
from engine.mcu.targets import Target
from engine.mcu.vectors import Vectors

_ENTRY = "bench"
_SIZE, _INIT, _STEP = range(3)
_RESULT = struct.Struct("<fiii")
_ROW, _MOST_STATE = _RESULT.size, 2**28
_MOST_BLOCKS = 300_000
"""Counting is slow, so the samples of a costly model are counted until so many basic blocks are spent.

A slow core gets several times as many: without an FPU, the time depends more on the values.
"""
_SLOWEST_EMULATION, _TIMEOUT_MARGIN_S = 1e5, 20
"""Instructions a second, and seconds on top. A call that takes longer than these allow is endless."""
STACK = 2**16


@dataclass(frozen=True)
class Figures:
    """Of a whole monitor. `instructions` and `cycles` are the most of the `samples` that were counted."""

    flash_bytes: int
    ram_bytes: int
    instructions: int
    cycles: int
    samples: int


class Bench:
    """A monitor on a target, with its result, a row and its state in RAM. `work` is its program's."""

    def __init__(self, target: Target, image: bytes, signals: int, work: int, stack: int = STACK) -> None:
        self.timeout_s = _TIMEOUT_MARGIN_S + work * target.slowness / _SLOWEST_EMULATION
        probe = Emulator(target, image, _ROW, stack)
        probe.call(_ENTRY, _SIZE, probe.ram, timeout_s=_TIMEOUT_MARGIN_S)
        self.state_bytes: int = _RESULT.unpack(probe.read(probe.ram, _RESULT.size))[1]
        if self.state_bytes > _MOST_STATE:
            raise EmulationError(f"its state takes {self.state_bytes:,} bytes")
        self._size = _ROW + 4 * signals + self.state_bytes
        self.core = Emulator(target, image, self._size, stack)

    @classmethod
    def of(cls, target: Target, files: dict[str, str], prefix: str, signals: int, work: int) -> Bench:
        sources = files | {"_bench.c": bench_source(prefix)}
        return cls(target, toolchain.for_target(target, sources, _ENTRY), signals, work)

    def steps(self, part: Part) -> Iterator[tuple[bytes, tuple[float, bool, int]]]:
        """Per row, the RAM before its step; and the score or NaN, the alarm and the suspect."""
        core = self.core
        for rows in part.segments:
            core.call(_ENTRY, _INIT, core.ram, timeout_s=self.timeout_s)
            for row in rows:
                core.write(core.ram + _ROW, row.astype("<f4").tobytes())
                before = core.read(core.ram, self._size)
                core.call(_ENTRY, _STEP, core.ram, timeout_s=self.timeout_s)
                score, ready, alarm, signal = _RESULT.unpack(core.read(core.ram, _RESULT.size))
                yield before, (score if ready else np.nan, bool(alarm), signal)

    def count(self, before: bytes) -> Count:
        self.core.write(self.core.ram, before)
        return self.core.count(_ENTRY, _STEP, self.core.ram, timeout_s=self.timeout_s)

    def measure(self, vectors: Vectors) -> Figures:
        """Raises EmulationError unless the results are those of the vectors."""
        order, befores, results = _likely_slowest_first(vectors), dict[int, bytes](), []
        wanted = set(order)
        for at, (before, result) in enumerate(self.steps(vectors.part)):
            befores |= {at: before} if at in wanted else {}
            results.append(result)
        scores, alarms, _ = map(np.array, zip(*results, strict=True))
        if difference := vectors.first_difference(scores, alarms):
            raise EmulationError(difference)
        counts = list[Count]()
        for at in order:
            if sum(each.blocks for each in counts) < _MOST_BLOCKS * (1 + self.core.target.slowness // 50):
                counts.append(self.count(befores[at]))
        ram = self.state_bytes + self.core.static_bytes + self.core.stack_bytes
        instructions, cycles, _ = np.max(counts, axis=0).tolist()
        return Figures(self.core.flash_bytes, ram, instructions, cycles, len(counts))


def bench_source(prefix: str) -> str:
    return render("bench.c", prefix=prefix, PREFIX=prefix.upper())


def _likely_slowest_first(vectors: Vectors) -> list[int]:
    """The rows with a score.

    First the last real one, whose means are longest; then the bad and the strange.
    """
    ready, real = np.flatnonzero(~np.isnan(vectors.scores)), len(vectors.scores) - vectors.bad_rows
    strange = ready[np.argsort(-vectors.scores[ready], kind="stable")].tolist()
    in_turn = [at for both in zip(strange, reversed(strange), strict=True) for at in both]
    return list(dict.fromkeys([real - 1, *range(real, len(vectors.scores)), *in_turn]))
