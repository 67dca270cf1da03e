"""The units of work that a plan is made of. Workers import this, so it leaves DuckDB alone."""

from dataclasses import dataclass
from enum import StrEnum

from engine.ladder.cells import Cell
from engine.ladder.tiers import CPU
from engine.measure.host import Host
from store.records import EntityRecord

_MOST_CHUNKS = 16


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

    def chunk_for(self, threads: int, device: str) -> int:
        """Windows per call. `chunk` suits one core's cache; more cores need more work to be kept busy."""
        if device != CPU:
            return self.chunk * _MOST_CHUNKS
        return self.chunk * (1 if threads == 1 else min(2 * threads, _MOST_CHUNKS))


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
