"""The runs that a question still lacks, and how long they would take."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.ladder.cells import Cell, Config
from engine.ladder.estimate import Estimator
from engine.ladder.tiers import CPU, LADDER_SCALES, tier_of
from engine.selection.matrix import ResultMatrix, mean


@dataclass(frozen=True)
class MissingRuns:
    """One configuration, and the entities on which it has no run, or one that has to be renewed."""

    config: Config
    entities: tuple[str, ...]


def missing_runs(matrix: ResultMatrix, budget: int) -> list[MissingRuns]:
    threads, names = min(budget, matrix.cores), np.array([entity.name for entity in matrix.entities], object)
    wanted: dict[tuple[object, ...], Config] = {}
    for detector, overrides, runtime in matrix.expected:
        for scale in LADDER_SCALES:
            config = Config(detector, overrides, scale, runtime, threads)
            wanted.setdefault(matrix.model_of(config), config)
    stored, runnable = matrix.representatives, set(matrix.expected)
    found = [MissingRuns(config, tuple(names)) for model, config in wanted.items() if model not in stored]
    unsettled = np.asarray(~matrix.settled.all(axis=1)).tolist()
    for model, at in stored.items():
        config = matrix.configs[at]
        within = config.device == CPU and config.threads <= budget
        if unsettled[at] and within and (config.detector, config.overrides, config.runtime) in runnable:
            lacking = ~matrix.settled[at] & (matrix.ran[at] | (model in wanted))
            found += [MissingRuns(config, tuple(names[lacking]))] if lacking.any() else []
    return found


def cells(matrix: ResultMatrix, missing: Iterable[MissingRuns]) -> list[Cell]:
    return [
        Cell(
            matrix.dataset.name,
            entity,
            each.config,
            tier_of(each.config.scale, each.config.threads, matrix.cores),
        )
        for each in missing
        for entity in each.entities
    ]


def estimates_s(matrix: ResultMatrix, missing: Iterable[MissingRuns]) -> list[float]:
    estimator, fitted = Estimator(), set()
    for config, seconds in zip(matrix.configs, mean(matrix["work_s"]).tolist(), strict=True):
        if not np.isnan(seconds):
            estimator.observe(config, seconds)
            fitted.add(matrix.model_of(config)[:2])
    models = len({entity.train_blob for entity in matrix.entities})
    found = []
    for each in missing:
        own = min(models, len(each.entities))
        first = estimator.seconds(each.config, matrix.model_of(each.config)[:2] not in fitted)
        found.append(own * first + (len(each.entities) - own) * estimator.seconds(each.config, False, False))
    return found
