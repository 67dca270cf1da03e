"""Command lines for the user to run next. Nothing here runs them."""

import shlex

from engine.data.source import IN_MEMORY
from engine.data.stored import source_of
from engine.ladder.cells import Cell
from engine.ladder.tiers import SCALE
from engine.selection.ecu import PARTS
from engine.selection.question import Question
from store.records import DatasetRecord


def command_for_missing(question: Question, db: str) -> str:
    """To run on a host of the question's kind."""
    name = question.ecu.name if question.ecu and question.target else None
    ecu = [f"--ecu={name if name in PARTS else 'PROFILE.toml'}"] if name else []
    return shlex.join(
        ["engine", "select", f"--db={db}", f"--dataset={question.dataset}", f"--host={question.host}",
         f"--threads={question.threads}", *ecu, "--run-missing"]
    )  # fmt: skip


def command_for_cell(dataset: DatasetRecord, cell: Cell) -> str | None:
    """The command that makes this one run again, in a store of its own. There is none for a frame."""
    source, config = source_of(dataset), cell.config
    if source.path == IN_MEMORY:
        return None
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
