"""One request from start to end: check it all, plan, then run and commit as results come."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Protocol

from engine.ladder import request as requests
from engine.ladder.cells import Cell, Config, detector_version
from engine.ladder.estimate import COUNTING_S, Estimator
from engine.ladder.jobs import Job, Task
from engine.ladder.plan import Plan, plan
from engine.ladder.request import Request
from engine.ladder.tiers import CPU
from engine.measure.host import Host
from engine.runner import ingest
from engine.runner.counting import CountQueue
from engine.runner.local import LocalExecutor, Refresh
from engine.runner.outcome import Ended, Outcome
from engine.runner.progress import Progress
from store import reader, writer
from store.blobs import Blobs
from store.file import StoreFile
from store.reader import Catalogue
from store.records import Fit, Records, Status

_PATIENCE_WITH_RESULTS_S = 600
"""A finished run is worth a long wait for another program to let go of the store."""


class Executor(Protocol):
    def hosts(self, with_accelerator: bool) -> dict[Host, str | None]: ...

    def execute(
        self, jobs: Sequence[Job], blobs: Blobs, timeout_s: float, refresh: Refresh
    ) -> Iterator[Outcome | str]: ...

    def close(self) -> None: ...


def executor_for(request: Request) -> Executor:
    if request.scheduler is None:
        return LocalExecutor()
    from engine.runner.cluster import ClusterExecutor

    return ClusterExecutor(request.scheduler)


class Session:
    """Making one raises UserError for any bad input, and writes nothing."""

    def __init__(self, file: StoreFile, request: Request, executor: Executor) -> None:
        self.request, self.executor, self.file = request, executor, StoreFile(file.path)
        self.file.check_writable()
        self.counts = CountQueue(self.file, request)
        known, choice = reader.catalogue(self.file), request.choice
        on_gpu = (
            any(cell.config.device != CPU for cell in request.cells) if request.cells else choice.may_use_gpu
        )
        hosts = executor.hosts(on_gpu)
        chosen = (
            {} if request.cells else {h: requests.configs(choice, h.cores, gpu) for h, gpu in hosts.items()}
        )

        self.datasets = ingest.datasets_for(request, self.file, known)
        self._catalogue = Catalogue(
            {each.dataset.name: each.dataset for each in self.datasets},
            {each.dataset.name: each.entities for each in self.datasets},
        )
        names = {name: [entity.name for entity in group] for name, group in self._catalogue.entities.items()}
        wanted = {name: set(group) for name, group in requests.entity_names(choice, names).items()}
        exact = [cell for cell in request.cells if cell.entity in wanted[cell.dataset]]
        self._cells: dict[Host, list[Cell]] = {
            host: [] if request.retime else requests.cells(choice, chosen[host], names) if chosen else exact
            for host in hosts
        }

        def also(cell: Cell) -> bool:
            return not request.cells and choice.covers(cell) and cell.entity in wanted[cell.dataset]

        planned = partial(
            plan, self.file, self._catalogue, also=also, retry=request.retry, retime=request.retime
        )
        self.plan: Plan = sum((planned(cells, host) for host, cells in self._cells.items()), Plan(()))
        self._estimator = Estimator.of(entity for each in self.datasets for entity in each.entities)
        self._disturbed = dict[str, tuple[str, Cell]]()
        self._open = {task.run_id: _kind(job, task) for job in self.plan.jobs for task in job.tasks}
        self._left = Counter(self._open.values())
        self._total, self.failed = len(self._open), 0
        self.counts.add(self.plan.finished)

    @property
    def left_s(self) -> float:
        running = sum(self._estimator.seconds(*kind) * count for kind, count in self._left.items() if count)
        models = sum(count for (_, _, timed), count in self._left.items() if timed)
        return running + COUNTING_S * (len(self.counts) + models * len(self.request.targets))

    @property
    def disturbed(self) -> int:
        return len(self._disturbed)

    def run(self) -> Generator[Progress]:
        self.file.create()
        with self.file.blobs.leased(), closing(self.counts):
            for each in self.datasets:
                each.commit(self.file)
                yield from (self._progress(message=remark) for remark in each.remarks)
            for host, cells in self._cells.items():
                for dataset in dict.fromkeys(cell.dataset for cell in cells):
                    detectors = {cell.config.detector for cell in cells if cell.dataset == dataset}
                    writer.put_versions(
                        self.file, dataset, host.name, {d: detector_version(d) for d in detectors}
                    )
            yield self._progress()
            self.file.patience_s = _PATIENCE_WITH_RESULTS_S
            yield from self._execute(self.plan.jobs)
            # Whatever disturbed a timing may have passed by now.
            for host in self._cells:
                if again := [cell for where, cell in self._disturbed.values() if where == host.name]:
                    yield from self._execute(plan(self.file, self._catalogue, again, host).jobs)
            yield from starmap(self._progress, self.counts.count(True))
        yield self._progress()

    def _execute(self, jobs: Sequence[Job]) -> Iterator[Progress]:
        for event in self.executor.execute(jobs, self.file.blobs, self.request.timeout_s, self._refresh):
            if isinstance(event, str):
                yield self._progress(activity=event)
                continue
            self._commit(event)
            yield from map(self._note, event.ended)
            self.counts.add(each.run for each in event.ended if each.stored)
            yield from starmap(self._progress, self.counts.count(False))

    def _commit(self, outcome: Outcome) -> None:
        kept, logged = ([each for each in outcome.ended if each.stored == stored] for stored in (True, False))
        if kept:
            events = [event for each in kept for event in each.events]
            renewed = [each.run.run_id for each in kept if each.renewed]
            writer.add_runs(self.file, [each.run for each in kept], outcome.records, events, renewed)
        if logged:
            writer.log(self.file, [event for each in logged for event in each.events])

    def _note(self, ended: Ended) -> Progress:
        run, cell = ended.run, Cell.of(ended.run.dataset, ended.run)
        self.failed += run.status is Status.FAILED and run.run_id in self._open
        self._close(run.run_id)
        self._disturbed.pop(run.run_id, None)
        if ended.disturbed:
            self._disturbed[run.run_id] = run.host, cell
        if ended.work_s is not None:
            self._estimator.observe(cell.config, ended.work_s)
        return self._progress(message=f"{run.run_id[:8]} {run.entity} {cell.config.label}: {ended.summary}")

    def _refresh(self, jobs: Sequence[Job]) -> list[Job]:
        recipes = {
            recipe for job in jobs for recipe in (job.recipe, job.fit.recipe if job.fit else job.recipe)
        }
        recipes |= {recipe for job in jobs for recipe in job.sources.values()}
        stored, records = reader.progress(self.file, [t.run_id for job in jobs for t in job.tasks], recipes)

        def is_open(task: Task) -> bool:
            run = stored.get(task.run_id)
            if run and not task.stored and not (self.request.retry and run.status is Status.FAILED):
                self._close(task.run_id)
                return False
            return True

        jobs = [replace(job, tasks=tuple(filter(is_open, job.tasks))) for job in jobs]
        return [
            replace(job, known=self._usable(job, records), reused=self._reusable(job, records))
            for job in jobs
            if job.tasks
        ]

    def _reusable(self, job: Job, records: Records) -> dict[str, Fit]:
        """Their times count as the job's, so they are of its host and cap. None has seen held-out rows."""
        return {
            detector: fit
            for detector, recipe in job.sources.items()
            for fit in records.fits.values()
            if (fit.recipe, fit.host) == (recipe, job.host.name)
            and (fit.has_holdout or job.tasks[0].entity.validation_blob)
            and fit.threads <= job.lead.config.fit_threads
            and all(map(self.file.blobs.sound, fit.blobs.values()))
        }

    def _usable(self, job: Job, records: Records) -> Records:
        """The sound records of the job's model, or of its recipe if it has no model yet."""
        models = (
            {job.fit.model_id}
            if job.fit
            else {f.model_id for f in records.fits.values() if f.recipe == job.recipe}
        )
        own = {name: each for name, each in records.artifacts.items() if each.model_id in models}
        sound = self.file.blobs.sound
        return Records(
            artifacts={name: each for name, each in own.items() if all(map(sound, each.blobs.values()))},
            evaluations={
                name: each
                for name, each in records.evaluations.items()
                if each.artifact_id in own and all(map(sound, each.blobs.values()))
            },
            costs={name: each for name, each in records.costs.items() if each.artifact_id in own},
        )

    def _close(self, run_id: str) -> None:
        if run_id in self._open:
            self._left[self._open.pop(run_id)] -= 1

    def _progress(self, activity: str = "", message: str = "") -> Progress:
        return Progress(
            self._total - len(self._open), self._total, self.failed, self.left_s, activity, message
        )


def _kind(job: Job, task: Task) -> tuple[Config, bool, bool]:
    """For the estimate: the configuration, and whether this run pays for the fit and for the timing."""
    first = task is job.tasks[0]
    return task.cell.config, first and job.fit is None, first
