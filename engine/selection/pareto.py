"""Quality against cost, and the front of configurations that no other beats on both."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from engine import text
from engine.ladder.cells import Config
from engine.selection.capacity import capacity
from engine.selection.matrix import ResultMatrix, highest, lowest, optional
from engine.selection.question import Question


class Axis(StrEnum):
    THROUGHPUT = "throughput"
    LATENCY = "latency"
    SIZE = "size"
    CYCLES = "cycles"
    FLASH = "flash"
    RAM = "ram"

    @property
    def label(self) -> str:
        return _AXES[self][0]

    def show(self, cost: float) -> str:
        return _AXES[self][1](cost)


_AXES = {
    Axis.THROUGHPUT: ("windows per second", text.rate),
    Axis.LATENCY: ("p99 latency", text.micros),
    Axis.SIZE: ("model size", text.size),
    Axis.CYCLES: ("estimated cycles per sample", text.rate),
    Axis.FLASH: ("flash", text.size),
    Axis.RAM: ("RAM", text.size),
}


def axes_of(question: Question, tier: str | None = None) -> list[Axis]:
    """A tier is shown as the host measured it."""
    return list(Axis)[3:] if question.target and not tier else list(Axis)[:3]


@dataclass(frozen=True)
class Point:
    """`cost` is that of the worst entity, in windows per second, microseconds, cycles or bytes."""

    index: int
    config: Config
    cost: float
    quality: float
    name: str
    searched: bool
    on_front: bool = False


@dataclass(frozen=True)
class Pareto:
    """Points from the cheapest to the dearest. `limit` is where τ or the limit lies on the axis, if any."""

    axis: Axis
    points: list[Point]
    limit: float | None
    chance: float | None

    @property
    def front(self) -> list[Point]:
        return [point for point in self.points if point.on_front]


def pareto(matrix: ResultMatrix, question: Question, axis: Axis, tier: str | None = None) -> Pareto:
    """Of the question's candidates, or of one tier as measured. Incomplete configurations are left out."""
    rates = capacity(matrix, replace(question, ecu=None) if tier else question)
    shown = np.array([own == tier for own in matrix.tiers], np.bool_) if tier else rates.candidate
    costs, limit = {
        Axis.THROUGHPUT: (lowest(rates.wps), question.tau),
        Axis.LATENCY: (highest(rates.latency_us), 1e6 / question.tau),
        Axis.SIZE: (highest(matrix["model_bytes"]), None),
        Axis.CYCLES: (rates.cycles, question.most_cycles),
        Axis.FLASH: (rates.flash_bytes, question.limits.get("max_flash")),
        Axis.RAM: (rates.memory_bytes, question.limits.get("max_memory")),
    }[axis]
    quality = matrix.quality(question.rank_by, matrix.ok)
    indices = np.flatnonzero(shown & matrix.ran.all(axis=1) & (costs > 0) & ~np.isnan(quality)).tolist()
    sign = -1 if axis is Axis.THROUGHPUT else 1
    points: list[Point] = []
    leader = None
    for index in sorted(indices, key=lambda index: (sign * costs[index], -quality[index])):
        config = matrix.configs[index]
        named = matrix.label_of(config, short=True), config in matrix.searched
        point = Point(index, config, float(costs[index]), float(quality[index]), *named)
        if (
            not leader
            or point.quality > leader.quality
            or (point.cost, point.quality) == (leader.cost, leader.quality)
        ):
            leader = point = replace(point, on_front=True)
        points.append(point)
    return Pareto(
        axis, points, limit, optional(matrix.average(matrix.chance(question.rank_by), question.rank_by))
    )
