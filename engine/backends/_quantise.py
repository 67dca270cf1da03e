"""Static int8 for a network's graph, in ONNX's QDQ form, calibrated on training windows.

ONNX Runtime's own quantiser hands a clipped tensor to all of its readers, so a residual's target would
lose the very spike that it should show. Here only the edges into a layer are quantised.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from engine.data.model import Part
from engine.detectors.model import Skip
from engine.runtime.scorer import OnnxModel

CALIBRATION_WINDOWS = 512
# Faults drive a layer beyond its training range, and would all be clipped to the same score.
HEADROOM = 3
# x86 without VNNI adds two uint8 × int8 products in 16 bits, and saturates unless 2 · 255 · weight fits.
LARGEST_WEIGHT = 64
# A smaller layer costs less than its conversions, and adds error for nothing.
FEWEST_OUTPUTS, FEWEST_WEIGHTS = 4, 128

Array = NDArray[Any]
Inputs = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Layer:
    """A node with constant weights, whose output channels lie along `axis`.

    `results` are the tensors after it that must be int8 too, for it to run as an integer kernel.
    """

    node: NodeProto
    weight: Array
    axis: int
    bias: Array | None
    results: tuple[str, ...]


def quantise(graph: bytes, train: Part, window: int, state: Array | None = None) -> bytes:
    """The graph with its convolutions and dense layers in int8. Equal inputs give equal bytes.

    For a graph with `state`, the `window` includes its settling rows.
    """
    model = onnx.load_from_string(graph)
    starts = train.window_starts(window)
    if not len(starts):
        raise Skip(f"the training part has no unbroken window of {window} rows to calibrate int8 on")
    starts = np.random.default_rng(0).permutation(starts)[:CALIBRATION_WINDOWS]
    fixed = {} if state is None else {"state": state}
    samples = [{"rows": train.rows[start : start + window], **fixed} for start in starts]
    layers = _layers(model, samples[0])
    if not layers:
        raise Skip(f"the model has no layer of {FEWEST_WEIGHTS} weights or more to quantise")
    names = list(dict.fromkeys(name for layer in layers for name in (layer.node.input[0], *layer.results)))
    _Rewrite(model.graph, _ranges(model, names, samples)).apply(layers)
    _shrink_banks(model.graph)
    _prune(model.graph)
    return bytes(model.SerializeToString(deterministic=True))


def _probe(model: ModelProto, names: list[str]) -> Any:
    """A session that can give these inner tensors."""
    copy = ModelProto()
    copy.CopyFrom(model)
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return OnnxModel(copy.SerializeToString()).session


def _layers(model: ModelProto, sample: Inputs) -> list[Layer]:
    fixed = {tensor.name for tensor in model.graph.initializer} | {""}
    readers: dict[str, list[NodeProto]] = {}
    for node in model.graph.node:
        if fixed.issuperset(node.input):
            fixed.update(node.output)
        for name in node.input:
            readers.setdefault(name, []).append(node)
    nodes = [
        node
        for node in model.graph.node
        if node.op_type in ("Conv", "Gemm", "MatMul")
        and node.input[0] not in fixed
        and fixed.issuperset(node.input[1:])
        # The distances that a neighbour search tells apart are far below one step of int8.
        and not any(reader.op_type == "TopK" for reader in readers.get(node.output[0], ()))
    ]
    names = list(dict.fromkeys(name for node in nodes for name in node.input[1:]))
    values = dict(zip(names, _probe(model, names).run(names, sample), strict=False))
    layers = []
    for node in nodes:
        weight, bias = values[node.input[1]], values[node.input[2]] if len(node.input) > 2 else None
        transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
        axis = 0 if node.op_type == "Conv" or transposed else weight.ndim - 1
        if weight.ndim > 1 and weight.shape[axis] >= FEWEST_OUTPUTS and weight.size >= FEWEST_WEIGHTS:
            layers.append(Layer(node, weight, axis, bias, _results(node, readers)))
    return layers


def _results(node: NodeProto, readers: dict[str, list[NodeProto]]) -> tuple[str, ...]:
    """A ReLU becomes the clipping of an int8 output. Without one, only a dense layer can give float."""
    after = readers.get(node.output[0], [])
    if [reader.op_type for reader in after] == ["Relu"]:
        return (after[0].output[0],)
    return (node.output[0],) if node.op_type == "Conv" else ()


def _ranges(model: ModelProto, names: list[str], samples: list[Inputs]) -> dict[str, tuple[float, float]]:
    """The range that each tensor may take. It holds zero, which padding needs."""
    session = _probe(model, names)
    low, high = np.zeros(len(names)), np.zeros(len(names))
    for inputs in samples:
        tensors = session.run(names, inputs)
        low = np.minimum(low, [tensor.min() for tensor in tensors])
        high = np.maximum(high, [tensor.max() for tensor in tensors])
    return dict(
        zip(names, zip((HEADROOM * low).tolist(), (HEADROOM * high).tolist(), strict=True), strict=True)
    )


class _Rewrite:
    """Builds the graph's nodes anew, with QuantizeLinear and DequantizeLinear around each layer."""

    def __init__(self, graph: GraphProto, ranges: dict[str, tuple[float, float]]) -> None:
        self.graph, self.ranges = graph, ranges
        self.nodes: list[NodeProto] = []
        self.rounded: dict[str, str] = {}

    def apply(self, layers: list[Layer]) -> None:
        by_output = {layer.node.output[0]: layer for layer in layers}
        results = {name: layer for layer in layers for name in layer.results}
        for node in self.graph.node:
            if layer := by_output.get(node.output[0]):
                self.quantise_layer(layer)
            elif node.op_type == "GlobalAveragePool" and node.input[0] in results:
                # After an integer convolution, ONNX Runtime's mean is twice as fast as its pool.
                node.op_type = "ReduceMean"
                axes = np.arange(2, results[node.input[0]].weight.ndim)
                node.input.extend(self.constants(node.output[0], axes))
            self.nodes.append(node)
            if (name := node.output[0]) in results:
                node.output[0] = f"{name}/float"
                self.round(name, node.output[0], name)
        nodes = GraphProto(node=self.nodes).node
        del self.graph.node[:]
        self.graph.node.extend(nodes)

    def grid(self, name: str) -> tuple[np.float32, np.uint8]:
        low, high = self.ranges[name]
        scale = max((high - low) / 255, 1e-8) if high > low else 1.0
        return np.float32(scale), np.uint8(round(-low / scale))

    def constants(self, name: str, *values: Any) -> list[str]:
        tensors = [numpy_helper.from_array(np.asarray(v), f"{name}/{at}") for at, v in enumerate(values)]
        self.graph.initializer.extend(tensors)
        return [tensor.name for tensor in tensors]

    def round(self, name: str, source: str, target: str) -> None:
        grid = self.constants(f"{name}/grid", *self.grid(name))
        self.nodes.append(helper.make_node("QuantizeLinear", [source, *grid], [f"{name}/uint8"]))
        self.nodes.append(helper.make_node("DequantizeLinear", [f"{name}/uint8", *grid], [target]))
        self.rounded[name] = target

    def integers(self, name: str, values: Array, scale: Array, axis: int) -> str:
        inputs = self.constants(name, values, scale, np.zeros_like(scale, values.dtype))
        self.nodes.append(helper.make_node("DequantizeLinear", inputs, [name], axis=axis))
        return name

    def quantise_layer(self, layer: Layer) -> None:
        node, source = layer.node, layer.node.input[0]
        if source not in self.rounded:
            self.round(source, source, f"{source}/rounded")
        step = self.grid(source)[0]
        others = tuple(axis for axis in range(layer.weight.ndim) if axis != layer.axis)
        scale = np.maximum(np.abs(layer.weight).max(axis=others) / LARGEST_WEIGHT, 1e-12)
        if layer.bias is not None:
            # The bias is counted in units of both scales, and must leave room in 32 bits for the sum.
            scale = np.maximum(scale, np.abs(layer.bias) / step / 2**30)
            bias = np.round(layer.bias / (step * scale)).astype(np.int32)
            node.input[2] = self.integers(f"{node.output[0]}/bias", bias, step * scale, 0)
        weight = np.round(layer.weight / np.expand_dims(scale, others)).astype(np.int8)
        node.input[0] = self.rounded[source]
        node.input[1] = self.integers(f"{node.output[0]}/weight", weight, scale, layer.axis)


