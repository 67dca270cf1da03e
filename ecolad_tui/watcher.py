"""Follows one store, and the files that it was read from."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from engine.results.latest import LatestResults
from store.errors import StoreError
from store.file import StoreFile

if TYPE_CHECKING:
    from engine.results.results import Results

_REST = 10
"""After a look, wait this many times as long: timed passes may be running on this host."""


class Watcher:
    """For one thread. It changes no result."""

    def __init__(self, db: Path) -> None:
        self._latest = LatestResults(StoreFile(db, patience_s=0.3))
        self._rest_until = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._rest_until

    def look(self) -> "tuple[Results, tuple[str, ...]] | None":
        """The results, and what is wrong with their sources. None for an empty store."""
        started, file = time.thread_time(), self._latest.file
        try:
            results = self._latest.get() if file.exists() else None
        except OSError as error:
            raise StoreError(f"Cannot read {file.path}: {error.strerror}.") from error
        finally:
            self._rest_until = time.monotonic() + _REST * (time.thread_time() - started)
        return (results, results.source_problems) if results and results.datasets else None
