"""Sums and extremes over axes, and the normalisations that are made of them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from engine.codegen.builder import Builder, Formula, Tensor
from engine.codegen.ir import Expr, apply
from engine.codegen.lowering import Node, Rule, along
from engine.codegen.operators.arithmetic import magnitude


def as_kept(node: Node, result: Tensor, axes: Sequence[int]) -> Tensor:
    """Without the reduced axes, unless the node keeps them."""
    return result if node.get("keepdims", 1) else result.view(lambda offsets: offsets.squeeze(tuple(axes)))


def same(x: Expr) -> Expr:
    return x


def square(x: Expr) -> Expr:
    return x * x


def over(builder: Builder, how: str, x: Tensor, axes: Sequence[int], term: Formula = same) -> Tensor:
    """The reduced axes stay, with length 1. `how` may be `mean` too."""
    gone = sorted(axis % len(x.shape) for axis in axes)
    kept = [axis for axis in range(len(x.shape)) if axis not in gone]
    result = builder.reduce("sum" if how == "mean" else how, len(gone), term, x.transpose(*kept, *gone))
    if how == "mean" and (count := math.prod(x.shape[axis] for axis in gone)) > 1:
        result = builder.map(lambda total: total / count if total.integer else total * (1 / count), result)
    return result.reshape(*(1 if axis in gone else size for axis, size in enumerate(x.shape)))


def _reduce(how: str, term: Formula, after: str, node: Node) -> Tensor:
    x, axes = node[0], node.get("axes", at=1)
    if not axes:
        node.require(noop_with_empty_axes=0)
        axes = range(len(x.shape))
    result = over(node.builder, how, x, axes, term)
    result = node.builder.map(partial(apply, after), result) if after else result
    return as_kept(node, result, axes)


def _exponentials(node: Node, axes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The highest value, the exponentials from it down, and their sum."""
    highest = over(node.builder, "highest", node[0], axes)
    powers = node.builder.map(lambda x, highest: apply("exp_of", x - highest), node[0], highest)
    return highest, powers, over(node.builder, "sum", powers, axes)


def _softmax(node: Node) -> Tensor:
    rank, builder = len(node[0].shape), node.builder
    axes = [node.get("axis", -1)] if node.lowering.opset >= 13 else range(node.get("axis", 1) % rank, rank)
    highest, powers, total = _exponentials(node, axes)
    if node.proto.op_type == "LogSoftmax":
        logarithm = builder.map(partial(apply, "log_of"), total)
        return builder.map(lambda x, highest, logarithm: x - highest - logarithm, node[0], highest, logarithm)
    return builder.map(Expr.__mul__, powers, builder.map(partial(apply, "/", 1), total))


def _log_sum_exp(node: Node) -> Tensor:
    axes = node.get("axes", at=1) or range(len(node[0].shape))
    highest, _, total = _exponentials(node, axes)
    result = node.builder.map(lambda highest, total: highest + apply("log_of", total), highest, total)
    return as_kept(node, result, axes)


def _normalised(node: Node, axes: Sequence[int], gain: Tensor, shift: Tensor) -> Tensor:
    builder, floor = node.builder, node.get("epsilon", 1e-5)
    centred = builder.map(Expr.__sub__, node[0], over(builder, "mean", node[0], axes))
    variance = over(builder, "mean", centred, axes, square)
    factor = builder.map(lambda variance: apply("/", 1, apply("root_of", variance + floor)), variance)
    return builder.map(lambda x, factor, gain, shift: x * factor * gain + shift, centred, factor, gain, shift)


def _layer_norm(node: Node) -> Tensor:
    rank = len(node[0].shape)
    shift = node[2] if node.has(2) else Tensor.of(0.0)
    return _normalised(node, range(node.get("axis", -1) % rank, rank), node[1], shift)


def _instance_norm(node: Node) -> Tensor:
    rank = len(node[0].shape)
    return _normalised(node, range(2, rank), *(node[at].reshape(-1, *[1] * (rank - 2)) for at in (1, 2)))


def _batch_norm(node: Node) -> Tensor:
    node.require(training_mode=0)
    gain, shift, mean, variance = (along(node.constant(at), 1, len(node[0].shape)) for at in range(1, 5))
    gain = gain / np.sqrt(variance + np.float32(node.get("epsilon", 1e-5)))
    constants = Tensor.of(gain), Tensor.of(shift - mean * gain)
    return node.builder.map(lambda x, gain, shift: x * gain + shift, node[0], *constants)


def _global_pool(how: str, node: Node) -> Tensor:
    return over(node.builder, how, node[0], range(2, len(node[0].shape)))


def _running_sum(node: Node) -> Tensor:
    node.require(exclusive=0, reverse=0)
    axis = node.constant(1).item()
    items = node[0].view(lambda offsets: np.moveaxis(offsets, axis, 0))
    start = Tensor.of(np.zeros(items.shape[1:], np.int32 if items.integer else np.float32))
    _, sums = node.builder.scan([start], [items], lambda both: [node.builder.map(Expr.__add__, *both)] * 2)
    return sums.view(lambda offsets: np.moveaxis(offsets, 0, axis))


RULES: dict[str, Rule] = {
    "BatchNormalization": _batch_norm,
    "CumSum": _running_sum,
    "GlobalAveragePool": partial(_global_pool, "mean"),
    "GlobalMaxPool": partial(_global_pool, "highest"),
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _softmax,
    "ReduceL1": partial(_reduce, "sum", magnitude, ""),
    "ReduceL2": partial(_reduce, "sum", square, "root_of"),
    "ReduceLogSum": partial(_reduce, "sum", same, "log_of"),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": partial(_reduce, "highest", same, ""),
    "ReduceMean": partial(_reduce, "mean", same, ""),
    "ReduceMin": partial(_reduce, "lowest", same, ""),
    "ReduceSum": partial(_reduce, "sum", same, ""),
    "ReduceSumSquare": partial(_reduce, "sum", square, ""),
    "Softmax": _softmax,
}
