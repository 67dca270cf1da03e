"""From single runs to `[config, entity]` arrays, with the seeds of each cell taken together."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.selection.matrix import Floats, chance_of
from engine.selection.question import Metric
from store.snapshot import Columns

_MEANS = ("wps", "e2e_wps", "latency_p99_us", "model_bytes", "memory_bytes", "delay", "fit_s")


def over_seeds(runs: Columns, configs: int, anomaly_rates: Floats) -> tuple[dict[str, Floats], NDArray[Any]]:
    """The figures, NaN where there is none; and the id of the good run with the lowest seed, or ""."""
    shape = configs, len(anomaly_rates)
    size, cells, ok = math.prod(shape), runs["config"] * shape[1] + runs["position"], runs["ok"]
    ran = np.bincount(cells, minlength=size) > 0

    def total(values: NDArray[Any]) -> Floats:
        return np.where(ran, np.bincount(cells, values, size), np.nan)

    def mean(values: Floats, fewer: int = 0) -> Floats:
        known = ~np.isnan(values)
        count = total(known) - fewer
        return total(np.where(known, values, 0)) / np.where(count > 0, count, np.nan)

    def extreme(which: np.ufunc, values: Floats) -> Floats:
        which.at(found := np.full(size, np.nan), cells, values)
        return found

    figures = {name: mean(np.where(ok, runs[name], np.nan)) for name in _MEANS}
    for metric in set(Metric) - {Metric.CAUGHT}:
        # A seed that failed counts at chance, or a detector that collapses now and then would look flawless.
        values = np.where(runs["failed"], chance_of(metric, anomaly_rates)[runs["position"]], runs[metric])
        figures[metric] = mean(values)
        figures[f"{metric}_spread"] = np.sqrt(mean(np.square(values - figures[metric][cells]), fewer=1))
    figures |= {
        "seeds": total(ok),
        "failures": total(runs["failed"]),
        "work_s": mean(runs["fit_s"] + runs["infer_s"]),
        "noisy": extreme(np.fmax, runs["noisy"]),
        "fit_threads": extreme(np.fmax, runs["fit_threads"]),
        "evaluation_version": extreme(np.fmin, runs["evaluation_version"]),
        "first_seed": extreme(np.fmin, np.where(ok, runs["seed"], np.nan)),
    }
    run_ids, ships = np.full(size, "", dtype=object), ok & (runs["seed"] == figures["first_seed"][cells])
    run_ids[cells[ships]] = runs["run_id"][ships]
    return {name: values.reshape(shape) for name, values in figures.items()}, run_ids.reshape(shape)
