"""Matrix products, convolutions and pools. Between quantised operands they work in integers."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engine.codegen.builder import Builder, Quantised, Tensor
from engine.codegen.ir import Array, Expr, apply, compact
from engine.codegen.lowering import Node, Rule
from engine.codegen.operators.arithmetic import as_float, magnitude
from engine.codegen.operators.reductions import same

_MOST_STEPS = 2**21


def products(builder: Builder, x: Tensor, w: Tensor, axes: int = 1, bias: Tensor | None = None) -> Tensor:
    """Summed over so many last axes; the others are broadcast."""
    scales = _scales(w, axes)
    if scales is None or not w.quantised:
        total = _in_floats(builder, x, w, axes)
    elif x.quantised and _is_uniform(x.quantised) and not (bias and not bias.quantised):
        return _in_integers(builder, x.quantised, w.quantised.codes, scales, axes, bias)
    else:
        total = _dynamically_quantised(builder, x, w.quantised.codes, scales, axes)
    return builder.map(Expr.__add__, total, bias) if bias else total


def _scales(w: Tensor, axes: int) -> Array | None:
    """Of each sum, if the weights are constant, symmetric integers with one scale for it."""
    if not (parts := w.quantised) or not parts.codes.is_constant or parts.zero.values.any():
        return None
    scales = compact(parts.scale.values)
    return scales.reshape(scales.shape[:-axes]) if math.prod(scales.shape[-axes:]) == 1 else None


def _is_uniform(x: Quantised) -> bool:
    return compact(x.zero.values).size == compact(x.scale.values).size == 1


def _in_floats(builder: Builder, x: Tensor, w: Tensor, axes: int) -> Tensor:
    for factor, other in ((x, w), (w, x)):
        if factor.is_constant and (scale := compact(factor.values)).size == 1:
            total = builder.reduce("sum", axes, same, other.broadcast(np.broadcast_shapes(x.shape, w.shape)))
            return total if scale.item() == 1 else builder.map(Expr.__mul__, total, Tensor.of(scale.item()))
    return builder.reduce("sum", axes, Expr.__mul__, x, w)


def _dynamically_quantised(builder: Builder, x: Tensor, w: Tensor, scales: Array, axes: int) -> Tensor:
    """The floats become integers with as many steps as cannot overflow a sum."""
    heaviest = (
        np.abs(np.broadcast_to(w.values, w.shape), dtype=np.int64).sum(axis=tuple(range(-axes, 0))).max()
    )
    steps = min(_MOST_STEPS, 2**30 // max(1, int(heaviest)))
    highest = builder.reduce("highest", axes, magnitude, x)
    step = builder.map(lambda highest: (highest + 1e-30) / steps, highest)
    codes = builder.map(
        lambda x, step: apply("round_to_int", x / step, integer=True),
        x,
        step.reshape(*step.shape, *[1] * axes),
    )
    total = builder.reduce("sum", axes, Expr.__mul__, codes, w)
    return builder.map(
        lambda total, scale, step: as_float(total) * scale * step, total, Tensor.of(scales), step
    )


def _in_integers(
    builder: Builder, x: Quantised, w: Tensor, scales: Array, axes: int, bias: Tensor | None
) -> Tensor:
    zero, scale = x.zero.values.flat[0], x.scale.values.flat[0] * scales
    codes = np.broadcast_to(w.values, w.shape).astype(np.int64)
    start = -int(zero) * codes.sum(axis=tuple(range(-axes, 0)))
    if bias and bias.quantised:
        own = bias.quantised
        exact = (own.codes.values.astype(np.float64) - own.zero.values) * (own.scale.values / scale)
        start = start + np.round(exact).astype(np.int64)
    total = builder.reduce("sum", axes, Expr.__mul__, x.codes, w)
    total = builder.map(Expr.__add__, total, Tensor.of(start))
    parts = Quantised(total, *(Tensor.of(each).broadcast(total.shape) for each in (0, scale)))
    result = builder.map(lambda code, scale: as_float(code) * scale, total, parts.scale)
    return replace(result, quantised=parts)


def dense(builder: Builder, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    """`[..., rows, inputs]` by `[..., outputs, inputs]`."""
    return products(builder, x[..., :, None, :], w[..., None, :, :], 1, bias)


def _matrix_product(node: Node) -> Tensor:
    left, right = node[0], node[1]
    if len(right.shape) == 1:
        return products(node.builder, left, right)
    right = right.view(lambda offsets: offsets.swapaxes(-1, -2))
    return products(node.builder, left, right) if len(left.shape) == 1 else dense(node.builder, left, right)


def _gemm(node: Node) -> Tensor:
    x = node[0].transpose(1, 0) if node.get("transA") else node[0]
    w = node[1] if node.get("transB") else node[1].transpose(1, 0)
    alpha, beta, bias = node.get("alpha", 1.0), node.get("beta", 1.0), node[2] if node.has(2) else None
    if bias and beta != 1:
        bias = node.builder.map(lambda value: value * beta, bias)
    if alpha == 1:
        return dense(node.builder, x, w, bias)
    scaled = node.builder.map(lambda total: total * alpha, dense(node.builder, x, w))
    return node.builder.map(Expr.__add__, scaled, bias) if bias else scaled


def _pads(node: Node) -> list[tuple[int, int]]:
    node.require(auto_pad="NOTSET", ceil_mode=0)
    rank = len(node[0].shape) - 2
    amounts = node.get("pads", [0] * 2 * rank)
    return [(0, 0), (0, 0), *zip(amounts[:rank], amounts[rank:], strict=True)]


def _cut(node: Node, kernel: tuple[int, ...], padded: Array) -> Array:
    """`[batch, channels, *places, *kernel]`."""
    strides, gaps = (node.get(name, [1] * len(kernel)) for name in ("strides", "dilations"))
    spans = [gap * (size - 1) + 1 for gap, size in zip(gaps, kernel, strict=True)]
    windows = sliding_window_view(padded, spans, tuple(range(2, padded.ndim)))
    return windows[tuple(slice(None, None, step) for step in (1, 1, *strides, *gaps))]


def _patches(node: Node, kernel: tuple[int, ...], filler: float) -> Tensor:
    x, pads = node[0], _pads(node)
    padded, parts = node.builder.padded(x, pads, Tensor.of(filler)), x.quantised
    if parts and _is_uniform(parts) and not filler:
        zero, scale = (Tensor.of(part.values.flat[0]) for part in parts[1:])
        codes = node.builder.padded(parts.codes, pads, zero)
        padded = replace(
            padded, quantised=Quantised(codes, *(each.broadcast(codes.shape) for each in (zero, scale)))
        )
    return padded.view(partial(_cut, node, kernel))


def _convolution(node: Node) -> Tensor:
    w, groups = node[1], node.get("group", 1)
    outputs, inputs, *kernel = w.shape
    patches, rank = _patches(node, tuple(kernel), 0.0), len(kernel)
    batch, _, *places = patches.shape[: 2 + rank]
    patches = patches.reshape(batch, groups, 1, inputs, *places, *kernel)
    patches = patches.view(lambda offsets: np.moveaxis(offsets, 3, 3 + rank))
    by_output = (groups, outputs // groups, *[1] * rank)
    bias = node[2].reshape(*by_output) if node.has(2) else None
    total = products(node.builder, patches, w.reshape(*by_output, inputs, *kernel), 1 + rank, bias)
    return total.reshape(batch, outputs, *places)


def _pool(how: str, node: Node) -> Tensor:
    kernel, builder = tuple(node.get("kernel_shape")), node.builder
    if len(node.proto.output) > 1:
        raise node.refusal("indices")
    patches = _patches(node, kernel, 0.0 if how == "sum" else -math.inf)
    total = builder.reduce(how, len(kernel), same, patches)
    if how != "sum":
        return total
    ones = np.pad(
        np.ones((1, 1, *node[0].shape[2:])), _pads(node), constant_values=node.get("count_include_pad", 0)
    )
    counts = _cut(node, kernel, ones).sum(axis=tuple(range(-len(kernel), 0)))
    return builder.map(Expr.__truediv__, total, Tensor.of(counts))


RULES: dict[str, Rule] = {
    "AveragePool": partial(_pool, "sum"),
    "Conv": _convolution,
    "Gemm": _gemm,
    "MatMul": _matrix_product,
    "MaxPool": partial(_pool, "highest"),
}
