"""CAN data frames in bulk: what every log reader yields, a batch at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.samples import Seconds

EXTENDED = 1 << 31
ID_MASK = (1 << 29) - 1


@dataclass(frozen=True, eq=False)
class Frames:
    """`ids` carry `EXTENDED` for 29-bit frames, as in a DBC. A row of `data` is valid up to its length.

    `skipped` counts the log's other entries, and `origin` is the Unix time of time zero, if known.
    """

    times: Seconds
    buses: NDArray[np.int64]
    ids: NDArray[np.int64]
    lengths: NDArray[np.int64]
    data: NDArray[np.uint8]
    skipped: int = 0
    origin: float | None = None
