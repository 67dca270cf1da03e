"""Fits a nest of loops to a stage, in which every access moves by a fixed stride on each axis."""

from dataclasses import dataclass, field, replace

import numpy as np

from engine.codegen.ir import (
    REDUCTIONS,
    Access,
    Array,
    Buffer,
    Expr,
    Offsets,
    Stage,
    compact,
    in_order,
    moved,
    rewrite,
    walk,
)

_SMALL_CONSTANT = 64


@dataclass(eq=False)
class Axis:
    """The `strides` are of each access that moves along it. An `unrolled` one is written out."""

    size: int
    strides: dict[Access, int]
    reduced: bool = False
    unrolled: bool = False

    def split(self, inner: int) -> tuple[Axis, Axis]:
        """A loop, and within it so many steps unrolled."""
        strides = {access: stride * inner for access, stride in self.strides.items()}
        return Axis(self.size // inner, strides, self.reduced), replace(self, size=inner, unrolled=True)


@dataclass(eq=False)
class Nest:
    """`starts` has each access's offset at the first point, and `buffers` those that were laid out anew."""

    root: Access
    axes: list[Axis]
    starts: dict[Access, int]
    buffers: dict[Access, Buffer] = field(default_factory=dict)

    @property
    def reduction(self) -> Expr | None:
        return next((node for node in walk(self.root) if node.op in REDUCTIONS), None)

    def part(self, axis: Axis, first: int, stop: int) -> tuple[Nest, Axis]:
        own = replace(axis, size=stop - first)
        starts = {
            access: start + first * axis.strides.get(access, 0) for access, start in self.starts.items()
        }
        return Nest(self.root, [own if each is axis else each for each in self.axes], starts), own

    def with_weights_in_order(self) -> Nest:
        """Each constant is stored as the loops read it, unless that would take more room."""
        nest = Nest(
            self.root, [replace(axis, strides=dict(axis.strides)) for axis in self.axes], dict(self.starts)
        )
        for access, start in self.starts.items():
            axes = [axis for axis in nest.axes if access in axis.strides]
            shape = tuple(axis.size for axis in axes)
            if _is_plain_constant(access) and np.prod(shape) <= access.buffer.size:
                grids = np.ix_(*(axis.strides[access] * np.arange(axis.size) for axis in axes))
                nest.buffers[access], nest.starts[access] = Buffer.of(_values(access, sum(grids) + start)), 0
                for axis, stride in zip(axes, in_order(shape).strides, strict=True):
                    axis.strides[access] = stride // 8
        return nest


def nest_of(stage: Stage) -> Nest:
    root, shape, outer = rewrite(stage.root, _without_repeats), list(stage.shape), len(stage.outer)
    while found := _axis_to_split(Stage("", (), root), shape):
        axis, inner = found

        def divided(offsets: Offsets, axis: int = axis, inner: int = inner) -> Offsets:
            both = (-1, inner) if offsets.shape[axis] > 1 else (1, 1)
            return offsets.reshape(*offsets.shape[:axis], *both, *offsets.shape[axis + 1 :])

        root, outer = moved(root, divided), outer + (axis < outer)
        shape[axis : axis + 1] = shape[axis] // inner, inner
    root = rewrite(root, _with_table)
    accesses = Stage("", (), root).accesses()
    axes = [
        Axis(size, {each: stride for each in accesses if (stride := _stride(each.offsets, at))}, at >= outer)
        for at, size in enumerate(shape)
        if size > 1
    ]
    axes.sort(key=lambda axis: (axis.reduced, -abs(axis.strides.get(root, 0))))
    return Nest(root, _joined(axes), {each: int(each.offsets.flat[0]) for each in accesses})


def _is_plain_constant(access: Access) -> bool:
    return access.buffer.values is not None and not access.args and not access.advance


def _values(access: Access, offsets: Offsets | int) -> Array:
    assert access.buffer.values is not None
    return np.asarray(access.buffer.values[offsets])


def _without_repeats(access: Access) -> Expr:
    """A constant becomes a table of its own, which never needs a second one to find its elements."""
    if not _is_plain_constant(access) or access.offsets.size > max(access.buffer.size, _SMALL_CONSTANT):
        return access
    values = compact(_values(access, access.offsets))
    if values.size == 1:
        return Expr("number", (), access.integer, values.item())
    return replace(access, buffer=Buffer.of(values), offsets=in_order(values.shape))


def _stride(offsets: Offsets, axis: int) -> int | None:
    if offsets.shape[axis] == 1:
        return 0
    steps = np.diff(offsets, axis=axis)
    return int(steps.flat[0]) if (steps == steps.flat[0]).all() else None


def _axis_to_split(stage: Stage, shape: list[int]) -> tuple[int, int] | None:
    """An axis on which an access has no stride, and the longest stretches of it on which it has."""
    for access in stage.accesses():
        offsets = access.offsets
        for axis, size in enumerate(shape):
            if _stride(offsets, axis) is None:
                last = np.moveaxis(offsets, axis, -1)
                for inner in (inner for inner in range(size // 2, 1, -1) if not size % inner):
                    if _stride(last.reshape(-1, inner), 1) is not None:
                        return axis, inner
    return None


def _with_table(access: Access) -> Expr:
    """What strides cannot give of its offsets is looked up."""
    offsets = access.offsets
    regular = [_stride(offsets, axis) is not None for axis in range(offsets.ndim)]
    if all(regular):
        return access
    table = offsets[tuple(slice(1 if own else None) for own in regular)]
    looked_up: Expr = Access("load", (), True, buffer=Buffer.of(table), offsets=in_order(table.shape))
    others = access.args if access.op == "store" else ()
    shift = looked_up + access.args[0] if access.args and not others else looked_up
    return replace(access, args=(*others, shift), offsets=compact(offsets - table))


def _joined(axes: list[Axis]) -> list[Axis]:
    """Two loops become one where every access runs on from one to the next."""
    joined: list[Axis] = []
    for axis in axes:
        onwards = {access: stride * axis.size for access, stride in axis.strides.items()}
        if joined and (joined[-1].reduced, joined[-1].strides) == (axis.reduced, onwards):
            axis = replace(axis, size=joined.pop().size * axis.size)
        joined.append(axis)
    return joined
