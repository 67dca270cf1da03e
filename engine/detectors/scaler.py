"""The standardisation that detectors apply to raw rows."""

import numpy as np

from engine.data.model import Rows

LARGEST_Z = 1e15
"""z-scores are clipped here, so that their squares stay finite in float32."""


def standardiser(rows: Rows) -> tuple[Rows, Rows]:
    """Each signal's mean and scale, for `(rows - mean) / scale`. A constant signal is divided by 1."""
    mean = rows.mean(axis=0, dtype=np.float64)
    deviation = np.maximum(rows.std(axis=0, dtype=np.float64), np.finfo(np.float32).tiny)
    # Rounding can leave a constant signal with a tiny deviation, which would blow up its z-scores.
    constant = rows.max(axis=0) == rows.min(axis=0)
    return mean.astype(np.float32), np.where(constant, 1, deviation).astype(np.float32)
