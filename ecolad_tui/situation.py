"""What every screen shows: the store at one moment, and the answer to the current question."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from ecolad_tui.asked import Asked
from ecolad_tui.posing import pose
from engine.data.source import LabelOrigin
from engine.ladder.cells import Config
from engine.measure.host import this_host
from engine.selection import wording
from engine.selection.answer import Answer, answer
from engine.selection.grid import Grid
from engine.selection.results import Results
from store.errors import StoreError, UserError
from store.file import StoreBusy, StoreFile
from store.snapshot import RunSummary

_REST = 10
"""After reading the store, wait this many times as long: timed passes may be running on this host."""
_LABELS = {
    LabelOrigin.INJECTED: "injected faults",
    LabelOrigin.SYNTHETIC: "synthetic data",
    LabelOrigin.NONE: "no labels",
}


@dataclass(frozen=True, eq=False)
class Opened:
    """One dataset on one kind of host. `moved` is set if its recording is no longer where it was read."""

    results: Results
    grid: Grid
    hosts: list[str]
    moved: UserError | None

    @property
    def file(self) -> StoreFile:
        return self.results.snapshot.file

    @property
    def labels(self) -> str:
        """What must be said about the labels wherever a quality is shown."""
        return _LABELS.get(self.grid.label_origin, "")

    def runs(self, limit: int | None = None, offset: int = 0, **equal: object) -> list[RunSummary]:
        grid = self.grid
        return self.results.snapshot.runs(grid.dataset.name, grid.host, limit=limit, offset=offset, **equal)

    def run_of(self, config: Config, entity: str) -> RunSummary:
        """The run with the lowest seed among the good ones, or else among the others."""
        runs = self.runs(entity=entity, **vars(config))
        if not runs:
            raise UserError(
                f"{config.label} has not been run on {entity}.", "Press r to run what is missing."
            )
        return min(runs, key=lambda run: (run.status != "ok", run.seed))


@dataclass(frozen=True, eq=False)
class Situation:
    opened: Opened
    asked: Asked
    answer: Answer
    headline: str
    details: list[str]

    def basis(self, projected: bool = True) -> dict[str, str]:
        """The columns that keep an exported table true on its own."""
        grid, ecu = self.answer.grid, self.answer.question.ecu
        basis = {"dataset": grid.dataset.name, "labels": grid.dataset.label_origin, "host": grid.host}
        if not projected:
            return basis
        return basis | {"projected_for": ecu.name if ecu else "", "question": self.answer.question.describe()}


def situate(opened: Opened, asked: Asked) -> Situation:
    grid = opened.grid
    found = answer(grid, replace(pose(asked), dataset=grid.dataset.name, host=grid.host))
    return Situation(opened, asked, found, wording.headline(found), wording.details(found))


class Watcher:
    """Follows one store, from one thread. It only ever reads."""

    def __init__(self, db: Path) -> None:
        self._file = StoreFile(db, patience_s=0.3)
        self._results: Results | None = None
        self._seen: object = None
        self._rest_until = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._rest_until and self._stamp() != self._seen

    def open(self, asked: Asked, insist: frozenset[str]) -> Opened | None:
        """None for an empty store. An absent dataset or host gives way, unless it is in `insist`."""
        started, stamp = time.thread_time(), self._stamp()
        if stamp != self._seen or not self._results:
            self._seen, self._results = stamp, None
            try:
                self._results = Results(self._file) if self._file.exists() else None
            except StoreBusy:
                self._seen = None
                raise
            except OSError as error:
                raise StoreError(f"Cannot read {self._file.path}: {error.strerror}.") from error
        opened = self._choose(asked, insist)
        self._rest_until = time.monotonic() + _REST * (time.thread_time() - started)
        return opened

    def _stamp(self) -> object:
        try:
            return self._file.stamp()
        except OSError:
            return ()

    def _choose(self, asked: Asked, insist: frozenset[str]) -> Opened | None:
        results = self._results
        if not (results and results.datasets):
            if "dataset" in insist:
                raise UserError(f"{self._file.path} has no dataset {asked.dataset!r}.", "Check --db.")
            return None
        keep = "dataset" in insist or asked.dataset in results.datasets
        dataset = asked.dataset if keep else results.datasets[-1]
        hosts = list(results.hosts(dataset))
        if "host" in insist or asked.host in hosts:
            host = asked.host
        else:
            host = this_host().name if this_host().name in hosts else hosts[0]
        grid = results.grid(dataset, host)
        return Opened(results, grid, hosts, grid.source_problem)
