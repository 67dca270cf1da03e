"""Merges stages, so that values pass through registers and not through memory."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.codegen.ir import (
    REDUCTIONS,
    Access,
    Buffer,
    Expr,
    Offsets,
    Stage,
    Step,
    buffers_of,
    moved,
    rewrite,
    walk,
)

Site = tuple[bool, Offsets]
"""Where a stage reads a buffer: whether inside its reduction, and at which offsets."""
_MOST_NODES = 400


def needed(steps: Sequence[Step]) -> list[Step]:
    """Those that a named buffer depends on."""
    wanted, kept = set[Buffer](), set[Step]()
    # A loop's last step feeds its first, which one pass from the end does not see.
    while True:
        before = len(kept)
        for step in reversed(steps):
            if step not in kept and any(each.name or each in wanted for each in buffers_of(step, "store")):
                kept.add(step)
                wanted.update(buffers_of(step, "load"))
        if len(kept) == before:
            return [step for step in steps if step in kept]


def fused(steps: Sequence[Step]) -> list[Step]:
    """From the last stage to the first, each moves into those that read it, where that costs nothing."""
    place, gone = {step: at for at, step in enumerate(steps)}, set[Step]()
    readers, writers = defaultdict[Buffer, set[Step]](set), defaultdict[Buffer, int](int)
    for step in steps:
        for buffer in buffers_of(step, "load"):
            readers[buffer].add(step)
        for buffer in buffers_of(step, "store"):
            writers[buffer] += 1
    for stage in reversed(steps):
        if not isinstance(stage, Stage):
            continue
        buffer = stage.root.buffer
        own = sorted(readers[buffer], key=place.__getitem__)
        if buffer.pinned or buffer.carried or writers[buffer] > 1 or not own or not _fills(stage):
            continue
        if (changed := _merged(stage, own)) and all(map(_is_safe, changed.values())):
            gone.add(stage)
            for source in buffers_of(stage, "load"):
                readers[source] = readers[source] - {stage} | changed.keys()
            for reader, new in changed.items():
                vars(reader).update(vars(new))
    return [step for step in steps if step not in gone]


def _fills(stage: Stage) -> bool:
    offsets = stage.root.offsets.ravel()
    return not stage.root.advance and np.array_equal(offsets, np.arange(stage.root.buffer.size))


def _merged(stage: Stage, readers: list[Step]) -> dict[Step, Stage]:
    buffer = stage.root.buffer
    sites = {each: _sites(each, stage) for each in readers if isinstance(each, Stage)}
    first = readers[0]
    once = (
        isinstance(first, Stage)
        and len(sites[first]) == 1
        and _reads_each_once(first, *sites[first][0], buffer)
    )
    if stage.reduced:
        alone = once and len(readers) == 1 and not buffer.name
        return (
            {first: _continued(stage, first)}
            if alone and isinstance(first, Stage) and not first.reduced
            else {}
        )
    evaluations = sum(reader.points(inside) for reader, own in sites.items() for inside, _ in own)
    value = stage.root.args[0]
    free = value.op in ("number", "load") and not value.args
    if (
        not buffer.name
        and len(sites) == len(readers)
        and all(sites.values())
        and (free or evaluations <= buffer.size)
    ):
        return {reader: _inlined(stage, reader, value) for reader in sites}
    return {first: _inlined(stage, first, stage.root)} if once and isinstance(first, Stage) else {}


def _sites(reader: Stage, source: Stage) -> list[Site]:
    """The different ones. None if any cannot be worked out in place."""
    outside = list(walk(reader.root, into_reductions=False))
    inside = [node for each in outside if each.op in REDUCTIONS for node in walk(each)]
    if reader.loop is not source.loop or len(outside) + len(inside) > _MOST_NODES:
        return []
    found: list[Site] = []
    for within, nodes in ((False, outside), (True, inside)):
        for load in nodes:
            if isinstance(load, Access) and load.buffer is source.root.buffer:
                if load.args or load.advance:
                    return []
                if not any(own == within and np.array_equal(offsets, load.offsets) for own, offsets in found):
                    found.append((within, load.offsets))
    return found


def _reads_each_once(reader: Stage, inside: bool, offsets: Offsets, buffer: Buffer) -> bool:
    return reader.points(inside) == offsets.size == buffer.size == len(np.unique(offsets))


def _inlined(source: Stage, reader: Stage, value: Expr) -> Stage:
    made: dict[tuple[tuple[int, ...], bytes], Expr] = {}

    def in_place(load: Access) -> Expr:
        if load.buffer is not source.root.buffer:
            return load
        if (key := (load.offsets.shape, load.offsets.tobytes())) not in made:
            made[key] = moved(value, lambda own: _picked(own, source.shape, load.offsets))
        return made[key]

    return replace(reader, root=rewrite(reader.root, in_place))


def _continued(reduction: Stage, reader: Stage) -> Stage:
    """The reader's work, done on each result of the reduction as it is finished."""
    buffer = reduction.root.buffer
    load = next(each for each in reader.accesses() if each.buffer is buffer)
    points = load.offsets.ravel().argsort().reshape(reduction.outer + (1,) * reduction.reduced)
    root = moved(reader.root, lambda own: _picked(own, reader.shape, points))
    return replace(
        reduction, root=rewrite(root, lambda each: reduction.root.args[0] if each.buffer is buffer else each)
    )


def _picked(offsets: Offsets, shape: tuple[int, ...], points: Offsets) -> Offsets:
    return np.asarray(np.broadcast_to(offsets, shape).ravel()[points])


def _is_safe(stage: Stage) -> bool:
    """A stage that overwrites a state may read, of all states, only the very element that it writes."""
    root = stage.root
    return not root.buffer.carried or all(
        not stage.reduced
        and load.buffer is root.buffer
        and not load.args
        and np.array_equal(load.offsets, root.offsets)
        for load in stage.accesses("load")
        if load.buffer.carried
    )
