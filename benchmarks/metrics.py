"""The metrics against TSB-AD's, and how their cost grows with rows and events."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Result, race
from benchmarks.tsb_ad import tsb_ad
from engine.data.model import Event, label_rows
from engine.measure.metrics import DEFAULT_BUFFER, quality
from engine.measure.ranges import range_scores

ROWS, EVENTS, EVENT_ROWS = 23_694, 10, 50


def recording(rows: int, count: int) -> tuple[str, NDArray[np.float64], list[Event]]:
    """Synthetic scores that are a little higher in evenly spread events."""
    starts = (rows * (2 * number + 1) // (2 * count) for number in range(count))
    events = [Event(start, start + EVENT_ROWS) for start in starts]
    scores = np.random.default_rng(0).normal(size=rows) + label_rows(events, rows)
    return f"{rows:,} rows, {count:,} events", scores, events


def against_tsb_ad(rows: int, count: int) -> Result:
    name, scores, events = recording(rows, count)
    labels = label_rows(events, rows).astype(int)
    generate_curve = tsb_ad("evaluation.basic_metrics").generate_curve
    volumes: list[float] = []

    def peer() -> None:
        volumes[:] = generate_curve(labels, scores, DEFAULT_BUFFER)[-2:]

    ours, theirs = race(lambda: quality(scores, events), peer)
    found = quality(scores, events)
    gap = np.abs(np.subtract(volumes, (found.vus_roc, found.vus_pr))).max()
    return Result("VUS-PR and VUS-ROC", name, ours, "TSB-AD", theirs, 50, f"values differ by {gap:.0e}")


def ranges_against_tsb_ad(rows: int, count: int) -> Result:
    name, scores, events = recording(rows, count)
    labels, grader = label_rows(events, rows), tsb_ad("evaluation.basic_metrics").basic_metricor()
    values: list[float] = []

    def peer() -> None:
        values[:] = (
            each(labels.astype(int), scores) for each in (grader.metric_RF1, grader.metric_Affiliation)
        )

    ours, theirs = race(lambda: range_scores(scores, labels), peer)
    gap = np.abs(np.subtract(values, range_scores(scores, labels))).max()
    return Result(
        "Range-F1 and affiliation-F1", name, ours, "TSB-AD", theirs, 50, f"values differ by {gap:.0e}"
    )


def alone(rows: int, count: int) -> Result:
    name, scores, events = recording(rows, count)
    return Result("All six metrics", name, *race(lambda: quality(scores, events)))


def run(data: Path | None) -> Iterator[Result]:
    yield against_tsb_ad(ROWS, EVENTS)
    yield against_tsb_ad(ROWS, 3 * EVENTS)
    yield ranges_against_tsb_ad(ROWS, EVENTS)
    for factor in (10, 100):
        yield alone(factor * ROWS, factor * EVENTS)
    yield alone(10 * ROWS, 100 * EVENTS)
