"""Every detector's fit at ten times the rows and on 1,000 signals, and how its scoring memory grows."""

import importlib
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import SIZES
from benchmarks.harness import Result, synthetic
from engine import text
from engine.detectors import registry
from engine.evaluation.stored_model import scorer_for
from engine.ladder.scaling import baseline, final_params, scale_params
from engine.measure.memory import PeakMemory
from engine.runner.fitting import call_of, shape_of

STEPS = 10
"""Training is counted in steps, whatever the rows, so a few steps show how the rest of a fit grows."""


def run(data: Path | None) -> Iterator[Result]:
    workloads = [synthetic(*size) for size in SIZES]
    for name in registry.DEFAULTS:
        detector, seconds, models = registry.find(name), [], []
        module = importlib.import_module(detector.module)
        base = baseline(detector, {} if detector.refit else {"steps": STEPS})
        for workload in workloads:
            params = final_params(scale_params(detector, base, 1.0, *workload.train.rows.shape))
            start = time.perf_counter()
            models.append(module.fit(workload.train, params, 0, "cpu"))
            seconds.append(time.perf_counter() - start)
        model, rows = models[0], workloads[1].test.rows
        scorer = scorer_for(call_of(model), rows.shape[1], shape_of(model, params), model.state)
        scorer.batch(rows[:5_000])
        memory = PeakMemory()
        scorer.batch(rows[:50_000])
        remark = (
            f"{text.duration(seconds[1])} at 10× rows, {text.duration(seconds[2])} on 6,000 × 1,000; "
            f"scoring 50,000 rows after 5,000 adds {text.size(memory.grown_bytes())}"
        )
        what = f"Fit `{name}`" + ("" if detector.refit else f", {STEPS} steps")
        yield Result(what, "24,000 × 38", seconds[0], remark=remark)
