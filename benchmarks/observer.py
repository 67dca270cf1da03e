"""The observer's time per sample beside TranAD's, and its fit on ten hours of a synthetic drive."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

from benchmarks.harness import Result, Workload, race, synthetic, workloads
from benchmarks.harness import fitted as fitted_briefly
from benchmarks.host_c import scorers as scorers_of
from engine.data.model import Part
from engine.detectors import registry
from engine.evaluation.stored_model import scorer_for
from engine.ladder.scaling import baseline, final_params, scale_params
from engine.runner.fitting import call_of, shape_of
from engine.runtime.scorer import Scorer

ROWS = 2048
_RIVALS = "observer", "tranad"
TEN_HOURS = ((360_000, 10), (3_600_000, 19))
"""At 10 Hz and at 100 Hz."""


def fitted(name: str, train: Part, **overrides: int) -> tuple[Scorer, float]:
    detector = registry.find(name)
    params = final_params(scale_params(detector, baseline(detector, overrides), 1.0, *train.rows.shape))
    trainer, start = registry.trainer(detector, params), time.perf_counter()
    model = trainer(train, params, 0, "cpu")
    seconds = time.perf_counter() - start
    return scorer_for(call_of(model), train.rows.shape[1], shape_of(model, params), model.state), seconds


def compare(workload: Workload) -> Iterator[Result]:
    rows = max(workload.test.segments, key=len)[:ROWS]
    scorers = [fitted(name, workload.train, steps=2)[0] for name in _RIVALS]
    scorers.append(fitted("zscore", workload.train)[0])
    samples = cycle(rows)
    ours, theirs, least = race(*(lambda own=scorer: own.step(next(samples)) for scorer in scorers), rounds=9)
    yield Result(
        "observer, one sample", workload.name, ours, "tranad", theirs, 10, f"zscore: {1e6 * least:.1f} µs"
    )
    ours, theirs = race(*(partial(scorer.batch, rows) for scorer in scorers[:2]))
    yield Result(f"observer, {ROWS} rows", workload.name, ours, "tranad", theirs, 10)
    in_c = [
        scorers_of(fitted_briefly(name, workload.train, brief=True), rows.shape[1])[0] for name in _RIVALS
    ]
    ours, theirs = race(*(lambda own=scorer: own.step(next(samples)) for scorer in in_c), rounds=9)
    yield Result("observer, one sample in `c`", workload.name, ours, "tranad", theirs, 10)


def run(data: Path | None) -> Iterator[Result]:
    for workload in (synthetic(20_000, 10), *workloads(data)):
        yield from compare(workload)
    for rows, signals in TEN_HOURS:
        yield Result(
            "Fit `observer`", f"{rows:,} × {signals}", fitted("observer", synthetic(rows, signals).train)[1]
        )
