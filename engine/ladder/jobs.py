"""The units of work that a plan is made of. Workers import this, so it leaves DuckDB alone."""

from dataclasses import dataclass, field

from engine.ladder.cells import Cell
from engine.measure.host import Host
from store.records import Change, EntityRecord, Fit, Records, Run


@dataclass(frozen=True)
class Task:
    """A run to make.

    One that is `stored` is renewed: only what is lost, outdated or disturbed is done again.
    """

    run_id: str
    cell: Cell
    entity: EntityRecord
    buffer: int
    changes: list[Change]
    stored: Run | None = None
    retime: bool = False


@dataclass(frozen=True)
class Job:
    """One model and the runs that use it. Unless it has a `fit`, it is fitted as for its first task.

    `known` is what the store has of its recipe, which is not done again. `sources` are, by detector, the
    recipes of the fits that it can be made from, and `reused` those of these fits that the store has.
    """

    recipe: str
    host: Host
    tasks: tuple[Task, ...]
    fit: Fit | None = None
    known: Records = field(default_factory=Records)
    sources: dict[str, str] = field(default_factory=dict)
    reused: dict[str, Fit] = field(default_factory=dict)

    @property
    def lead(self) -> Cell:
        return self.tasks[0].cell
