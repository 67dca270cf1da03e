"""Tensors as views of buffers, and the few kinds of stage that all operators are made of."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from engine.codegen.bounds import bounds_of
from engine.codegen.ir import (
    FLOAT,
    INT,
    Access,
    Array,
    Buffer,
    Expr,
    Loop,
    Offsets,
    Routine,
    Stage,
    Step,
    compact,
    in_order,
    number,
)
from engine.detectors.model import Skip

Formula = Callable[..., Expr]


class Quantised(NamedTuple):
    """A tensor that is (`codes` − `zero`) × `scale`. All have its shape, and the last two are constant."""

    codes: Tensor
    zero: Tensor
    scale: Tensor


@dataclass(frozen=True, eq=False)
class Tensor:
    """Its elements lie at these `offsets` of the buffer.

    Indices with `row_order` count rows in another order: index i stands for row `row_order[i]`.
    """

    buffer: Buffer
    offsets: Offsets
    advance: int = 0
    quantised: Quantised | None = None
    row_order: Offsets | None = None

    @classmethod
    def of(cls, values: ArrayLike) -> Tensor:
        array = np.asarray(values)
        return cls(Buffer.of(array), in_order(array.shape))

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: np.dtype[Any] = FLOAT, **flags: Any) -> Tensor:
        return cls(Buffer(math.prod(shape), dtype, **flags), in_order(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.offsets.shape

    @property
    def integer(self) -> bool:
        return self.buffer.dtype != FLOAT

    @property
    def is_constant(self) -> bool:
        return self.buffer.values is not None and not self.advance

    @property
    def values(self) -> Array:
        """Of a constant, with length 1 on the axes that it is broadcast along."""
        assert self.buffer.values is not None
        return np.asarray(self.buffer.values[compact(self.offsets)])

    def view(self, move: Callable[[Offsets], Array]) -> Tensor:
        parts = self.quantised and Quantised(*(part.view(move) for part in self.quantised))
        return replace(self, offsets=np.asarray(move(self.offsets)), quantised=parts)

    def __getitem__(self, key: Any) -> Tensor:
        return self.view(lambda offsets: offsets[key])

    def reshape(self, *shape: int) -> Tensor:
        return self.view(lambda offsets: offsets.reshape(shape))

    def transpose(self, *axes: int) -> Tensor:
        return self.view(lambda offsets: offsets.transpose(axes))

    def broadcast(self, shape: tuple[int, ...]) -> Tensor:
        return self.view(lambda offsets: np.broadcast_to(offsets, shape))

    def access(self, op: str, rank: int, *args: Expr) -> Access:
        offsets = compact(self.offsets.reshape((1,) * (rank - len(self.shape)) + self.shape))
        return Access(op, args, self.integer, buffer=self.buffer, offsets=offsets, advance=self.advance)

    def load(self, rank: int) -> Expr:
        if self.row_order is not None:
            raise Skip("the indices of the nearest rows can only be used to look constants up")
        if self.is_constant and (values := self.values).size and (values == values.flat[0]).all():
            return number(values.flat[0], self.integer)
        return self.access("load", rank)


class Builder:
    """`label` names the stages that are added next."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.label = ""
        self._loop: Loop | None = None

    def map(self, formula: Formula, *tensors: Tensor, dtype: np.dtype[Any] | None = None) -> Tensor:
        shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
        return self.compute(formula(*(tensor.load(len(shape)) for tensor in tensors)), shape, dtype=dtype)

    def reduce(self, how: str, axes: int, formula: Formula, *tensors: Tensor) -> Tensor:
        """Over so many last axes."""
        shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
        term = formula(*(tensor.load(len(shape)) for tensor in tensors))
        if math.prod(shape[len(shape) - axes :]) == 1:
            return self.compute(term, shape).reshape(*shape[: len(shape) - axes])
        return self.compute(Expr(how, (term,), term.integer), shape, axes)

    def compute(
        self, value: Expr, shape: tuple[int, ...], reduced: int = 0, dtype: np.dtype[Any] | None = None
    ) -> Tensor:
        outer = shape[: len(shape) - reduced]
        result = Tensor.empty(outer, dtype or (INT if value.integer else FLOAT))
        if not reduced and (found := bounds_of(value)):
            low, high = (np.broadcast_to(each, shape).ravel() for each in found)
            result.buffer.bounds = low, high
        self._add(result.reshape(*outer, *[1] * reduced), value, shape, reduced)
        return result

    def write(self, target: Tensor, source: Tensor) -> None:
        self._add(target, source.load(len(target.shape)), target.shape)

    def _add(self, target: Tensor, value: Expr, shape: tuple[int, ...], reduced: int = 0) -> None:
        if target.offsets.size:
            root = target.access("store", len(shape), value)
            self.steps.append(Stage(self.label, shape, root, reduced, self._loop))

    def routine(self, routine: Routine) -> None:
        self.steps.append(replace(routine, loop=self._loop))

    def contiguous(self, tensor: Tensor) -> Tensor:
        """As the whole of a buffer, in order."""
        if tensor.is_constant:
            return Tensor.of(np.broadcast_to(tensor.values, tensor.shape))
        copy = Tensor.empty(tensor.shape, tensor.buffer.dtype, pinned=True)
        self.write(copy, tensor)
        return copy

    def padded(self, tensor: Tensor, pads: Sequence[tuple[int, int]], filler: Tensor) -> Tensor:
        if not np.any(pads):
            return tensor
        shape = tuple(size + sum(pad) for size, pad in zip(tensor.shape, pads, strict=True))
        inner = whole = Tensor.empty(shape, tensor.buffer.dtype)
        for axis, (before, after) in enumerate(pads):
            others, stop = (slice(None),) * axis, shape[axis] - after
            self.write(inner[(*others, slice(before))], filler)
            self.write(inner[(*others, slice(stop, None))], filler)
            inner = inner[(*others, slice(before, stop))]
        self.write(inner, tensor)
        return whole

    def carry(self, states: Sequence[Tensor], values: Sequence[Tensor]) -> None:
        """Through copies, so that no state is overwritten while another's next value still needs it."""
        copies = [self.map(lambda value: value, value, dtype=value.buffer.dtype) for value in values]
        for state, copy in zip(states, copies, strict=True):
            self.write(state, copy)

    def scan(
        self,
        states: Sequence[Tensor],
        sequences: Sequence[Tensor],
        step: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    ) -> list[Tensor]:
        """As ONNX's Scan along the first axes: the last states, then the stacked other results of `step`."""
        count, kept = sequences[0].shape[0], len(states)
        if count == 1:
            results = step([*states, *(sequence[0] for sequence in sequences)])
            return [*results[:kept], *(result[None] for result in results[kept:])]
        if self._loop:
            raise Skip("the C generator has no loop within a loop")
        carried = [Tensor.empty(s.shape, INT if s.integer else FLOAT, carried=True) for s in states]
        for own, state in zip(carried, states, strict=True):
            self.write(own, state)
        items = [self._stepping(sequence) for sequence in sequences]
        self._loop = Loop(count)
        results = step([*carried, *items])
        stacks = [Tensor.empty((count, *result.shape), result.buffer.dtype) for result in results[kept:]]
        for stack, result in zip(stacks, results[kept:], strict=True):
            self.write(self._stepping(stack), result)
        self.carry(carried, results[:kept])
        self._loop = None
        return [*carried, *stacks]

    def _stepping(self, sequence: Tensor) -> Tensor:
        if (advances := compact(np.diff(sequence.offsets, axis=0))).size > 1:
            return self._stepping(self.contiguous(sequence))
        return Tensor(sequence.buffer, np.asarray(sequence.offsets[0]), int(advances.item()))
