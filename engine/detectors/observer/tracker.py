"""The observer's memory: per signal, how far it is from its mean, its last value and two running means."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import GraphProto, helper, numpy_helper

from engine.data.model import Part, Rows
from engine.detectors.graph import FLOAT, Graph
from engine.detectors.scaler import Standardiser
from engine.runtime.scorer import OnnxModel

LARGEST = 1e9
"""In reaches. Values are clipped here, so that residuals stay finite."""
_UNSET = np.float32(2 * LARGEST)
_ANY_STEP = 100
_USUAL = 0.999
_CHUNK, _MOST_VALUES, _SIDE_BY_SIDE = 512, 1_500_000, 96


class Tap(IntEnum):
    MEAN = 0
    LAST = 1
    QUICK = 2
    SLOW = 3


@dataclass(frozen=True, eq=False)
class Tracker:
    """Its features are each signal's distance from each tap, in units of the tap's `reach` `[signals, taps]`.

    A tap moves as if no value were beyond its reach. So a fault hardly drags the running means along: it
    stays in view, and leaves little behind. The reaches and the signals' `resolution` are in z-scores.
    It also counts the rows for which each signal has held its value.
    """

    standardiser: Standardiser
    memory: int
    reach: Rows
    resolution: Rows

    @classmethod
    def of(cls, train: Part, standardiser: Standardiser, resolution: Rows, memory: int) -> Tracker:
        size = np.abs(standardiser(np.array(train.ranges))).max(axis=0) + 1
        widest = np.finfo(np.float32).max / 2 / standardiser.scale.astype(np.float64)
        reach = np.ones((len(size), len(Tap)), dtype=np.float32)
        reach[:, Tap.LAST :] = np.minimum(_ANY_STEP * size, widest)[:, None]
        free = cls(standardiser, memory, reach.copy(), resolution).distances(train.sampled(_MOST_VALUES))
        usual = np.quantile(np.abs(free[..., Tap.QUICK :]), _USUAL, axis=0) + resolution[:, None]
        reach[:, Tap.QUICK :] = np.minimum(usual, reach[:, Tap.QUICK :])
        return cls(standardiser, memory, reach, resolution)

    @property
    def state(self) -> Rows:
        """The taps, which a segment's first row sets, and the holds."""
        taps = np.where(np.arange(len(Tap)) == Tap.MEAN, 0, np.full(self.reach.shape, _UNSET))
        return np.concatenate([taps.ravel(), np.zeros(len(taps))], dtype=np.float32)

    def add_to(self, graph: Graph) -> tuple[str, str, str]:
        """The features `[n, signals × taps]`, the holds `[n, signals]`, and the next state."""

        def per_tap(values: ArrayLike) -> Rows:
            return np.broadcast_to(values, self.reach.shape).astype(np.float32).ravel()

        mean, scale, _ = self.standardiser
        signal = np.arange(len(mean)).repeat(len(Tap))
        centred = graph.op("Gather", graph.op("Sub", "rows", mean), signal, axis=1)
        values = graph.op("Div", centred, per_tap(scale[:, None] * self.reach))
        values = graph.op("Clip", values, np.float32(-LARGEST), np.float32(LARGEST))
        first = graph.op("Gather", values, np.int64(0))
        taps, held = graph.op_with_outputs(2, "Split", "state", [len(signal), len(mean)])
        taps = graph.op("Where", graph.op("Equal", taps, _UNSET), first, taps)
        gains = per_tap([0, 1, 4 / self.memory, 1 / self.memory])
        body = _step(gains, self.resolution / 2 / self.reach[:, Tap.LAST])
        *after, features, holds = graph.op_with_outputs(
            4, "Scan", taps, held, values, body=body, num_scan_inputs=1
        )
        return features, holds, graph.op("Concat", *after, axis=0)

    def distances(self, part: Part) -> Rows:
        """`[rows, signals, taps]`, in z-scores.

        A step of the graph's loop takes about as long for a few signals as for a hundred, so segments of
        like length go through it side by side, as if they were more signals.
        """
        bounds = np.array(sorted(part.bounds, key=lambda bounds: bounds[0] - bounds[1]))
        lanes = min(len(bounds), max(1, _SIDE_BY_SIDE // len(self.reach)))
        wide = self._repeated(lanes)
        graph = Graph(len(wide.reach))
        features, _, after = wide.add_to(graph)
        model = OnnxModel(
            graph.serialise(graph.op("Reshape", features, [-1]), state=(after, wide.state.shape))
        )
        found = np.empty((len(part.rows), *self.reach.shape), dtype=np.float32)
        for at in range(0, len(bounds), lanes):
            (firsts, lasts), state = np.resize(bounds[at : at + lanes], (lanes, 2)).T, wide.state
            for start in range(0, longest := lasts[0] - firsts[0], _CHUNK):
                rows = firsts + np.arange(start, min(longest, start + _CHUNK))[:, None]
                flat, state = model(part.rows[np.minimum(rows, lasts - 1)].reshape(len(rows), -1), state)
                real = rows < lasts
                found[rows[real]] = flat.reshape(*rows.shape, *self.reach.shape)[real] * self.reach
        return found

    def _repeated(self, times: int) -> Tracker:
        standardiser = Standardiser(*(np.tile(each, times) for each in self.standardiser))
        return Tracker(
            standardiser, self.memory, np.tile(self.reach, (times, 1)), np.tile(self.resolution, times)
        )


def _step(gains: Rows, least_steps: NDArray[np.floating]) -> GraphProto:
    nodes = [
        helper.make_node("Sub", ["value", "tap"], ["distance"]),
        helper.make_node("Clip", ["distance", "low", "high"], ["within"]),
        helper.make_node("Mul", ["within", "gain"], ["move"]),
        helper.make_node("Add", ["tap", "move"], ["moved"]),
        helper.make_node("Gather", ["distance", "lasts"], ["step"]),
        helper.make_node("Abs", ["step"], ["size"]),
        helper.make_node("Less", ["size", "least"], ["still"]),
        helper.make_node("Where", ["still", "held", "zero"], ["hold"]),
        helper.make_node("Add", ["hold", "high"], ["next_held"]),
    ]
    shapes = dict.fromkeys(("held", "next_held", "hold"), least_steps.shape)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, FLOAT, shapes.get(name, gains.shape)) for name in names]
        for names in (("tap", "held", "value"), ("moved", "next_held", "distance", "hold"))
    )
    constants = {"low": -1, "zero": 0, "high": 1, "gain": gains, "least": least_steps}
    tensors = [
        numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()
    ]
    tensors.append(numpy_helper.from_array(len(Tap) * np.arange(len(least_steps)) + Tap.LAST, "lasts"))
    return helper.make_graph(nodes, "track", inputs, outputs, tensors)
