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

    @property
    def label(self) -> str:
        return {"throughput": "windows per second", "latency": "p99 latency", "size": "model size"}[self]

    def show(self, cost: float) -> str:
        return {"throughput": text.rate, "latency": text.micros, "size": text.size}[self](cost)


@dataclass(frozen=True)
class Point:
    """`cost` is that of the worst entity, in windows per second, microseconds or bytes."""

    index: int
    config: Config
    cost: float
    quality: float
    on_front: bool = False


@dataclass(frozen=True)
class Pareto:
    """Points from the cheapest to the dearest. `target` is where τ lies on the axis, if it does."""

    axis: Axis
    points: list[Point]
    target: float | None
    chance: float | None

    @property
    def front(self) -> list[Point]:
        return [point for point in self.points if point.on_front]


def pareto(matrix: ResultMatrix, question: Question, axis: Axis, tier: str | None = None) -> Pareto:
    """Of the question's candidates, or of one tier as measured. Incomplete configurations are left out."""
    rates = capacity(matrix, replace(question, ecu=None) if tier else question)
    shown = np.array([own == tier for own in matrix.tiers], np.bool_) if tier else rates.candidate
    costs, target = {
        Axis.THROUGHPUT: (lowest(rates.wps), question.tau),
        Axis.LATENCY: (highest(rates.latency_us), 1e6 / question.tau),
        Axis.SIZE: (highest(matrix["model_bytes"]), None),
    }[axis]
    quality = matrix.quality(question.rank_by, matrix.ok)
    indices = np.flatnonzero(shown & matrix.ran.all(axis=1) & (costs > 0) & ~np.isnan(quality)).tolist()
    sign = -1 if axis is Axis.THROUGHPUT else 1
    points: list[Point] = []
    leader = None
    for index in sorted(indices, key=lambda index: (sign * costs[index], -quality[index])):
        point = Point(index, matrix.configs[index], float(costs[index]), float(quality[index]))
        if (
            not leader
            or point.quality > leader.quality
            or (point.cost, point.quality) == (leader.cost, leader.quality)
        ):
            leader = point = replace(point, on_front=True)
        points.append(point)
    return Pareto(
        axis, points, target, optional(matrix.average(matrix.chance(question.rank_by), question.rank_by))
    )
