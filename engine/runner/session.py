"""One order from start to end: check it all, plan, then run and commit cell by cell."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from engine.data.source import DEMO, Source
from engine.detectors import registry
from engine.ladder import request
from engine.ladder.cells import Cell, Config, detector_version
from engine.ladder.estimate import Estimator
from engine.ladder.jobs import Job, Task
from engine.ladder.plan import Plan, plan, settled
from engine.ladder.tiers import CPU
from engine.measure.host import Host
from engine.runner import intake
from engine.runner.intake import Intake
from engine.runner.local import Pending
from engine.runner.order import Order, Progress
from engine.runner.outcome import Outcome, summary
from store import reader, writer
from store.blobs import Blobs
from store.errors import UserError
from store.file import StoreFile
from store.reader import Catalogue
from store.records import Status

_PATIENCE_WITH_RESULTS_S = 600
"""A finished run is worth a long wait for another program to let go of the store."""


class Executor(Protocol):
    def hosts(self, with_accelerator: bool) -> dict[Host, str | None]: ...

    def execute(
        self, jobs: Sequence[Job], blobs: Blobs, timeout_s: float, pending: Pending
    ) -> Iterator[Outcome | str]: ...

    def close(self) -> None: ...


class Session:
    """Making one raises UserError for any bad input, and writes nothing."""

    def __init__(self, order: Order, executor: Executor) -> None:
        self.order, self.executor, self.file = order, executor, StoreFile(order.db)
        self.file.check_writable()
        known = reader.catalogue(self.file)
        on_gpu = any(cell.config.device != CPU for cell in order.cells)
        hosts = executor.hosts(on_gpu if order.cells else order.request.may_use_gpu)
        chosen = (
            {}
            if order.cells
            else {h: request.configs(order.request, h.cores, gpu) for h, gpu in hosts.items()}
        )
        _check_pyod({cell.config for cell in order.cells}.union(*chosen.values()))

        self.intakes = _intakes(order, self.file, known)
        catalogue = Catalogue(
            {taken.dataset.name: taken.dataset for taken in self.intakes},
            {taken.dataset.name: taken.entities for taken in self.intakes},
        )
        names = {name: [entity.name for entity in entities] for name, entities in catalogue.entities.items()}
        present = {(name, entity) for name, entities in names.items() for entity in entities}
        self._cells: dict[Host, list[Cell]] = {
            host: request.cells(order.request, chosen[host], names)
            if chosen
            else [cell for cell in order.cells if (cell.dataset, cell.entity) in present]
            for host in hosts
        }
        plans = (plan(self.file, catalogue, cells, host, order.retry) for host, cells in self._cells.items())
        self.plan: Plan = sum(plans, Plan(()))
        self._estimator = Estimator()
        self._open = {task.run_id: _kind(job, task) for job in self.plan.jobs for task in job.tasks}
        self._left = Counter(self._open.values())
        self._total, self._failed = len(self._open), 0

    @property
    def left_s(self) -> float:
        return sum(self._estimator.seconds(*kind) * count for kind, count in self._left.items() if count)

    def run(self) -> Iterator[Progress]:
        for taken in self.intakes:
            taken.commit(self.file)
            for remark in taken.remarks:
                yield self._progress(message=remark)
        for host, cells in self._cells.items():
            for dataset in dict.fromkeys(cell.dataset for cell in cells):
                detectors = {cell.config.detector for cell in cells if cell.dataset == dataset}
                writer.put_versions(
                    self.file, dataset, host.name, {d: detector_version(d) for d in detectors}
                )
        yield self._progress()
        self.file.patience_s = _PATIENCE_WITH_RESULTS_S
        for event in self.executor.execute(
            self.plan.jobs, self.file.blobs, self.order.timeout_s, self._pending
        ):
            if isinstance(event, str):
                yield self._progress(activity=event)
                continue
            run = event.run
            writer.add_run(self.file, run, event.events)
            self._close(run.run_id)
            self._failed += run.status is Status.FAILED
            if run.fit_s is not None and run.infer_s is not None:
                self._estimator.observe(Config.of(run), run.fit_s + run.infer_s)
            yield self._progress(
                message=f"{run.run_id[:8]} {run.entity} {Config.of(run).label}: {summary(run)}"
            )
        yield self._progress()

    def _pending(self, jobs: Sequence[Job]) -> list[Job]:
        done = settled(self.file, [task.run_id for job in jobs for task in job.tasks], self.order.retry)
        for run_id in done:
            self._close(run_id)
        jobs = [replace(job, tasks=tuple(t for t in job.tasks if t.run_id not in done)) for job in jobs]
        return [job for job in jobs if job.tasks]

    def _close(self, run_id: str) -> None:
        if run_id in self._open:
            self._left[self._open.pop(run_id)] -= 1

    def _progress(self, activity: str = "", message: str = "") -> Progress:
        return Progress(
            self._total - len(self._open), self._total, self._failed, self.left_s, activity, message
        )


def _kind(job: Job, task: Task) -> tuple[Config, bool]:
    """What the estimate depends on: the configuration, and whether this run pays for the fit."""
    return task.cell.config, job.fitted is None and task is job.tasks[0]


def _intakes(order: Order, file: StoreFile, known: Catalogue) -> list[Intake]:
    if order.name is not None and (len(order.sources) != 1 or not order.name.strip()):
        raise UserError("--name gives one dataset a name.", "Give it a word, and exactly one file or folder.")
    stored = list(dict.fromkeys(cell.dataset for cell in order.cells) if order.cells else known.datasets)
    for name in stored:
        if name not in known.datasets:
            raise UserError(f"The store has no dataset {name!r}.")
    if stored and not order.sources:
        return [intake.from_store(file, known, name) for name in stored]
    sources = dict.fromkeys(order.sources or [Source(DEMO)])
    taken = [intake.from_source(file, known, source, order.name) for source in sources]
    for name, count in Counter(each.dataset.name for each in taken).items():
        if count > 1:
            raise UserError(f"{count} sources would be called {name!r}.", "Run them one by one, with --name.")
    return taken


def _check_pyod(configs: set[Config]) -> None:
    for detector, overrides in sorted({(config.detector, config.overrides) for config in configs}):
        if detector.startswith(registry.PYOD_PREFIX):
            from engine.detectors import pyod_adapter

            pyod_adapter.check(detector.removeprefix(registry.PYOD_PREFIX), json.loads(overrides))
