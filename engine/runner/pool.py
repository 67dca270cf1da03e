"""The runner's side of a worker process: a crash or a time-out becomes one failed step."""

import queue
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from engine.measure.threads import capped_environment
from engine.runner import child
from engine.runner.steps import Aborted, Reply, Step, Stopped
from store.errors import StoreError
from store.records import Status

_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
"""Otherwise glibc returns a training step's tensors to the kernel, and faults them in again at the next."""
_SPIN_BRIEFLY = {"GOMP_SPINCOUNT": "3000"}
"""On a busy machine, a thread that spins for long keeps the core from the very thread that it waits for."""


class Worker:
    def __init__(self, threads: int, settings: Mapping[str, str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        environment = capped_environment(threads) | dict(settings)
        self._process = child.start("engine.runner.worker", self._errors, environment)
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._sent_at = 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, step: Step) -> None:
        assert self._process.stdin
        self._sent_at = time.monotonic()
        with suppress(OSError, ValueError):  # A dead worker shows in `receive`.
            self._process.stdin.write(msgspec.json.encode(step) + b"\n")
            self._process.stdin.flush()

    def receive(self, timeout_s: float) -> Reply:
        try:
            line = self._replies.get(timeout=max(0.0, self._sent_at + timeout_s - time.monotonic()))
        except queue.Empty:
            return self._lost(f"timed out after {timeout_s:g} s; raise --timeout")
        if not line.endswith(b"\n"):
            return self._lost(child.cause_of(self._process.wait()))
        reply: Reply | Aborted = msgspec.json.decode(line, type=Reply | Aborted)
        if isinstance(reply, Aborted):
            raise StoreError(reply.problem, reply.remedy)
        return reply

    def close(self) -> None:
        child.kill(self._process)
        self._errors.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put(b"")

    def _lost(self, reason: str) -> Reply:
        stopped = Stopped(Status.FAILED, reason, child.last_words(self._errors))
        self.close()
        return stopped


class Pool:
    """Workers by thread cap. They stay alive from step to step, so that their libraries load once."""

    def __init__(self, for_training: bool = False) -> None:
        self._workers: dict[int, list[Worker]] = defaultdict(list)
        self._settings = _KEEP_FREED_MEMORY | _SPIN_BRIEFLY if for_training else {}

    def perform(self, steps: Sequence[Step], timeout_s: float) -> list[Reply]:
        """Each on a worker of its own, all at once."""
        caps = [step.threads for step in steps]
        workers = [self._worker(cap, caps[:at].count(cap)) for at, cap in enumerate(caps)]
        for worker, step in zip(workers, steps, strict=True):
            worker.send(step)
        return [worker.receive(timeout_s) for worker in workers]

    def _worker(self, cap: int, nth: int) -> Worker:
        workers = self._workers[cap]
        if nth == len(workers):
            workers.append(Worker(cap, self._settings))
        elif not workers[nth].alive:
            workers[nth].close()
            workers[nth] = Worker(cap, self._settings)
        return workers[nth]

    def close(self) -> None:
        while self._workers:
            for worker in self._workers.popitem()[1]:
                worker.close()
