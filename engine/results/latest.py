"""Keeps a store's results for as long as the store stays as it is."""

import importlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from engine.ladder.cells import is_outdated
from store.file import StoreFile
from store.snapshot import Snapshot

if TYPE_CHECKING:
    from engine.results.results import Results


class LatestResults:
    def __init__(self, file: StoreFile) -> None:
        self.file, self._lock = file, threading.Lock()
        self._kept: tuple[object, Results] | None = None

    def get(self) -> "Results":
        with self._lock:
            stamp = self.file.stamp()
            if self._kept and self._kept[0] == stamp:
                self._kept[1].look_at_sources()
            else:
                self._kept = stamp, self._read()
            return self._kept[1]

    def _read(self) -> "Results":
        with ThreadPoolExecutor(1) as beside:
            # DuckDB copies a large store on another core, in the time that the first import takes.
            importing = beside.submit(importlib.import_module, "engine.results.results")
            snapshot = Snapshot(self.file, is_outdated)
            results: Results = importing.result().Results(snapshot)
        return results
