"""Runs jobs on this host in waves: fits and evaluations side by side, then each timing alone."""

import subprocess
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib import metadata
from itertools import islice

import msgspec
import psutil

from engine.ladder.jobs import Job
from engine.measure import cores
from engine.measure.host import Host, this_host
from engine.runner import child
from engine.runner.outcome import Outcome
from engine.runner.pipeline import Pipeline
from engine.runner.pool import Pool
from engine.runner.steps import BuildStep, EvaluateStep, FitStep, Reply, TimeStep, TrialStep
from store.blobs import Blobs

Refresh = Callable[[Sequence[Job]], list[Job]]
"""Gives the jobs with what the store has of them by now, and without the runs that are stored already."""

_LOOK_AHEAD, _LARGEST_WAVE = 8, 16
_WORKER_BYTES = 600e6
_BYTES_PER_VALUE = 64
"""A generous guess at what a fit needs for each value of its training part."""


@cache
def accelerator() -> str | None:
    if metadata.version("torch").endswith("+cpu"):
        return None
    command = child.python_module("engine.backends._eager")
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None


class LocalExecutor:
    def __init__(self) -> None:
        self._pool, self._timers = Pool(for_training=True), Pool()

    def hosts(self, with_accelerator: bool) -> dict[Host, str | None]:
        return {this_host(): accelerator() if with_accelerator else None}

    def close(self) -> None:
        self._pool.close()
        self._timers.close()

    def execute(
        self, jobs: Sequence[Job], blobs: Blobs, timeout_s: float, refresh: Refresh
    ) -> Iterator[Outcome | str]:
        """Runs as they end, and in between a few words on what is happening."""
        waiting, all_cores = deque(jobs), this_host().cores
        while waiting:
            wave = [Pipeline(job, str(blobs.folder)) for job in refresh(_next_wave(waiting))]
            to_fit = deque((each, step) for each in wave if (step := each.fit_step()))
            while to_fit:
                batch = [to_fit.popleft()]
                while to_fit and sum(step.threads for _, step in [*batch, to_fit[0]]) <= all_cores:
                    batch.append(to_fit.popleft())
                yield "fitting " + ", ".join(each.job.lead.config.label for each, _ in batch)
                self._fit(batch, timeout_s)
            self._side_by_side([(each, step) for each in wave for step in each.build_steps()], timeout_s)
            # Twice a fair share, so that one evaluation takes over the cores that another has done with.
            share = min(all_cores, max(2, 2 * all_cores // max(1, len(wave))))
            if steps := [(each, step) for each in wave for step in each.evaluate_steps(share)]:
                yield "scoring " + ", ".join(dict.fromkeys(each.job.lead.config.label for each, _ in steps))
                self._side_by_side(steps, timeout_s)
            for each in wave:
                for tasks, timing in each.targets():
                    if timing:
                        yield f"timing {tasks[0].cell.config.label}"
                    yield each.finish(tasks, self._time(timing, timeout_s) if timing else None)

    def attempt(self, step: TrialStep, timeout_s: float) -> Reply:
        with cores.for_fitting([1]):
            return self._pool.perform([step], timeout_s)[0]

    def _fit(self, batch: list[tuple[Pipeline, FitStep]], timeout_s: float) -> None:
        with cores.for_fitting([step.threads for _, step in batch]) as cpus:
            steps = [
                msgspec.structs.replace(step, cpus=own) for (_, step), own in zip(batch, cpus, strict=True)
            ]
            for (each, step), reply in zip(batch, self._pool.perform(steps, timeout_s), strict=True):
                each.take(step, reply)

    def _side_by_side(
        self, steps: Sequence[tuple[Pipeline, BuildStep | EvaluateStep]], timeout_s: float
    ) -> None:
        at_once = min(this_host().cores, _LARGEST_WAVE)
        for first in range(0, len(steps), at_once):
            batch = steps[first : first + at_once]
            entities = max(len(step.tests) if isinstance(step, EvaluateStep) else 1 for _, step in batch)
            # These are not pinned, and would slow the fits of another run.
            with cores.alone():
                replies = self._pool.perform([step for _, step in batch], timeout_s * entities)
            for (each, step), reply in zip(batch, replies, strict=True):
                each.take(step, reply)

    def _time(self, step: TimeStep, timeout_s: float) -> Reply:
        # The worker starts under the lock too, or its imports would disturb another run's timing.
        with cores.alone():
            (reply,) = self._timers.perform([step], timeout_s)
            if not child.CAN_FORK:
                self._timers.close()
        return reply


def _next_wave(waiting: deque[Job]) -> list[Job]:
    """The next job, and those of the following few with the same cap that find a core and memory beside it.

    A job waits for another whose fit it can reuse.
    """
    wave = [waiting.popleft()]
    free_bytes, most = (
        psutil.virtual_memory().available - _bytes(wave[0]),
        min(this_host().cores, _LARGEST_WAVE),
    )
    for job in list(islice(waiting, _LOOK_AHEAD + most)):
        alike = job.lead.config.fit_threads == wave[0].lead.config.fit_threads
        if (
            len(wave) < most
            and alike
            and _bytes(job) <= free_bytes
            and {job.recipe, *job.sources.values()}.isdisjoint(other.recipe for other in wave)
        ):
            free_bytes -= _bytes(job)
            waiting.remove(job)
            wave.append(job)
    return wave


def _bytes(job: Job) -> float:
    entity = job.tasks[0].entity
    return _WORKER_BYTES + _BYTES_PER_VALUE * entity.train_rows * entity.n_signals
