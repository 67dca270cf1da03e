"""The runs that a question still lacks, how long they would take, and the commands that make them."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.data.stored import source_of
from engine.detectors import registry
from engine.ladder.cells import Cell, Config
from engine.ladder.estimate import Estimator
from engine.ladder.tiers import CPU, LADDER_SCALES, SCALE, tier_of
from engine.measure.host import this_host
from engine.selection.grid import Grid, mean
from store.records import DatasetRecord


@dataclass(frozen=True)
class Missing:
    """One configuration, and the entities on which it has no run."""

    config: Config
    entities: tuple[str, ...]


def missing_runs(grid: Grid, budget: int) -> list[Missing]:
    threads = min(budget, grid.cores)
    defaults = [Config(name, runtime=registry.find(name).runtimes[0].value) for name in registry.DEFAULTS]
    started = [
        config for config in grid.configs if config.device == CPU and registry.is_installed(config.detector)
    ]
    variants = dict.fromkeys(
        (config.detector, config.overrides, config.runtime) for config in defaults + started
    )
    names = np.array([entity.name for entity in grid.entities], dtype=object)
    index = {config: at for at, config in enumerate(grid.configs)}
    complete = np.asarray(grid.ran.all(axis=1)).tolist()
    found = []
    for detector, overrides, runtime in variants:
        for scale in LADDER_SCALES:
            config = Config(detector, overrides, scale, runtime, threads)
            if config not in index or detector in grid.outdated:
                found.append(Missing(config, tuple(names)))
            elif not complete[index[config]]:
                found.append(Missing(config, tuple(names[~grid.ran[index[config]]])))
    return found


def count(missing: Iterable[Missing]) -> int:
    return sum(len(gap.entities) for gap in missing)


def can_run_here(grid: Grid) -> bool:
    return grid.host == this_host().name


def cells(grid: Grid, missing: Iterable[Missing]) -> list[Cell]:
    return [
        Cell(grid.dataset.name, entity, gap.config, tier_of(gap.config.scale, gap.config.threads, grid.cores))
        for gap in missing
        for entity in gap.entities
    ]


def estimate_s(grid: Grid, missing: Iterable[Missing]) -> float:
    return sum(estimates_s(grid, missing))


def estimates_s(grid: Grid, missing: Iterable[Missing]) -> list[float]:
    estimator, fitted = Estimator(), set()
    for config, seconds in zip(grid.configs, mean(grid["work_s"]).tolist(), strict=True):
        if not np.isnan(seconds):
            estimator.observe(config, seconds)
            fitted.add(_model(config))
    return [
        estimator.seconds(gap.config, _model(gap.config) not in fitted) * len(gap.entities) for gap in missing
    ]


def _model(config: Config) -> tuple[str, str, float]:
    return config.detector, config.overrides, config.scale


def command_for_missing(grid: Grid, budget: int, db: str) -> str:
    """To run on a host of the grid's kind."""
    return shlex.join(
        ["engine", "select", f"--db={db}", f"--dataset={grid.dataset.name}", f"--host={grid.host}",
         f"--threads={budget}", "--run-missing"]
    )  # fmt: skip


def command_for_cell(dataset: DatasetRecord, cell: Cell) -> str:
    """The command that makes this one run again, in a store of its own."""
    source, config = source_of(dataset), cell.config
    words = ["engine", "run", source.path, f"--name={dataset.name}"]
    for name, value in source.options.given.items():
        flag, items = f"--{name.replace('_', '-')}", value if isinstance(value, tuple) else [value]
        words += [flag] if value is True else [f"{flag}={item}" for item in items]
    on_ladder = cell.tier in SCALE
    words += [f"--entities={cell.entity}", f"--detectors={config.detector}"]
    words += [f"--set={config.detector}.{setting}" for setting in config.settings]
    words += (
        [f"--tiers={cell.tier}"] if on_ladder else [f"--scales={config.scale}", f"--threads={config.threads}"]
    )
    return shlex.join([*words, f"--runtimes={config.runtime}", f"--seeds={cell.seed}", "--db=again.duckdb"])
