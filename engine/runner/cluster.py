"""Runs jobs on a Dask cluster. Workers get the rows they need with each job, and never see the store."""

import asyncio
import logging
import tempfile
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from engine.ladder.cells import detector_version
from engine.ladder.jobs import Job
from engine.measure.host import Host
from engine.runner.local import LocalExecutor, Refresh
from engine.runner.outcome import Outcome, Parts, outcome
from engine.runner.steps import Reply, Stopped, TrialStep
from store.blobs import Blobs
from store.errors import UserError
from store.records import Status

_CONNECT_S = 10
_WAIT_FOR_WORKERS_S = 60
_POLL_S = 0.2
_MOST_LOSSES = 3
_IDLE_S = 20


@dataclass
class _Remote:
    """On a Dask worker: its fitting processes, which are kept between jobs and closed when idle."""

    executor: LocalExecutor = field(default_factory=LocalExecutor)
    busy: threading.Lock = field(default_factory=threading.Lock)
    idle_timer: threading.Timer | None = None


_REMOTE = _Remote()


def _describe(with_accelerator: bool) -> dict[Host, str | None]:
    return _REMOTE.executor.hosts(with_accelerator)


def _close_if_idle() -> None:
    if _REMOTE.busy.acquire(blocking=False):
        _REMOTE.executor.close()
        _REMOTE.busy.release()


def _run_job(
    job: Job, version: str, files: list[bytes], timeout_s: float
) -> tuple[list[Outcome], list[bytes]]:
    """The job's outcomes, and the files that they name and that were not sent."""
    with _occupied(job.lead.config.detector, version) as blobs:
        sent = set(map(blobs.put, files))
        events = _REMOTE.executor.execute([job], blobs, timeout_s, list)
        outcomes = [event for event in events if isinstance(event, Outcome)]
        made = {name for each in outcomes for name in each.records.blobs} - sent
        return outcomes, [blobs.get(name) for name in made]


def _run_trial(step: TrialStep, version: str, files: list[bytes], timeout_s: float) -> Reply:
    with _occupied(step.trial.detector, version) as blobs:
        for content in files:
            blobs.put(content)
        return _REMOTE.executor.attempt(msgspec.structs.replace(step, folder=str(blobs.folder)), timeout_s)


@contextmanager
def _occupied(detector: str, version: str) -> Iterator[Blobs]:
    """The worker, and a folder on it."""
    if detector_version(detector) != version:
        raise UserError("A worker has another version of ecolad.", "Install the same one on every host.")
    with _REMOTE.busy, tempfile.TemporaryDirectory() as folder:
        if _REMOTE.idle_timer:
            _REMOTE.idle_timer.cancel()
        try:
            yield Blobs(Path(folder))
        finally:
            _REMOTE.idle_timer = threading.Timer(_IDLE_S, _close_if_idle)
            _REMOTE.idle_timer.daemon = True
            _REMOTE.idle_timer.start()


