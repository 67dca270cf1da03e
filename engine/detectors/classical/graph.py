"""A little builder for the ONNX graphs of the classical detectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from engine.data.model import Rows
from engine.detectors.scaler import LARGEST_Z

FLOAT, DOUBLE, INT32 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT32

ML_DOMAIN = "ai.onnx.ml"
_OPSETS = {"": 18, ML_DOMAIN: 3}
_IR_VERSION = 8

Operand = str | NDArray[Any] | np.generic | list[int]
"""A value's name, or a constant. A list of integers is a shape or a set of axes."""


class Graph:
    """Collects nodes on the way from the input `rows` `[n, signals]` to the output `scores` `[n]`."""

    def __init__(self, signals: int) -> None:
        self._signals = signals
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        """Adds an operator and gives the name of its output."""
        return self.op_with_outputs(1, kind, *operands, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *operands: Operand, **attributes: Any) -> list[str]:
        outputs = [f"{kind}{len(self._nodes)}_{index}" for index in range(count)]
        inputs = [self.constant(operand) for operand in operands]
        self._nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs

    def constant(self, value: Operand) -> str:
        """Stores a constant once, for several operators to use."""
        if isinstance(value, str):
            return value
        array = np.array(value, dtype=np.int64) if isinstance(value, list) else np.asarray(value)
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def columns(self) -> str:
        """The input as `[signals, n]`. ONNX Runtime broadcasts slowly over a short last axis."""
        return self.op("Transpose", "rows")

    def z_scores(self, mean: Rows, scale: Rows) -> str:
        """`(rows - mean) / scale`, as `[signals, n]`."""
        z = self.op("Div", self.op("Sub", self.columns(), mean[:, None]), scale[:, None])
        return self.op("Clip", z, np.float32(-LARGEST_Z), np.float32(LARGEST_Z))

    def column_sums(self, matrix: str, height: int, weight: float = 1) -> str:
        """A product with a vector, which is faster than ReduceSum."""
        return self.op("MatMul", np.full(height, weight, dtype=np.float32), matrix)

    def serialise(self, terms: str | None = None) -> bytes:
        """The graph whose last operator gives the scores. `terms` `[signals, n]` become its `blame`."""
        self._nodes[-1].output[0] = "scores"
        outputs = [helper.make_tensor_value_info("scores", FLOAT, ["n"])]
        if terms:
            self._nodes.append(helper.make_node("Transpose", [terms], ["blame"]))
            outputs.append(helper.make_tensor_value_info("blame", FLOAT, ["n", self._signals]))
        rows = helper.make_tensor_value_info("rows", FLOAT, ["n", self._signals])
        graph = helper.make_graph(self._nodes, "detector", [rows], outputs, self._constants)
        domains = sorted({node.domain for node in self._nodes})
        opsets = [helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains]
        model: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION
        ).SerializeToString()
        return model


def chunk_for(values_per_row: int, values: int = 65_536) -> int:
    """The number of rows whose intermediate tensors hold about this many values, and so stay in the cache."""
    return max(1, values // values_per_row)
