"""Places where trials run, each on one core: on this host, or on the workers of a Dask cluster."""

import queue
from contextlib import ExitStack
from typing import Protocol

from engine.measure import cores
from engine.measure.host import this_host
from engine.runner.pool import Pool
from engine.runner.steps import Reply, TrialStep


class Slots(Protocol):
    """So many threads may be in `perform` at once. `close` ends what is running."""

    @property
    def count(self) -> int: ...

    def perform(self, step: TrialStep, timeout_s: float) -> Reply: ...

    def close(self) -> None: ...


class LocalSlots:
    def __init__(self) -> None:
        self.count, self._held = this_host().cores, ExitStack()
        self._held.enter_context(cores.alone())
        self._free = queue.LifoQueue[Pool]()
        for _ in range(self.count):
            self._free.put(pool := Pool(for_training=True))
            self._held.callback(pool.close)

    def perform(self, step: TrialStep, timeout_s: float) -> Reply:
        pool = self._free.get()
        try:
            return pool.perform([step], timeout_s)[0]
        finally:
            self._free.put(pool)

    def close(self) -> None:
        self._held.close()
