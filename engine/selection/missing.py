"""The runs that a question still lacks, and how long they would take."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from engine.ladder.cells import Cell, Config
from engine.ladder.estimate import COUNTING_S, Estimator
from engine.ladder.request import Request
from engine.ladder.tiers import LADDER_SCALES, tier_of
from engine.selection.matrix import ResultMatrix, mean
from engine.selection.question import Question


@dataclass(frozen=True)
class MissingRuns:
    """One configuration, and the entities on which it has no run, or one that has to be renewed.

    With `cost_only`, the runs are there and lack only their cost on the question's microcontroller.
    """

    config: Config
    entities: tuple[str, ...]
    cost_only: bool = False


def missing_runs(matrix: ResultMatrix, question: Question) -> list[MissingRuns]:
    budget, found = question.threads, list(_missing_runs(matrix, question.threads))
    if not matrix.firmware:
        return found
    lacking = matrix.firmware.lacking(matrix.ok) & matrix.settled
    for at in matrix.representatives.values():
        config = matrix.configs[at]
        if config.is_within(budget) and lacking[at].any() and _is_runnable(matrix, config):
            names = (entity.name for entity, own in zip(matrix.entities, lacking[at], strict=True) if own)
            found.append(MissingRuns(config, tuple(names), cost_only=True))
    return found


def _is_runnable(matrix: ResultMatrix, config: Config) -> bool:
    return (config.detector, config.overrides, config.runtime) in matrix.runnable


@lru_cache(maxsize=1)
def _missing_runs(matrix: ResultMatrix, budget: int) -> list[MissingRuns]:
    threads, names = min(budget, matrix.cores), np.array([entity.name for entity in matrix.entities], object)
    wanted: dict[tuple[object, ...], Config] = {}
    for detector, overrides, runtime in matrix.expected:
        for scale in LADDER_SCALES:
            config = Config(detector, overrides, scale, runtime, threads)
            wanted.setdefault(matrix.model_of(config), config)
    stored = matrix.representatives
    found = [MissingRuns(config, tuple(names)) for model, config in wanted.items() if model not in stored]
    unsettled = np.asarray(~matrix.settled.all(axis=1)).tolist()
    for model, at in stored.items():
        config = matrix.configs[at]
        within = config.is_within(budget)
        if unsettled[at] and within and _is_runnable(matrix, config) and config not in matrix.searched:
            lacking = ~matrix.settled[at] & (matrix.ran[at] | (model in wanted))
            found += [MissingRuns(config, tuple(names[lacking]))] if lacking.any() else []
    return found


def cells(matrix: ResultMatrix, missing: Iterable[MissingRuns]) -> list[Cell]:
    """With the seed that ships, or 0 where there is no good run."""
    places = {entity.name: at for at, entity in enumerate(matrix.entities)}
    seeds = dict(zip(matrix.configs, np.nan_to_num(matrix["first_seed"]).astype(int).tolist(), strict=True))
    return [
        Cell(
            matrix.dataset.name,
            entity,
            each.config,
            tier_of(each.config.scale, each.config.threads, matrix.cores),
            seeds[each.config][places[entity]] if each.config in seeds else 0,
        )
        for each in missing
        for entity in each.entities
    ]


def request_for(request: Request, question: Question) -> Request:
    """With the costs that an answer about a microcontroller needs."""
    if not question.target:
        return request
    return replace(request, targets=(question.target.name,), most_flash=question.most_flash)


def estimates_s(matrix: ResultMatrix, missing: Iterable[MissingRuns]) -> list[float]:
    estimator, fitted = Estimator.of(matrix.entities), set()
    for config, seconds in zip(matrix.configs, mean(matrix["work_s"]).tolist(), strict=True):
        if not np.isnan(seconds):
            estimator.observe(config, seconds)
            fitted.add(matrix.model_of(config)[:2])
    models = len({entity.train_blob for entity in matrix.entities})
    found = []
    for each in missing:
        own, needs_fit = min(models, len(each.entities)), matrix.model_of(each.config)[:2] not in fitted
        running = estimator.seconds_for(each.config, own, len(each.entities), needs_fit)
        found.append(running * (not each.cost_only) + own * COUNTING_S * bool(matrix.firmware))
    return found
