"""The standardisation that detectors apply to raw rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Rows

LARGEST_Z = 1e15
"""z-scores are clipped here, so that their squares stay finite in float32."""
MOVED_CONSTANT_Z = 10.0
"""A signal that was constant in training has no scale but its unit. So any move of it counts the same."""
_BLOCK_VALUES = 2_000_000
_NO_SCALE = np.float32(1e-30)


def in_blocks(rows: Rows) -> list[Rows]:
    """For sums in float64, which would otherwise take a copy of twice the table's size."""
    return np.array_split(rows, 1 + min(len(rows) - 1, rows.size // _BLOCK_VALUES))


class Standardiser(NamedTuple):
    """Per signal: a z-score is `(value - mean) / scale`, clipped at ± `limit`."""

    mean: Rows
    scale: Rows
    limit: Rows

    @classmethod
    def of(cls, rows: Rows) -> Standardiser:
        mean = rows.mean(axis=0, dtype=np.float64)
        squares = np.sum([np.square(block - mean).sum(axis=0) for block in in_blocks(rows)], axis=0)
        deviation = np.maximum(np.sqrt(squares / len(rows)), np.finfo(np.float32).tiny)
        # Rounding can leave a constant signal with a tiny deviation and a mean that is not its value.
        constant = rows.max(axis=0) == rows.min(axis=0)
        # A difference that overflows is clipped to about what it would have been.
        limit = np.minimum(LARGEST_Z, 2 * float(np.finfo(np.float32).max) / deviation)
        return cls(
            np.where(constant, rows[0], mean).astype(np.float32),
            np.where(constant, _NO_SCALE, deviation).astype(np.float32),
            np.where(constant, MOVED_CONSTANT_Z, limit).astype(np.float32),
        )

    @property
    def constant(self) -> NDArray[np.bool_]:
        return np.asarray(self.scale == _NO_SCALE)

    def __call__(self, rows: Rows) -> Rows:
        with np.errstate(over="ignore"):
            z: Rows = rows - self.mean
            z /= self.scale
        return z.clip(-self.limit, self.limit, out=z)
