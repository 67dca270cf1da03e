"""Chooses what to unroll, so that a value which is loaded serves several sums and loops cost little."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

from engine.codegen.ir import Access, Expr, walk
from engine.codegen.nests import Axis, Nest

_FLOAT_SUMS, _INTEGER_SUMS = 16, 6
"""The sums that stay in registers beside their operands, on a core with 32 for floats and 13 for integers."""
_LOOP = 4
"""Instructions that a turn of a loop takes, with its pointers."""
_BODY = 140
"""The most operations to unroll. Flash pays for each."""
WIDE = 8
"""The weights that one instruction loads."""
_MOST_STEPS = 8
_CALL = 12
_SMALL_WORK = 64

Blocks = dict[Axis, int]


def blocked(nest: Nest, given: Blocks | None = None) -> Iterator[Nest]:
    """The nest, or its parts where a block does not divide an axis, with the axes in their final order."""
    reduction = nest.reduction
    term = reduction.args[0] if reduction else nest.root
    blocks = given if given is not None else _blocks(nest, term) if reduction else {}
    for axis, size in blocks.items():
        if left := axis.size % size:
            for first, stop in ((0, axis.size - left), (axis.size - left, axis.size)):
                part, own = nest.part(axis, first, stop)
                # With the same blocks on the other axis, both parts share one table of weights.
                others = {each: blocks[each] for each in blocks if each is not axis}
                yield from blocked(part, others | {own: min(size, own.size)})
            return
    inner = [axis for axis in nest.axes if axis.reduced == bool(reduction)]
    room = _BODY // _operations(term, blocks) if reduction else _BODY // 4 // _operations(term, {})
    if inner:
        size = inner[-1].size
        steps = max(n for n in range(1, size + 1) if not size % n and n <= max(1, min(room, _MOST_STEPS)))
        blocks[inner[-1]] = size if steps == 1 and size <= 3 * room else steps
    axes = [part for axis in nest.axes for part in (axis.split(blocks[axis]) if axis in blocks else [axis])]
    order = sorted(axes, key=lambda axis: (axis.unrolled, axis.reduced != axis.unrolled))
    yield replace(nest, axes=[axis for axis in order if axis.size > 1]).with_weights_in_order()


def streamed_weights(term: Expr, axis: Axis) -> tuple[Expr, Access] | None:
    """Of a product of floats: the factor that stays the same along the axis, and the constants that move."""
    if term.op == "*" and not term.integer:
        for value, weight in (term.args, term.args[::-1]):
            fixed = not any(node in axis.strides for node in walk(value))
            constant = isinstance(weight, Access) and weight.buffer.values is not None and not weight.args
            if (
                fixed
                and constant
                and isinstance(weight, Access)
                and (axis.strides.get(weight) == 1 or not axis.unrolled)
            ):
                return value, weight
    return None


def _operations(term: Expr, blocks: Blocks) -> int:
    """In a body with these blocks. What does not move along an axis is done once for all of its block."""
    moving: dict[Expr, set[Axis]] = {}
    total = 0
    for node in walk(term):
        own = {axis for axis in blocks if isinstance(node, Access) and node in axis.strides}
        moving[node] = own.union(*(moving[arg] for arg in node.args))
        weight = 0 if node.op == "number" else _CALL if node.op.endswith("_of") else 1
        total += weight * math.prod(blocks[axis] for axis in moving[node])
    return max(1, total)


def _blocks(nest: Nest, term: Expr) -> Blocks:
    """On at most two axes, along each of which some operand stays the same."""
    loads = [node for node in walk(term) if isinstance(node, Access)]
    summed = [axis for axis in nest.axes if axis.reduced]
    loads = [load for load in loads if any(load in axis.strides for axis in summed)]
    axes = [
        axis for axis in nest.axes if not axis.reduced and not all(load in axis.strides for load in loads)
    ]
    most = _INTEGER_SUMS if term.integer else _FLOAT_SUMS
    if math.prod(axis.size for axis in nest.axes) < _SMALL_WORK:
        return {}
    choices = [
        dict(zip(chosen, sizes, strict=True))
        for count in range(3)
        for chosen in combinations(axes, count)
        for sizes in product(*(range(2, min(axis.size, most) + 1) for axis in chosen))
        if math.prod(sizes) <= most
    ]
    affordable = [blocks for blocks in choices if not blocks or _operations(term, blocks) <= _BODY]
    return min(affordable, key=lambda blocks: _cost(term, blocks))


def _cost(term: Expr, blocks: Blocks) -> float:
    """Instructions per point. A remainder counts as whole blocks, and a little more for its code."""
    waste = math.prod(-(-axis.size // size) * size / axis.size for axis, size in blocks.items())
    uneven = sum(bool(axis.size % size) for axis, size in blocks.items())
    operations = _operations(term, blocks) + _LOOP
    if len(blocks) == 1:
        ((axis, size),) = blocks.items()
        operations -= max(0, size - 2 * -(-size // WIDE)) * bool(streamed_weights(term, axis))
    return float(operations / math.prod(blocks.values()) * waste**0.25 * 1.03**uneven)
