"""The form between a graph and C: stages that each compute an expression at every point of a box.

An access does not hold a formula for its offset, but an array with the offset at each point. So moving
data about is NumPy on those arrays, and loops are fitted to them only at the end.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Offsets = NDArray[np.int64]
FLOAT, INT = np.dtype(np.float32), np.dtype(np.int32)
REDUCTIONS = ("sum", "highest", "lowest")


@dataclass(eq=False)
class Buffer:
    """Constant if it has `values`. With a `name` it is a member of the monitor's state, and else scratch.

    A `pinned` one keeps its layout. A `carried` one is read and then overwritten, step after step.
    `bounds` are the least and the greatest that each element can be.
    """

    size: int
    dtype: np.dtype[Any] = FLOAT
    values: Array | None = None
    name: str = ""
    pinned: bool = False
    carried: bool = False
    bounds: tuple[Array, Array] | None = None

    @classmethod
    def of(cls, values: Array) -> Buffer:
        dtype = FLOAT if values.dtype.kind == "f" else narrowest(values)
        with np.errstate(over="ignore"):
            return cls(values.size, dtype, values.astype(dtype).ravel())


@dataclass(frozen=True, eq=False)
class Expr:
    """`op` is `number`, a reduction, an operator of C, or a function of the template `functions.c`."""

    op: str
    args: tuple[Expr, ...] = ()
    integer: bool = False
    number: float = 0

    def __add__(self, other: Expr | float) -> Expr:
        return apply("+", self, other)

    def __sub__(self, other: Expr | float) -> Expr:
        return apply("-", self, other)

    def __mul__(self, other: Expr | float) -> Expr:
        return apply("*", self, other)

    def __truediv__(self, other: Expr | float) -> Expr:
        return apply("quotient" if self.integer else "/", self, other)

    def __neg__(self) -> Expr:
        return apply("negative", self)


@dataclass(frozen=True, eq=False, kw_only=True)
class Access(Expr):
    """A `load`, whose argument, if any, is added to the offset; or a `store` of its argument, which it gives.

    Within a `Loop`, each step moves it on by `advance`.
    """

    buffer: Buffer
    offsets: Offsets
    advance: int = 0


@dataclass(frozen=True, eq=False)
class Loop:
    steps: int


@dataclass(eq=False)
class Stage:
    """The last `reduced` axes of the `shape` are those of its reduction, of which it has at most one."""

    label: str
    shape: tuple[int, ...]
    root: Access
    reduced: int = 0
    loop: Loop | None = None

    @property
    def outer(self) -> tuple[int, ...]:
        return self.shape[: len(self.shape) - self.reduced]

    def accesses(self, op: str = "") -> list[Access]:
        return [each for each in walk(self.root) if isinstance(each, Access) and op in ("", each.op)]

    def points(self, in_reduction: bool) -> int:
        return math.prod(self.shape if in_reduction else self.outer)


@dataclass(eq=False)
class Routine:
    """What is no box, such as a search: the body of a C function of these buffers, and what it calls."""

    label: str
    body: str
    reads: dict[str, Buffer]
    writes: dict[str, Buffer]
    work: int
    preamble: str = ""
    loop: Loop | None = None


Step = Stage | Routine


def buffers_of(step: Step, op: str) -> list[Buffer]:
    """Those that it has a `load` or a `store` of."""
    if isinstance(step, Routine):
        return list((step.reads if op == "load" else step.writes).values())
    return list(dict.fromkeys(access.buffer for access in step.accesses(op)))


def number(value: float, integer: bool = False) -> Expr:
    return Expr("number", (), integer, int(value) if integer else float(value))


def apply(op: str, *args: Expr | float, integer: bool | None = None) -> Expr:
    """Plain numbers take the type of the last expression, and so does the result unless it is given."""
    like = next((arg.integer for arg in reversed(args) if isinstance(arg, Expr)), False)
    own = tuple(arg if isinstance(arg, Expr) else number(arg, like) for arg in args)
    return Expr(op, own, like if integer is None else integer)


def walk(root: Expr, into_reductions: bool = True) -> Iterator[Expr]:
    """Each node once, after its arguments."""
    seen, stack = {root}, [(root, iter(root.args if into_reductions or root.op not in REDUCTIONS else ()))]
    while stack:
        if (arg := next(stack[-1][1], None)) is None:
            yield stack.pop()[0]
        elif arg not in seen:
            seen.add(arg)
            stack.append((arg, iter(arg.args if into_reductions or arg.op not in REDUCTIONS else ())))


def rewrite(root: Expr, change: Callable[[Access], Expr]) -> Any:
    """With each access changed, after its own arguments."""
    made: dict[Expr, Expr] = {}
    for node in walk(root):
        args = tuple(made[arg] for arg in node.args)
        own = node if args == node.args else replace(node, args=args)
        made[node] = change(own) if isinstance(own, Access) else own
    return made[root]


def moved(root: Expr, move: Callable[[Offsets], Offsets]) -> Any:
    return rewrite(root, lambda access: replace(access, offsets=compact(move(access.offsets))))


def compact(values: Array) -> Array:
    """With length 1 on each axis along which nothing changes."""
    for axis, size in enumerate(values.shape):
        first = values[(slice(None),) * axis + (slice(1),)]
        if size > 1 and (not values.strides[axis] or (values == first).all()):
            values = first
    return values


def in_order(shape: tuple[int, ...]) -> Offsets:
    return np.arange(math.prod(shape), dtype=np.int64).reshape(shape)


def narrowest(values: Array) -> np.dtype[Any]:
    low, high = (int(values.min()), int(values.max())) if values.size else (0, 0)
    kinds = (np.int8, np.uint8, np.int16, np.uint16)
    return next((np.dtype(k) for k in kinds if np.iinfo(k).min <= low and high <= np.iinfo(k).max), INT)
