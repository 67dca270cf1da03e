"""A search from its start to the runs of its finalists."""

import math
from contextlib import closing

from engine import text
from engine.api import running
from engine.data.changes import SourceChanged
from engine.detectors import registry
from engine.display.answer import Answer
from engine.ladder.cells import NO_OVERRIDES, Cell, Config
from engine.ladder.request import DEFAULT_TIMEOUT_S, MAX_SEED, Request
from engine.ladder.tiers import Tier, tier_of
from engine.mcu import toolchain
from engine.runner.slots import LocalSlots, Slots
from engine.search.goal import Goal
from engine.search.options import SearchOptions
from engine.search.searcher import Searcher
from engine.selection.missing import request_for
from store import writer
from store.errors import UserError
from store.file import StoreFile
from store.records import AuditEvent, Search


def search(file: StoreFile, answer: Answer, options: SearchOptions, tell: running.OnProgress) -> None:
    question, matrix = answer.question, answer.matrix
    _check(file, answer, options)
    started = (config.detector for config in matrix.configs if config.runtime == "onnx")
    usable = (name for name in (*registry.DEFAULTS, *started) if name in registry.names())
    names = tuple(sorted(set(options.detectors or usable)))
    goal = Goal(matrix.dataset, matrix.entities, question, names, options.seed, options.random)
    searcher = Searcher(file, goal, options.budget_s, options.trials or math.inf, DEFAULT_TIMEOUT_S)
    with closing(searcher.run(lambda: _slots(options.scheduler))) as updates:
        for progress in updates:
            tell(progress)
    finalists = searcher.ranking.finalists
    cells = tuple(
        Cell(question.dataset, entity.name, config, _tier(config, matrix.cores))
        for config in map(Config.of_trial, finalists)
        for entity in matrix.entities
    )
    record = Search(
        goal.search_id, question.dataset, question.host, question.describe(), question.rank_by.value,
        goal.basis,
        tuple(entity.name for entity in goal.entities if goal.by_labels), names, len(searcher.trials),
        max(trial.elapsed_s for trial in searcher.trials.values()),
        tuple(trial.number for trial in finalists),
    )  # fmt: skip
    numbers = ", ".join(map(str, record.finalists))
    detail = (
        f"search {goal.search_id[:8]} for {record.question}: {text.count(record.trials, 'trial')} on "
        f"{goal.basis}; finalists {numbers}"
    )
    writer.put_search(file, record, AuditEvent(question.dataset, None, "search", detail))
    running.perform(file, request_for(Request(cells=cells, scheduler=options.scheduler), question), tell)


def _check(file: StoreFile, answer: Answer, options: SearchOptions) -> None:
    file.check_writable()
    if options.trials is not None and options.trials < 1:
        raise UserError("--trials must be at least 1.")
    if not 0 <= options.seed <= MAX_SEED:
        raise UserError(f"--seed must lie between 0 and {MAX_SEED}.")
    if isinstance(answer.source_problem, SourceChanged):
        raise answer.source_problem
    if not (answer.here or options.scheduler):
        raise UserError(
            f"These runs are from {answer.question.host}.", "Search there, or give --host of this kind."
        )
    if answer.question.target:
        toolchain.require()


def _tier(config: Config, cores: int) -> Tier:
    is_a_rung = (
        config.overrides == NO_OVERRIDES and config.detector in registry.DEFAULTS and config.runtime == "onnx"
    )
    return tier_of(config.scale, 1, cores) if is_a_rung else Tier.SEARCHED


def _slots(scheduler: str | None) -> Slots:
    if scheduler is None:
        return LocalSlots()
    from engine.runner.cluster import ClusterExecutor

    cluster = ClusterExecutor(scheduler)
    cluster.hosts(False)
    return cluster
