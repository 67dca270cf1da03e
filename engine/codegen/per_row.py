"""Finds the work that concerns one row alone, so that it is not done again for each window.

Its results are kept in histories, which move up by a row with each sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.codegen.builder import Builder, Tensor
from engine.codegen.ir import (
    Access,
    Buffer,
    Expr,
    Offsets,
    Stage,
    Step,
    buffers_of,
    compact,
    in_order,
    rewrite,
)


@dataclass(frozen=True)
class _Rowwise:
    """Each element of a buffer is a column of `latest`, as that was at one of the window's `rows`."""

    latest: Buffer
    rows: Offsets
    columns: Offsets


class _Irregular(Exception):
    """A loop would no longer move through a history in equal steps."""


def split(steps: Sequence[Step], window: Tensor, row: Buffer) -> tuple[list[Step], list[Step]]:
    """What to do for each new row, and for each window."""
    try:
        return _split(steps, window, row, True)
    except _Irregular:
        return _split(steps, window, row, False)


def _split(steps: Sequence[Step], window: Tensor, row: Buffer, eager: bool) -> tuple[list[Step], list[Step]]:
    length, taking, rest = window.shape[0], Builder(), list[Step]()
    known = {window.buffer: _Rowwise(row, *np.divmod(window.offsets.ravel(), row.size))}
    written = [buffer for step in steps for buffer in buffers_of(step, "store")]
    for step in steps:
        single = isinstance(step, Stage) and eager and written.count(step.root.buffer) == 1
        if single and isinstance(step, Stage) and (own := _for_one_row(step, known)):
            taking.steps.append(own)
        else:
            rest.append(step)
    stages = [step for step in rest if isinstance(step, Stage)]
    loads = [(stage, load) for stage in stages for load in stage.accesses("load") if load.buffer in known]
    histories: dict[Buffer, tuple[Buffer, Offsets]] = {}
    for buffer in dict.fromkeys(load.buffer for _, load in loads):
        rowwise = known[buffer]
        oldest = min(
            rowwise.rows[_visited(stage, load)].min() for stage, load in loads if load.buffer is buffer
        )
        history = Tensor.empty(
            (int(length - oldest), rowwise.latest.size), buffer.dtype, name=f"history{len(histories)}"
        )
        _append(taking, history, rowwise.latest)
        histories[buffer] = history.buffer, (rowwise.rows - oldest) * rowwise.latest.size + rowwise.columns
    return taking.steps, [
        _from_histories(step, histories) if isinstance(step, Stage) else step for step in rest
    ]


def _for_one_row(stage: Stage, known: dict[Buffer, _Rowwise]) -> Stage | None:
    """The stage for the newest row, if one of its axes runs along the rows with all else alike."""
    buffer, loads = stage.root.buffer, stage.accesses("load")
    varying = [load for load in loads if load.buffer.values is None]
    fixed = (
        buffer.name or buffer.pinned or buffer.carried or stage.loop or stage.root.offsets.size < buffer.size
    )
    if fixed or not varying or any(load.args or load.buffer not in known for load in varying):
        return None
    rows, *others = (compact(known[load.buffer].rows[load.offsets]) for load in varying)
    axis = int(np.argmax(rows.shape)) if rows.ndim else 0
    if rows.size < 2 or rows.size > rows.shape[axis] or axis >= len(stage.outer):
        return None
    columns = {load: compact(known[load.buffer].columns[load.offsets]) for load in varying}
    alike = all(columns.get(load, load.offsets).shape[axis] == 1 for load in loads)
    if not (
        alike and (np.diff(rows.ravel()) == 1).all() and all(np.array_equal(rows, each) for each in others)
    ):
        return None
    shape = (*stage.shape[:axis], 1, *stage.shape[axis + 1 :])
    places = in_order(shape[: len(stage.outer)] + (1,) * stage.reduced)
    latest, order = Buffer(places.size, buffer.dtype), stage.root.offsets.ravel().argsort()

    def narrowed(access: Access) -> Expr:
        if access.op == "store":
            return replace(access, buffer=latest, offsets=places)
        if access.buffer not in known:
            return access
        return replace(access, buffer=known[access.buffer].latest, offsets=columns[access])

    root = rewrite(stage.root, narrowed)
    known[buffer] = _Rowwise(
        latest, *(np.broadcast_to(each, stage.root.offsets.shape).ravel()[order] for each in (rows, places))
    )
    return replace(stage, shape=shape, root=root)


def _append(builder: Builder, history: Tensor, latest: Buffer) -> None:
    builder.label = "Shift"
    builder.write(history[:-1], history[1:])
    if history.shape[0] > 1:
        builder.steps.insert(0, builder.steps.pop())
    builder.label = "Keep"
    builder.write(history[-1], Tensor(latest, in_order((latest.size,))))


def _visited(stage: Stage, load: Access) -> Offsets:
    """`[steps, offsets]`."""
    steps = stage.loop.steps if stage.loop and load.advance else 1
    return load.offsets.ravel() + load.advance * np.arange(steps)[:, None]


def _from_histories(stage: Stage, histories: dict[Buffer, tuple[Buffer, Offsets]]) -> Stage:
    def redirected(load: Access) -> Expr:
        if load.buffer not in histories:
            return load
        history, places = histories[load.buffer]
        advances = np.unique(np.diff(places[_visited(stage, load)], axis=0)) if load.advance else [0]
        if len(advances) > 1:
            raise _Irregular
        return replace(
            load, buffer=history, offsets=np.asarray(places[load.offsets]), advance=int(advances[0])
        )

    return replace(stage, root=rewrite(stage.root, redirected))
