"""Runs jobs on this host: fits side by side on disjoint cores, then each timed pass alone."""

import subprocess
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from importlib import metadata
from itertools import islice

import psutil

from engine.data.stored import signals_of
from engine.detectors import registry
from engine.detectors.spec import Runtime
from engine.ladder.jobs import Fitted, Job, Task
from engine.ladder.scaling import Change, scale_params
from engine.measure import cores
from engine.measure.host import Host, this_host
from engine.runner import child
from engine.runner.holdout import held_out_rows
from engine.runner.messages import Measured, Reply, Step, Stopped, Work
from engine.runner.outcome import Outcome, outcome
from engine.runner.pool import FittingPool, Worker
from store.blobs import Blobs

Pending = Callable[[Sequence[Job]], list[Job]]
"""Gives the jobs without the runs that another process has stored meanwhile."""

_LOOK_AHEAD = 8
_WORKER_BYTES = 600e6
_BYTES_PER_VALUE = 64
"""A generous guess at what a fit needs for each value of its training part."""


@cache
def accelerator() -> str | None:
    if metadata.version("torch").endswith("+cpu"):
        return None
    probe = subprocess.run(
        child.python_module("engine.runtime.eager"), capture_output=True, text=True, check=False
    )
    return probe.stdout.strip() or None


class LocalExecutor:
    def __init__(self) -> None:
        self._pool = FittingPool()

    def hosts(self, with_accelerator: bool) -> dict[Host, str | None]:
        return {this_host(): accelerator() if with_accelerator else None}

    def close(self) -> None:
        self._pool.close()

    def execute(
        self, jobs: Sequence[Job], blobs: Blobs, timeout_s: float, pending: Pending
    ) -> Iterator[Outcome | str]:
        """Each run as it ends, and in between a few words on what is happening."""
        waiting, bench = deque(jobs), _Bench(self._pool, blobs, timeout_s)
        while waiting:
            wave = pending(_next_wave(waiting))
            to_fit = [job for job in wave if _needs_fit(job)]
            if to_fit:
                yield "fitting " + ", ".join(job.lead.config.label for job in to_fit)
            replies = iter(bench.fit(to_fit))
            for job in wave:
                fit = next(replies) if _needs_fit(job) else Reply(fitted=job.fitted)
                for task in job.tasks:
                    yield f"timing {task.cell.config.label} on {task.cell.entity}"
                    yield bench.measure(job, task, fit)


def _needs_fit(job: Job) -> bool:
    return job.fitted is None and job.lead.config.runtime != Runtime.PYOD


def _next_wave(waiting: deque[Job]) -> list[Job]:
    """The next job, and those of the following few whose fits find free cores and memory beside it."""
    wave = [waiting.popleft()]
    if not _needs_fit(wave[0]):
        return wave
    free_cores = this_host().cores - wave[0].lead.config.threads
    free_bytes = psutil.virtual_memory().available - _fit_bytes(wave[0])
    for job in list(islice(waiting, _LOOK_AHEAD)):
        if _needs_fit(job) and job.lead.config.threads <= free_cores and _fit_bytes(job) <= free_bytes:
            free_cores, free_bytes = free_cores - job.lead.config.threads, free_bytes - _fit_bytes(job)
            waiting.remove(job)
            wave.append(job)
    return wave


def _fit_bytes(job: Job) -> float:
    entity = job.tasks[0].entity
    return _WORKER_BYTES + _BYTES_PER_VALUE * entity.train_rows * len(signals_of(entity))


def changes_of(task: Task) -> list[Change]:
    config, rows = task.cell.config, task.entity.train_rows
    detector = registry.find(config.detector)
    rows -= 0 if detector.refit else int(held_out_rows(rows).sum())
    return scale_params(detector, config.baseline, config.scale, rows, len(signals_of(task.entity)))


class _Bench:
    """Takes each step to a worker, under the right lock."""

    def __init__(self, pool: FittingPool, blobs: Blobs, timeout_s: float) -> None:
        self._pool, self._folder, self._timeout_s = pool, str(blobs.folder), timeout_s

    def fit(self, jobs: list[Job]) -> list[Reply]:
        return self._beside_others([self._work(Step.FIT, job.tasks[0]) for job in jobs]) if jobs else []

    def measure(self, job: Job, task: Task, fit: Reply) -> Outcome:
        runtime, used = task.cell.config.runtime, fit
        if runtime == Runtime.ONNX_INT8 and fit.fitted:
            (used,) = self._beside_others([self._work(Step.QUANTISE, task, fit.fitted)])
        last = used
        if not used.stopped:
            # The worker starts under the lock too, or its imports would disturb another run's timing.
            with cores.for_timing(), closing(Worker(task.cell.config.threads)) as worker:
                if runtime == Runtime.PYOD:
                    last = fit = used = self._alone(worker, self._work(Step.FIT_LIVE, task))
                if used.fitted:
                    last = self._alone(worker, self._work(Step.MEASURE, task, used.fitted))
        end: Measured | Stopped | None = last.measured or last.stopped
        assert end
        return outcome(job, task, changes_of(task), fit.fitted, used.fitted, end)

    def _work(self, step: Step, task: Task, fitted: Fitted | None = None) -> Work:
        return Work(step, self._folder, task, changes_of(task), task.cell.config.threads, fitted)

    def _beside_others(self, works: list[Work]) -> list[Reply]:
        caps = [work.threads for work in works]
        with cores.for_fitting(caps) as cpus:
            workers = self._pool.take(caps)
            for worker, work, own in zip(workers, works, cpus, strict=True):
                worker.send(replace(work, cpus=own))
            return [self._receive(worker, work) for worker, work in zip(workers, works, strict=True)]

    def _alone(self, worker: Worker, work: Work) -> Reply:
        worker.send(work)
        return self._receive(worker, work)

    def _receive(self, worker: Worker, work: Work) -> Reply:
        reply = worker.receive(self._timeout_s)
        if reply.stopped:
            return Reply(stopped=replace(reply.stopped, reason=f"{work.step.phase}: {reply.stopped.reason}"))
        return reply
