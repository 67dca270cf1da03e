"""Times a scorer in a batch and one sample at a time.

This file needs only NumPy. It is exported with every model, so a board times itself as the host did.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from engine.runtime.scorer import Scorer

Segments = Sequence[NDArray[np.float32]]

BLOCK_S = 0.1
MOST_BLOCKS = 5
BATCH_BUDGET_S = 0.75
NOISY_SPREAD = 0.10
STARVED_CPU_RATIO = 0.85
"""Below this, other programs had the core for part of the time: the timing is steady perhaps, but slow."""
P99_CALLS = 662
"""MLPerf's count for estimating a 99th percentile."""
STREAM_ENOUGH_S, STREAM_LIMIT_S = 0.15, 3.0
_WARM_UP_CALLS = 30


@dataclass(frozen=True)
class Timing:
    """`spread` is the blocks' interquartile range over their median; one block has none."""

    n_scored: int
    infer_s: float
    blocks: int
    spread: float | None
    latency_p50_us: float
    latency_p99_us: float
    latency_max_us: float
    latency_calls: int
    timed_s: float
    cpu_ratio: float

    @property
    def wps(self) -> float:
        return self.n_scored / self.infer_s

    @property
    def noisy(self) -> bool:
        return (self.spread or 0) > NOISY_SPREAD or self.cpu_ratio < STARVED_CPU_RATIO


def windows_in(segments: Segments, window: int) -> int:
    return sum(max(0, len(segment) - window + 1) for segment in segments)


def warm_up_stream(scorer: "Scorer", segments: Segments) -> None:
    for row in max(segments, key=len)[: scorer.window + _WARM_UP_CALLS]:
        scorer.step(row)
    scorer.end_segment()


def measure(scorer: "Scorer", segments: Segments) -> tuple[Timing, NDArray[np.float64]]:
    """The timing, and the scores of a timed pass. At least one segment must hold a window."""
    scorer.batch(max(segments, key=len)[: 2 * scorer.chunk + scorer.window])
    warm_up_stream(scorer, segments)
    cpu, wall = time.process_time(), time.perf_counter()
    calls = np.sort(list(_stream(scorer, segments))) / 1e3
    blocks, scores = _batch(scorer, segments)
    cpu_s, timed_s = time.process_time() - cpu, time.perf_counter() - wall
    low, median, high = np.percentile(blocks, [25, 50, 75]).tolist()
    p99 = np.quantile(calls, 0.99, method="inverted_cdf") if len(calls) >= P99_CALLS else calls[-1]
    timing = Timing(
        n_scored=windows_in(segments, scorer.window),
        infer_s=median,
        blocks=len(blocks),
        spread=(high - low) / median if len(blocks) > 1 else None,
        latency_p50_us=float(np.median(calls)),
        latency_p99_us=float(p99),
        latency_max_us=float(calls[-1]),
        latency_calls=len(calls),
        timed_s=timed_s,
        cpu_ratio=cpu_s / timed_s,
    )
    return timing, scores


def _batch(scorer: "Scorer", segments: Segments) -> tuple[list[float], NDArray[np.float64]]:
    """Seconds per pass in each block."""
    blocks: list[float] = []
    spent = 0.0
    while len(blocks) < MOST_BLOCKS and spent < BATCH_BUDGET_S:
        passes, elapsed, start = 0, 0.0, time.perf_counter()
        while elapsed < BLOCK_S:
            scores = [scorer.batch(segment) for segment in segments]
            passes, elapsed = passes + 1, time.perf_counter() - start
        blocks.append(elapsed / passes)
        spent += elapsed
    return blocks, np.concatenate(scores)


def _stream(scorer: "Scorer", segments: Segments) -> Iterator[int]:
    """Nanoseconds of each call that gave a score, on consecutive rows from the start."""
    clock, calls, spent = time.perf_counter_ns, 0, 0
    for segment in segments:
        for row in segment:
            start = clock()
            score = scorer.step(row)
            elapsed = clock() - start
            if score is not None:
                yield elapsed
                calls, spent = calls + 1, spent + elapsed
                if spent > 1e9 * (STREAM_ENOUGH_S if calls >= P99_CALLS else STREAM_LIMIT_S):
                    scorer.end_segment()
                    return
        scorer.end_segment()
