"""Times a scorer in a batch and one sample at a time.

This file needs only NumPy. It is exported with every model, so a board times itself as the host did.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from engine.runtime.scorer import Scorer
if TYPE_CHECKING or __package__:
    from engine.runtime import stopwatch
else:
    import stopwatch

Segments = Sequence[NDArray[np.float32]]

BLOCK_S = 0.1
FEWEST_BLOCKS, MOST_BLOCKS = 3, 12
NOISY_SPREAD = 0.10
MOST_QUEUED = 0.10
"""Threads wait for one another, so the time that one of several lost to other programs cannot be taken out.
"""
STARVED_CPU_RATIO = 0.85
P99_CALLS = 662
"""MLPerf's count for estimating a 99th percentile."""
STREAM_ENOUGH_S, STREAM_LIMIT_S = 0.05, 3.0
_WARM_UP_CALLS = 30


@dataclass(frozen=True)
class Timing:
    """A pass over `n_scored` windows took `infer_s`. `spread` is the blocks' quartile range over that.

    `noisy` says what disturbed it, if anything did.
    """

    n_scored: int
    infer_s: float
    blocks: int
    spread: float
    latency_p50_us: float
    latency_p99_us: float
    latency_max_us: float
    latency_calls: int
    timed_s: float
    cpu_ratio: float
    noisy: str

    @property
    def wps(self) -> float:
        return self.n_scored / self.infer_s


def windows_in(segments: Segments, first_score: int) -> int:
    return sum(max(0, len(segment) - first_score + 1) for segment in segments)


def warm_up_stream(scorer: "Scorer", segments: Segments) -> None:
    for row in max(segments, key=len)[: scorer.first_score + _WARM_UP_CALLS]:
        scorer.step(row)
    scorer.end_segment()


def measure(scorer: "Scorer", segments: Segments, threads: int = 1) -> tuple[Timing, NDArray[np.float64]]:
    """The timing, and the scores of a timed pass over the first rows. A segment must give a score."""
    whole, watch = stopwatch.Stopwatch(), stopwatch.Stopwatch()
    # The caller's own time is the detector's only if no other thread works for it.
    watch.exact = corrected = watch.exact and threads == 1
    warm_up_stream(scorer, segments)
    sample = _sample(scorer, segments, watch)
    queued, cpu, wall = stopwatch.queued_s(), time.process_time(), time.perf_counter()
    whole.start()
    calls = np.sort(list(_stream(scorer, segments, watch))) * 1e6
    blocks, scores = _batch(scorer, sample, watch)
    timed_s, cpu_s, wall_s = whole.seconds(), time.process_time() - cpu, time.perf_counter() - wall
    queued_share, spread = (stopwatch.queued_s() - queued) / wall_s, _spread(blocks)
    noisy = ""
    if not corrected and (queued_share > MOST_QUEUED or cpu_s / wall_s < STARVED_CPU_RATIO):
        noisy = "other programs had its cores"
    elif spread > NOISY_SPREAD:
        noisy = f"its blocks differ by {spread:.0%}"
    p99 = np.quantile(calls, 0.99, method="inverted_cdf") if len(calls) >= P99_CALLS else calls[-1]
    timing = Timing(
        n_scored=windows_in(sample, scorer.first_score),
        infer_s=float(np.median(blocks)),
        blocks=len(blocks),
        spread=spread,
        latency_p50_us=float(np.median(calls)),
        latency_p99_us=float(p99),
        latency_max_us=float(calls[-1]),
        latency_calls=len(calls),
        timed_s=timed_s,
        cpu_ratio=cpu_s / (timed_s if corrected else wall_s),
        noisy=noisy,
    )
    return timing, scores


def _sample(scorer: "Scorer", segments: Segments, watch: "stopwatch.Stopwatch") -> Segments:
    """The first rows, in their segments, that take about a block to score. This is the warm-up, too."""
    probe = max(segments, key=len)[: scorer.chunk + scorer.first_score - 1]
    for _ in range(2):
        watch.start()
        scorer.batch(probe)
    chunks = np.ceil(1.1 * BLOCK_S / watch.seconds())
    sample, wanted = [], int(chunks) * windows_in([probe], scorer.first_score)
    for segment in segments:
        sample.append(segment[: wanted + scorer.first_score - 1])
        if (wanted := wanted - windows_in(sample[-1:], scorer.first_score)) <= 0:
            break
    return sample


def _spread(blocks: list[float]) -> float:
    low, median, high = np.percentile(blocks, [25, 50, 75]).tolist()
    return float((high - low) / median)


def _batch(
    scorer: "Scorer", segments: Segments, watch: "stopwatch.Stopwatch"
) -> tuple[list[float], NDArray[np.float64]]:
    """Seconds per pass in each block. While the last blocks disagree, more are taken in their place."""
    blocks: list[float] = []
    while len(blocks) < MOST_BLOCKS:
        passes, elapsed = 0, 0.0
        watch.start()
        while elapsed < BLOCK_S:
            scores = [scorer.batch(segment) for segment in segments]
            passes, elapsed = passes + 1, watch.seconds()
        blocks.append(elapsed / passes)
        if len(blocks) >= FEWEST_BLOCKS and _spread(blocks[-FEWEST_BLOCKS:]) <= NOISY_SPREAD:
            return blocks[-FEWEST_BLOCKS:], np.concatenate(scores)
    return blocks, np.concatenate(scores)


def _stream(scorer: "Scorer", segments: Segments, watch: "stopwatch.Stopwatch") -> Iterator[float]:
    """Seconds of each call that gave a score, on consecutive rows from the start, and round again.

    Where the watch cannot take out what the scheduler did, a call in which it took a core is left out.
    """
    calls, spent, shortest = 0, 0.0, np.inf
    for segment in cycle(segment for segment in segments if len(segment) >= scorer.first_score):
        for row in segment:
            before = 0 if watch.exact else stopwatch.preemptions()
            watch.start()
            score = scorer.step(row)
            elapsed = watch.seconds()
            if score is None:
                continue
            spent, shortest = spent + elapsed, min(shortest, elapsed)
            if watch.exact or stopwatch.preemptions() == before:
                calls += 1
                yield elapsed
            if spent > (STREAM_ENOUGH_S if calls >= P99_CALLS else STREAM_LIMIT_S):
                scorer.end_segment()
                yield from [shortest] * (not calls)
                return
        scorer.end_segment()
