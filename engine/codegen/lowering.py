"""Walks a graph for one window: works out what is constant, and hands the rest to its operator's rule."""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from engine.codegen.builder import Builder, Tensor
from engine.codegen.ir import Array, Buffer
from engine.detectors.model import Skip
from engine.runtime.scorer import OnnxModel

_LEAST_SAVING = 1024
_CHEAP = (
    "Cast",
    "Expand",
    "Flatten",
    "Gather",
    "GatherElements",
    "Mul",
    "Reshape",
    "Slice",
    "Tile",
    "Transpose",
)
"""A constant that these blow up from smaller ones is worked out where it is used, to save flash."""


@dataclass(frozen=True, eq=False)
class Constant:
    """`size` is the bytes that it takes in flash: its own, or else those of what its `recipe` reads."""

    values: Array
    size: int
    recipe: Callable[[], Tensor] | None = None

    @classmethod
    def of(cls, values: Array) -> Constant:
        return cls(values, values.size * Buffer.of(values).dtype.itemsize)


Value = Tensor | Constant
Scope = MutableMapping[str, Value]
Rule = Callable[["Node"], Value | Sequence[Value]]


class Node:
    """A node with its inputs, as a rule sees it. An input that is left out is None."""

    def __init__(self, proto: NodeProto, scope: Scope, lowering: Lowering) -> None:
        self.proto, self.scope, self.lowering, self.builder = proto, scope, lowering, lowering.builder
        self.inputs = [scope[name] if name else None for name in proto.input]
        self.attributes = {each.name: helper.get_attribute_value(each) for each in proto.attribute}

    def has(self, at: int) -> bool:
        return at < len(self.inputs) and self.inputs[at] is not None

    def __getitem__(self, at: int) -> Tensor:
        value = self.inputs[at]
        assert value
        return tensor_of(value)

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor_of(value) for value in self.inputs if value]

    def constant(self, at: int) -> Array:
        if not isinstance(value := self.inputs[at], Constant):
            raise self.refusal(f"an input {at + 1} that depends on the data")
        return value.values

    def get(self, name: str, default: Any = None, at: int | None = None) -> Any:
        """An attribute; or the constant input that later versions of the operator have in its place."""
        value = self.constant(at).tolist() if at and self.has(at) else self.attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def require(self, **usual: object) -> None:
        for name, value in usual.items():
            if self.get(name, value) != value:
                raise self.refusal(f"{name} = {self.get(name)}")

    def refusal(self, detail: str) -> Skip:
        return Skip(f"the C generator has no operator {self.proto.op_type} with {detail}")

    def evaluate(self, first: Array | None = None) -> list[Array]:
        """By ONNX Runtime, on the constant inputs, or with this in place of the first."""
        feeds = {
            f"in{at}": first if first is not None and not at else self.constant(at)
            for at in range(len(self.inputs))
            if self.has(at)
        }
        node = NodeProto()
        node.CopyFrom(self.proto)
        node.input[:] = [f"in{at}" if self.has(at) else "" for at in range(len(self.inputs))]
        node.output[:] = [f"out{at}" for at in range(len(node.output))]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(fed.dtype), fed.shape)
            for name, fed in feeds.items()
        ]
        graph = helper.make_graph([node], "node", inputs, [ValueInfoProto(name=name) for name in node.output])
        whole = self.lowering.model
        model = helper.make_model(graph, opset_imports=whole.opset_import, ir_version=whole.ir_version)
        return list(OnnxModel(model.SerializeToString()).session.run(None, feeds))


def tensor_of(value: Value) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return value.recipe() if value.recipe else Tensor.of(value.values)


class Lowering:
    def __init__(self, model: ModelProto, rules: Mapping[str, Rule]) -> None:
        self.model, self.rules, self.builder = model, rules, Builder()
        self.opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)

    def graph(self, graph: GraphProto, outer: Mapping[str, Value]) -> list[Value]:
        """Its outputs. `outer` has its inputs, and whatever else it can see."""
        scope: Scope = ChainMap({}, dict(outer))
        scope.update({each.name: Constant.of(numpy_helper.to_array(each)) for each in graph.initializer})
        for proto in graph.node:
            scope.update(zip(proto.output, self._results(Node(proto, scope, self)), strict=False))
        return [scope[output.name] for output in graph.output]

    def _results(self, node: Node) -> Sequence[Value]:
        kind = node.proto.op_type
        if kind == "Constant" and "value" in node.attributes:
            return [Constant.of(numpy_helper.to_array(node.attributes["value"]))]
        known = [value for value in node.inputs if isinstance(value, Constant)]
        has_graph = any(isinstance(each, GraphProto) for each in node.attributes.values())
        if len(known) < sum(map(bool, node.inputs)) or has_graph or kind.startswith("Random"):
            return self._by_rule(node)
        results, size = [Constant.of(values) for values in node.evaluate()], sum(each.size for each in known)
        saves = kind in _CHEAP and results[0].size > max(1.5 * size, size + _LEAST_SAVING)
        if saves or kind == "DequantizeLinear":
            return [Constant(results[0].values, size, lambda: tensor_of(self._by_rule(node)[0]))]
        return results

    def _by_rule(self, node: Node) -> Sequence[Value]:
        if (kind := node.proto.op_type) not in self.rules:
            raise Skip(f"the C generator has no operator {kind}")
        label, self.builder.label = self.builder.label, kind
        results = self.rules[kind](node)
        self.builder.label = label
        return results if isinstance(results, Sequence) else [results]


def along(values: Array, axis: int, rank: int) -> Array:
    """A vector, shaped to broadcast along this axis. A single number stays as it is."""
    return (
        np.reshape(values, (-1,) + (1,) * (rank - 1 - axis % rank)) if values.size > 1 else values.reshape(())
    )
