"""The units of work that a plan is made of. Workers import this, so it leaves DuckDB alone."""

from dataclasses import dataclass
from enum import StrEnum

from engine.ladder.cells import Cell
from engine.measure.host import Host
from store.records import EntityRecord


class Blob(StrEnum):
    """The purposes of a run's files."""

    GRAPH = "graph"
    WEIGHTS = "weights"
    HELD_OUT = "held-out"
    SCORES = "scores"


@dataclass(frozen=True)
class Fitted:
    """A fitted model: its files by purpose, its shape, and how it was fitted."""

    blobs: dict[str, str]
    window: int
    delay: int
    chunk: int
    parameters: int | None
    fit_s: float
    threads: int
    device: str
    limits: dict[str, int]


@dataclass(frozen=True)
class Task:
    run_id: str
    cell: Cell
    entity: EntityRecord
    buffer: int


@dataclass(frozen=True)
class Job:
    """One model and the runs that measure it. It is fitted as for its first task, unless it is `fitted`."""

    fit_key: str
    host: Host
    tasks: tuple[Task, ...]
    fitted: Fitted | None = None

    @property
    def lead(self) -> Cell:
        return self.tasks[0].cell
