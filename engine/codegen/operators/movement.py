"""Operators that only move elements about. Most cost nothing: they are applied to the offsets."""

from dataclasses import replace

import numpy as np

from engine.codegen.bounds import within
from engine.codegen.builder import Tensor
from engine.codegen.ir import FLOAT, INT, Expr
from engine.codegen.lowering import Constant, Node, Rule
from engine.codegen.operators.arithmetic import choose, larger, smaller, test

_VIEWS = (
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
)


def _views(node: Node) -> list[Tensor]:
    source = node[0]
    if len(node.proto.output) == 1:
        return [source.view(lambda offsets: node.evaluate(offsets.copy())[0])]
    return [replace(source, offsets=each, quantised=None) for each in node.evaluate(source.offsets.copy())]


def _shape(node: Node) -> Constant:
    return Constant.of(np.array(node[0].shape[node.get("start", 0) : node.get("end")], np.int64))


def _concatenate(node: Node) -> Tensor:
    parts, axis = node.tensors, node.get("axis")
    if len(parts) == 1:
        return parts[0]
    shape = list(parts[0].shape)
    stops = np.cumsum([part.shape[axis] for part in parts])
    shape[axis] = int(stops[-1])
    whole = Tensor.empty(tuple(shape), INT if parts[0].integer else FLOAT)
    for part, offsets in zip(parts, np.split(whole.offsets, stops[:-1], axis), strict=True):
        node.builder.write(Tensor(whole.buffer, offsets), part)
    return whole


def _pad(node: Node) -> Tensor | list[Tensor]:
    source = node[0]
    if node.get("mode", "constant") != "constant":
        return _views(_without_filler(node))
    amounts = np.zeros((2, len(source.shape)), np.int64)
    amounts[:, node.get("axes", slice(None), at=3)] = np.reshape(node.get("pads", at=1), (2, -1))
    cuts = np.maximum(-amounts, 0).T.tolist()
    source = source[tuple(slice(before, -after or None) for before, after in cuts)]
    filler = node[2].reshape() if node.has(2) else Tensor.of(0 if source.integer else node.get("value", 0.0))
    return node.builder.padded(source, np.maximum(amounts, 0).T.tolist(), filler)


def _without_filler(node: Node) -> Node:
    """Without the constant to pad with, which is not of the offsets' type."""
    node.inputs[2:3] = [None] * len(node.inputs[2:3])
    return node


def _gather(node: Node) -> Tensor | list[Tensor]:
    known = node.inputs[1]
    if isinstance(known, Constant) and not known.recipe:
        return _views(node)
    table, indices = node[0], node[1]
    axis = node.get("axis", 0) % len(table.shape)
    if indices.row_order is not None and table.is_constant:
        order, indices = indices.row_order, replace(indices, row_order=None)
        table = table.view(lambda offsets: offsets.take(order, axis))
    table = node.builder.contiguous(table)
    size, stride = table.shape[axis], int(np.prod(table.shape[axis + 1 :]))
    first = table[(slice(None),) * axis + (slice(1),)]
    if node.proto.op_type == "Gather":
        before, after = table.shape[:axis], table.shape[axis + 1 :]
        first = first.reshape(*before, *[1] * len(indices.shape), *after)
        indices = indices.reshape(*indices.shape, *[1] * len(after))
    else:
        first = first[tuple(map(slice, indices.shape))]
    shape = np.broadcast_shapes(first.shape, indices.shape)
    index = _in_range(indices.load(len(shape)), size)
    found = first.access("load", len(shape), index * stride if stride > 1 else index)
    return node.builder.compute(found, shape)


def _in_range(index: Expr, size: int) -> Expr:
    """Negative ones count from the end.

    ONNX Runtime fails on one that is out of range; C must stay inside.
    """
    if within(index, 0, size - 1):
        return index
    wrapped = choose(test("<", index, 0), index + size, index)
    return wrapped if within(index, -size, size - 1) else smaller(larger(wrapped, 0), size - 1)


RULES: dict[str, Rule] = {
    **dict.fromkeys(_VIEWS, _views),
    "Concat": _concatenate,
    "Gather": _gather,
    "GatherElements": _gather,
    "Pad": _pad,
    "Shape": _shape,
    "Size": lambda node: Constant.of(np.array(node[0].offsets.size, np.int64)),
}