class ClusterExecutor:
    """Each kind of host gets the whole plan, since timings from different kinds are never pooled."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UserError(
                "--scheduler needs Dask.", "In ecolad's checkout, run: pip install '.[cluster]'"
            ) from error
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._address, self._kinds = address, dict[str, Host]()
        self._trials, self._choosing = Counter[str](), threading.Lock()
        try:
            self._client: Any = distributed.Client(address or "?", timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot reach a Dask scheduler at {address!r}: {error}.", "Start one with `dask scheduler`."
            ) from error

    def hosts(self, with_accelerator: bool) -> dict[Host, str | None]:
        with self._while_connected():
            with suppress(TimeoutError):
                self._client.wait_for_workers(1, timeout=_CONNECT_S)
            answers = self._ask(self._live_workers(), with_accelerator)
        found: dict[Host, str | None] = {}
        for described in answers.values():
            # A kind of host has an accelerator only if every worker of that kind has it.
            found |= {host: gpu if found.get(host, gpu) == gpu else None for host, gpu in described.items()}
        if not found:
            self._live_workers()  # None answers either if the scheduler is gone, which this says.
            raise UserError(
                f"The scheduler at {self._address} has no workers.", "Start one with `dask worker`."
            )
        return found

    def close(self) -> None:
        # The scheduler may be gone, and that has been said.
        with suppress(Exception, asyncio.CancelledError):
            if self._client.status == "running":
                self._client.run(_close_if_idle, on_error="ignore")
        with suppress(Exception, asyncio.CancelledError):
            self._client.close(timeout=_CONNECT_S)

    def execute(
        self, jobs: Sequence[Job], blobs: Blobs, timeout_s: float, refresh: Refresh
    ) -> Iterator[Outcome | str]:
        with self._while_connected():
            yield from self._execute(jobs, blobs, timeout_s, refresh)

    @cached_property
    def count(self) -> int:
        """A worker takes one trial at a time."""
        return len(self._live_workers())

    def perform(self, step: TrialStep, timeout_s: float) -> Reply:
        from distributed import KilledWorker

        files = list(map(Blobs(Path(step.folder)).get, step.files))
        call = partial(_run_trial, step, detector_version(step.trial.detector), files, timeout_s)
        with self._while_connected():
            with self._choosing:
                worker = min(self._live_workers(), key=self._trials.__getitem__)
                self._trials[worker] += 1
            try:
                future = self._client.submit(
                    call, key=f"ecolad-{uuid4().hex}", workers=[worker], allow_other_workers=True
                )
                reply: Reply = future.result()
            except KilledWorker:
                reply = Stopped(Status.FAILED, "its Dask worker was lost")
            finally:
                with self._choosing:
                    self._trials[worker] -= 1
        return reply

    @contextmanager
    def _while_connected(self) -> Iterator[None]:
        """Dask reports the loss of its scheduler in many ways, from whichever call comes next."""
        try:
            yield
        except UserError:
            raise
        except Exception, asyncio.CancelledError:
            self._live_workers()
            raise

    def _execute(
        self, jobs: Sequence[Job], blobs: Blobs, timeout_s: float, refresh: Refresh
    ) -> Iterator[Outcome | str]:
        waiting: dict[Host, deque[Job]] = {}
        for job in jobs:
            waiting.setdefault(job.host, deque()).append(job)
        running: dict[str, tuple[Job, Any]] = {}
        losses, last_busy = Counter[str](), time.monotonic()
        while running or any(waiting.values()):
            live = self._live_workers()
            for worker, (job, future) in list(running.items()):
                if future.done() or worker not in live:
                    del running[worker]
                    if (outcomes := _collect(job, future, blobs)) is None:
                        losses[job.tasks[0].run_id] += 1
                        if losses[job.tasks[0].run_id] < _MOST_LOSSES:
                            waiting[job.host].appendleft(job)
                            yield f"lost {worker}; its cells will run elsewhere"
                            continue
                    yield from outcomes or _failures(job, f"its Dask worker was lost {_MOST_LOSSES} times")
            self._ask([worker for worker in live if worker not in self._kinds], False)
            for worker in live:
                queue = waiting.get(self._kinds[worker]) if worker in self._kinds else None
                while queue and worker not in running:
                    for job in refresh([queue.popleft()]):
                        running[worker] = job, self._submit(job, worker, blobs, timeout_s)
                        yield f"running {job.lead.config.label} on {worker}"
            last_busy = time.monotonic() if running else last_busy
            if time.monotonic() - last_busy > _WAIT_FOR_WORKERS_S:
                kinds = "; ".join(host.name for host, queue in waiting.items() if queue)
                raise UserError(f"No worker is left on {kinds}.", "Start one; the same command then resumes.")
            time.sleep(_POLL_S)

    def _live_workers(self) -> list[str]:
        with suppress(Exception, asyncio.CancelledError):
            if self._client.status == "running":
                return sorted(self._client.nthreads())
        raise UserError(
            f"The scheduler at {self._address} is gone.", "Restart it; the same command then resumes."
        )

    def _ask(self, workers: list[str], with_accelerator: bool) -> dict[str, dict[Host, str | None]]:
        if not workers:
            return {}
        try:
            answers = self._client.run(_describe, with_accelerator, workers=workers, on_error="return")
        except OSError:
            return {}
        for worker, answer in answers.items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise UserError(f"The worker {worker} cannot run ecolad: {answer}.", "Install ecolad there.")
        described = {worker: answer for worker, answer in answers.items() if isinstance(answer, dict)}
        self._kinds |= {worker: next(iter(hosts)) for worker, hosts in described.items()}
        return described

    def _submit(self, job: Job, worker: str, blobs: Blobs, timeout_s: float) -> Any:
        names = {name for task in job.tasks for name in task.entity.blobs} | job.known.blobs
        names |= {name for fit in (job.fit, *job.reused.values()) if fit for name in fit.blobs.values()}
        files = [blobs.get(name) for name in names]
        # In a partial, Dask passes the arguments on as they are and does not search them for tasks.
        call = partial(_run_job, job, detector_version(job.lead.config.detector), files, timeout_s)
        return self._client.submit(call, key=f"ecolad-{uuid4().hex}", workers=[worker])


def _collect(job: Job, future: Any, blobs: Blobs) -> list[Outcome] | None:
    """None if the job went down with its worker."""
    from distributed import KilledWorker

    try:
        outcomes, files = future.result(timeout=_WAIT_FOR_WORKERS_S if future.done() else 0.01)
    except UserError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        if future.status == "error" and not isinstance(error, KilledWorker):
            trace = "".join(traceback.format_exception(error))
            return _failures(job, f"on its Dask worker: {type(error).__name__}: {error}", trace)
        future.cancel()
        return None
    for content in files:
        blobs.put(content)
    return list(outcomes)


def _failures(job: Job, reason: str, trace: str = "") -> list[Outcome]:
    stopped = Stopped(Status.FAILED, reason, trace)
    return [outcome(job, [Parts(task, job.fit, stopped=stopped) for task in job.tasks])]
