"""Operators that look for the best few: the largest values, and the nearest rows of a table."""

from dataclasses import replace
from functools import partial

import numpy as np

from engine.codegen.builder import Tensor
from engine.codegen.c_text import c_type, render
from engine.codegen.ir import INT, Array, Buffer, Offsets, Routine
from engine.codegen.lowering import Node, Rule
from engine.codegen.operators.reductions import as_kept

_LEAF_ROWS = 24


def _best(node: Node, axis: int, count: int, largest: bool) -> list[Tensor]:
    """The values and their places, the best first. Of equal values the first wins."""
    x = node.builder.contiguous(node[0].view(lambda offsets: np.moveaxis(offsets, axis, -1)))
    shape, length = (*x.shape[:-1], count), x.shape[-1]
    best, places = Tensor.empty(shape, x.buffer.dtype), Tensor.empty(shape, INT)
    places.buffer.bounds = np.zeros(places.buffer.size), np.full(places.buffer.size, length - 1)
    sizes = {"lines": x.buffer.size // length, "length": length, "count": count}
    body = render("best.c", **sizes, beats=">" if largest else "<", type=c_type(x.buffer.dtype))
    writes = {"best": best.buffer, "places": places.buffer}
    node.builder.routine(Routine(node.proto.op_type, body, {"values": x.buffer}, writes, 3 * x.buffer.size))
    return [each.view(lambda offsets: np.moveaxis(offsets, -1, axis)) for each in (best, places)]


def _top(node: Node) -> list[Tensor]:
    return _best(node, node.get("axis", -1), node.constant(1).item(), node.get("largest", 1))


def _place(largest: bool, node: Node) -> Tensor:
    node.require(select_last_index=0)
    places = _best(node, axis := node.get("axis", 0), 1, largest)[1]
    return as_kept(node, places, [axis])


def _nearest(node: Node) -> Tensor:
    """By a k-d tree. The table is stored in the tree's order, and so is whatever the indices look up."""
    queries, table, count = node.builder.contiguous(node[0]), node.constant(1), node.get("count")
    levels = max(1, (len(table) // _LEAF_ROWS).bit_length())
    order, axes, cuts, boxes = _tree(table, levels)
    found, squares = Tensor.empty((queries.shape[0], count), INT), Buffer(count + 1)
    found.buffer.bounds = np.zeros(found.buffer.size), np.full(found.buffer.size, len(table) - 1)
    sizes = {"queries": queries.shape[0], "rows": len(table), "width": table.shape[1], "count": count}
    constants = {"table": table[order], "axes": axes, "cuts": cuts, "boxes": boxes}
    reads = {"points": queries.buffer} | {name: Buffer.of(values) for name, values in constants.items()}
    body = render("nearest.c", **sizes, levels=levels)
    node.builder.routine(
        Routine("Nearest", body, reads, {"places": found.buffer, "heap": squares}, table.size)
    )
    return replace(found, row_order=order)


def _tree(table: Array, levels: int) -> tuple[Offsets, Offsets, Array, Array]:
    """Node i, from 1, halves its rows along their widest axis; its children are 2i and 2i + 1.

    The box about a node's rows is its centre, and then half its sides.
    """
    order, stretches = np.arange(len(table)), [(0, 0), (0, len(table))]
    axes, cuts = np.zeros(2**levels, np.int64), np.zeros(2**levels, np.float32)
    for at in range(1, 2**levels):
        first, stop = stretches[at]
        own, middle = order[first:stop], (first + stop) // 2
        axes[at] = table[own].var(axis=0, dtype=np.float64).argmax()
        own[:] = own[table[own, axes[at]].argsort(kind="stable")]
        cuts[at] = table[order[middle], axes[at]]
        stretches += [(first, middle), (middle, stop)]
    boxes = np.zeros((len(stretches), 2, table.shape[1]), np.float32)
    for box, (first, stop) in zip(boxes, stretches, strict=True):
        if len(rows := table[order[first:stop]]):
            box[0] = rows.min(axis=0) / 2 + rows.max(axis=0) / 2
            box[1] = np.abs(rows - box[0]).max(axis=0)
    return order, axes, cuts, boxes


RULES: dict[str, Rule] = {
    "ArgMax": partial(_place, True),
    "ArgMin": partial(_place, False),
    "Nearest": _nearest,
    "TopK": _top,
}