def _shrink_banks(graph: GraphProto) -> None:
    """Stores the entries of a neighbour search in int8. ONNX Runtime expands them as it loads.

    Their closeness to a query q is q·v − |v|²/2, so that of the rounded entries is exact again with a new
    bias.
    """
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    searched = {node.input[0] for node in graph.node if node.op_type == "TopK"}
    for at, node in reversed(list(enumerate(graph.node))):
        if (
            node.op_type != "Gemm"
            or node.output[0] not in searched
            or not stored.keys() >= set(node.input[1:])
        ):
            continue
        entries, *bias = (stored[name] for name in node.input[1:])
        halves = -np.square(entries).sum(axis=1) / 2
        if bias and bias[0].shape == halves.shape and np.allclose(bias[0], halves, rtol=1e-4):
            scale = np.maximum(np.abs(entries).max(axis=1, keepdims=True) / 127, np.float32(1e-30))
            codes, name = np.round(entries / scale).astype(np.int8), node.output[0]
            parts = {"codes": codes, "scale": scale, "bias": -np.square(codes * scale).sum(axis=1) / 2}
            graph.initializer.extend(
                numpy_helper.from_array(value, f"{name}/{key}") for key, value in parts.items()
            )
            node.input[1:] = f"{name}/entries", f"{name}/bias"
            graph.node.insert(
                at, helper.make_node("Mul", [f"{name}/whole", f"{name}/scale"], [f"{name}/entries"])
            )
            graph.node.insert(
                at, helper.make_node("Cast", [f"{name}/codes"], [f"{name}/whole"], to=onnx.TensorProto.FLOAT)
            )


def _prune(graph: GraphProto) -> None:
    """Drops the float weights, and whatever else no score depends on."""
    needed = {output.name for output in graph.output}
    for at in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[at].output):
            del graph.node[at]
        else:
            needed.update(graph.node[at].input)
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name not in needed:
            del graph.initializer[at]
