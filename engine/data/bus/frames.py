"""CAN data frames in bulk: what every log reader yields, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.data.samples import Seconds

EXTENDED = 1 << 31
ID_MASK = (1 << 29) - 1
LARGEST_STANDARD_ID = 0x7FF
Bytes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Frames:
    """`ids` carry `EXTENDED` for 29-bit frames, as in a DBC. A row of `data` is valid up to its length.

    `skipped` counts the log's other entries, and `origin` is the Unix time of time zero, if known.
    """

    times: Seconds
    buses: NDArray[np.int64]
    ids: NDArray[np.int64]
    lengths: NDArray[np.int64]
    data: Bytes
    skipped: int = 0
    origin: float | None = None


def stacked(payloads: Sequence[bytes]) -> tuple[NDArray[np.int64], Bytes]:
    """The payloads' lengths, and the payloads as rows, padded with zeros."""
    lengths = np.fromiter(map(len, payloads), np.int64, len(payloads))
    width = int(lengths.max(initial=1))
    return lengths, np.array(payloads, dtype=f"S{width}").view(np.uint8).reshape(len(payloads), width)


def frames_of(
    times: ArrayLike,
    buses: ArrayLike,
    ids: ArrayLike,
    payloads: Sequence[bytes],
    skipped: int = 0,
    origin: float | None = None,
) -> Frames:
    numbers = np.asarray(buses, np.int64), np.asarray(ids, np.int64)
    return Frames(np.asarray(times, np.float64), *numbers, *stacked(payloads), skipped, origin)
