"""Places scratch buffers in one array per type, where those that are never needed together share room."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.codegen.ir import Buffer, Loop, Step, buffers_of


def place(steps: Sequence[Step]) -> tuple[dict[Buffer, int], dict[np.dtype[Any], int]]:
    """Each buffer's offset, and each array's length."""
    lives, offsets = _lives(steps), dict[Buffer, int]()
    lengths: dict[np.dtype[Any], int] = defaultdict(int)
    for buffer in sorted(lives, key=lambda buffer: -buffer.size):
        first, last = lives[buffer]
        taken = sorted(
            (offset, offset + other.size)
            for other, offset in offsets.items()
            if other.dtype == buffer.dtype and lives[other][0] <= last and first <= lives[other][1]
        )
        free = 0
        for start, stop in taken:
            if start < free + buffer.size:
                free = max(free, stop)
        offsets[buffer] = free
        lengths[buffer.dtype] = max(lengths[buffer.dtype], free + buffer.size)
    return offsets, dict(lengths)


def _lives(steps: Sequence[Step]) -> dict[Buffer, tuple[int, int]]:
    """The first and last step that need each. What enters or leaves a loop lives through all of it."""
    uses, spans = defaultdict[Buffer, list[int]](list), defaultdict[Loop | None, list[int]](list)
    for at, step in enumerate(steps):
        spans[step.loop].append(at)
        for buffer in (*buffers_of(step, "load"), *buffers_of(step, "store")):
            if buffer.values is None and not buffer.name:
                uses[buffer].append(at)
    for own in uses.values():
        if len(loops := {steps[at].loop for at in own}) > 1:
            own += [at for loop in loops if loop for at in spans[loop]]
    return {buffer: (min(own), max(own)) for buffer, own in uses.items()}
