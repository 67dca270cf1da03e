"""Times work without the time for which other programs had its core. Exported with every model."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

_LINUX = sys.platform == "linux"
_TASKS = Path("/proc/self/task")

if sys.platform == "win32":

    def preemptions() -> int:
        return 0

    def _sleeps() -> int:
        return 0

else:
    import resource

    def preemptions() -> int:
        """How often the scheduler has taken a core from any thread of this process."""
        return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw

    def _sleeps() -> int:
        return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw


def queued_s() -> float:
    """How long the threads of this process have waited for a core in all, where the system tells."""
    total = 0
    for path in _TASKS.glob("*/schedstat"):
        with suppress(OSError):
            total += int(path.read_bytes().split()[1])
    return total / 1e9


class Stopwatch:
    """For the thread that made it. Off Linux it gives the plain wall time, and is not `exact`."""

    def __init__(self) -> None:
        self._statistics: int | None = None
        with suppress(OSError):
            self._statistics = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        self.exact = _LINUX
        self.start()

    def __del__(self) -> None:
        if self._statistics is not None:
            os.close(self._statistics)

    def start(self) -> None:
        self._queued, self._sleeps, self._cpu = self._queued_ns(), _sleeps(), time.thread_time_ns()
        self._wall = time.perf_counter_ns()

    def seconds(self) -> float:
        wall = time.perf_counter_ns() - self._wall
        if not self.exact:
            return wall / 1e9
        ran = min(wall, time.thread_time_ns() - self._cpu)
        # A thread that never slept was either running or pushed aside. What it sleeps for is its own cost.
        if _sleeps() == self._sleeps:
            return (ran or wall) / 1e9
        return max(ran, wall - self._queued_ns() + self._queued) / 1e9

    def _queued_ns(self) -> int:
        return 0 if self._statistics is None else int(os.pread(self._statistics, 80, 0).split()[1])
