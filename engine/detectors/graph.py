"""A little builder for the ONNX graphs that are not exported from torch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

from engine.detectors.scaler import LARGEST_Z, Standardiser

FLOAT, INT32 = TensorProto.FLOAT, TensorProto.INT32

ML_DOMAIN = "ai.onnx.ml"
_OWN_DOMAIN = "ecolad"
OPSET = 18
_OPSETS = {"": OPSET, ML_DOMAIN: 3, _OWN_DOMAIN: 1}
_IR_VERSION = 8

Operand = str | NDArray[Any] | np.generic | list[int]
"""A value's name, or a constant. A list of integers is a shape or a set of axes."""


class Graph:
    """Collects nodes on the way from the input `rows` to the output `scores` `[n]`."""

    def __init__(self, signals: int) -> None:
        self._signals = signals
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._functions: list[Any] = []

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        """Adds an operator and gives the name of its output."""
        return self.op_with_outputs(1, kind, *operands, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, /, *operands: Operand, **attributes: Any) -> list[str]:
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

    def function(self, name: str, body: Callable[..., str], *operands: Operand, **attributes: int) -> str:
        """One plain step, whose `body` says how ONNX Runtime is to do it. The C generator has its own way.

        The body gets a graph of its own and the names of the operands.
        """
        inner, inputs = Graph(self._signals), [f"operand{at}" for at in range(len(operands))]
        result = body(inner, *inputs)
        constants = [helper.make_node("Constant", [], [each.name], value=each) for each in inner._constants]
        opsets = [helper.make_opsetid("", OPSET)]
        self._functions.append(
            helper.make_function(
                _OWN_DOMAIN, name, inputs, [result], constants + inner._nodes, opsets, list(attributes)
            )
        )
        return self.op(name, *operands, domain=_OWN_DOMAIN, **attributes)

    def columns(self) -> str:
        """The input as `[signals, n]`. ONNX Runtime broadcasts slowly over a short last axis."""
        return self.op("Transpose", "rows")

    def z_scores(self, standardiser: Standardiser) -> str:
        """As `[signals, n]`."""
        mean, scale, limit = (values[:, None] for values in standardiser)
        z = self.op("Div", self.op("Sub", self.columns(), mean), scale)
        if (limit == np.float32(LARGEST_Z)).all():
            return self.op("Clip", z, -limit[0, 0], limit[0, 0])
        return self.op("Min", self.op("Max", z, -limit), limit)

    def column_sums(self, matrix: str, height: int, weight: float = 1) -> str:
        """A product with a vector, which is faster than ReduceSum."""
        return self.op("MatMul", np.full(height, weight, dtype=np.float32), matrix)

    def include(self, serialised: bytes, inputs: Mapping[str, str]) -> dict[str, str]:
        """Adds a whole graph that is fed these values, and gives its outputs by their own names."""
        model, prefix = onnx.load_from_string(serialised), f"part{len(self._nodes)}/"
        if any(each.domain == "" and each.version != OPSET for each in model.opset_import):
            model = version_converter.convert_version(model, OPSET)
        graph = compose.add_prefix(model, prefix, rename_functions=False).graph
        self._functions += model.functions
        self._nodes += [helper.make_node("Identity", [fed], [prefix + name]) for name, fed in inputs.items()]
        self._nodes += graph.node
        self._constants += graph.initializer
        return {output.name.removeprefix(prefix): output.name for output in graph.output}

    def serialise(
        self, scores: str, blame: str | None = None, state: tuple[str, tuple[int, ...]] | None = None
    ) -> bytes:
        """`state` is the next state and its shape."""
        inputs = [helper.make_tensor_value_info("rows", FLOAT, ["rows", self._signals])]
        given: dict[str, tuple[str, Sequence[int | str]]] = {"scores": (scores, ["n"])}
        if state:
            inputs.append(helper.make_tensor_value_info("state", FLOAT, state[1]))
            given["next_state"] = state
        if blame:
            given["blame"] = blame, ["n", self._signals]
        public = {value: name for name, (value, _) in given.items()}
        for node in self._nodes:
            node.input[:] = [public.get(value, value) for value in node.input]
            node.output[:] = [public.get(value, value) for value in node.output]
        outputs = [helper.make_tensor_value_info(name, FLOAT, shape) for name, (_, shape) in given.items()]
        graph = helper.make_graph(self._nodes, "detector", inputs, outputs, self._constants)
        domains = sorted({node.domain for node in self._nodes})
        opsets = [helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains]
        model: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, functions=self._functions
        ).SerializeToString()
        return model


def chunk_for(values_per_row: int, values: int = 65_536) -> int:
    """The number of rows whose intermediate tensors hold about this many values, and so stay in the cache."""
    return max(1, values // values_per_row)
