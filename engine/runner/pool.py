"""The runner's side of a worker process: a crash or a time-out becomes one failed step."""

import queue
import signal
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from engine.measure.threads import capped_environment
from engine.runner import child
from engine.runner.messages import Reply, Stopped, Work
from store.errors import StoreError
from store.records import Status

_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
"""Otherwise glibc returns a training step's tensors to the kernel, and faults them in again at the next."""


class Worker:
    def __init__(self, threads: int, settings: Mapping[str, str] | None = None) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        environment = capped_environment(threads) | dict(settings or {})
        self._process = child.start("engine.runner.worker", self._errors, environment)
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._sent_at = 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, work: Work) -> None:
        assert self._process.stdin
        self._sent_at = time.monotonic()
        with suppress(OSError, ValueError):  # A dead worker shows in `receive`.
            self._process.stdin.write(msgspec.json.encode(work) + b"\n")
            self._process.stdin.flush()

    def receive(self, timeout_s: float) -> Reply:
        try:
            line = self._replies.get(timeout=max(0.0, self._sent_at + timeout_s - time.monotonic()))
        except queue.Empty:
            return self._lost(f"timed out after {timeout_s:g} s; raise --timeout")
        if not line.endswith(b"\n"):
            return self._lost(_cause(self._process.wait()))
        reply = msgspec.json.decode(line, type=Reply)
        if reply.abort:
            raise StoreError(*reply.abort)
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
        return Reply(stopped=stopped)


def _cause(status: int) -> str:
    if status >= 0:
        return f"the worker exited with status {status}"
    name = signal.Signals(-status).name
    return (
        "the worker was killed, probably out of memory"
        if name == "SIGKILL"
        else f"the worker crashed ({name})"
    )


class FittingPool:
    """Fitting workers by thread cap. They stay alive from cell to cell, so that torch loads once."""

    def __init__(self) -> None:
        self._workers: dict[int, list[Worker]] = defaultdict(list)

    def take(self, caps: list[int]) -> list[Worker]:
        """A different live worker for each cap."""
        taken = []
        for at, cap in enumerate(caps):
            workers, nth = self._workers[cap], caps[:at].count(cap)
            if nth == len(workers):
                workers.append(Worker(cap, _KEEP_FREED_MEMORY))
            elif not workers[nth].alive:
                workers[nth].close()
                workers[nth] = Worker(cap, _KEEP_FREED_MEMORY)
            taken.append(workers[nth])
        return taken

    def close(self) -> None:
        while self._workers:
            for worker in self._workers.popitem()[1]:
                worker.close()
