"""Content-addressed files beside the store: aligned data, models and scores."""

import hashlib
import io
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from store.errors import StoreError

_OURS = re.compile(r"[0-9a-f]{32}(\.partial)?")
_CLOCK_SLACK_S = 2
"""Some file systems keep times no finer than this."""


def blob_name(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def pack(*arrays: NDArray[Any]) -> bytes:
    """The arrays one after another in NumPy's .npy format."""
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


@dataclass(frozen=True)
class Blobs:
    folder: Path

    def put(self, content: bytes) -> str:
        """Writes the file whole or not at all, and gives its name."""
        name = blob_name(content)
        if self.sound(name):
            with suppress(OSError):  # Its time tells `remove_unused` that a running writer wants it.
                os.utime(self.folder / name)
            return name
        partial = self.folder / f"{uuid4().hex}.partial"
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / name)
        except OSError as error:
            raise self._unwritable(error) from error
        finally:
            if partial.exists():
                partial.unlink()
        return name

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def sound(self, name: str) -> bool:
        """Whether the file is there and still has the content that it is named after."""
        if not self.has(name):
            return False
        with (self.folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest().startswith(name)

    def path(self, name: str) -> Path:
        if not self.sound(name):
            raise StoreError(
                f"{self.folder / name} is {'damaged' if self.has(name) else 'missing'}.",
                f"Copy the folder {self.folder.name} along with the store, or let `engine run` rebuild it.",
            )
        return self.folder / name

    def get(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def arrays(self, name: str) -> list[NDArray[Any]]:
        path, arrays = self.path(name), []
        with path.open("rb") as file:
            while file.peek(1):
                arrays.append(np.load(file, allow_pickle=False))
        return arrays

    @contextmanager
    def leased(self) -> Iterator[None]:
        """For a writer, whose new files no record names yet. Only this makes the folder."""
        path = self.folder / f"{uuid4().hex}.lease"
        try:
            self.folder.mkdir(exist_ok=True)
            lease = FileLock(path, thread_local=False).acquire()
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            with lease:
                yield
        finally:
            path.unlink(missing_ok=True)

    def remove_unused(self, used: Collection[str], dropped: Collection[str], since: float) -> None:
        """Removes the `dropped` files, and whatever else is not `used` and was written `since` then.

        Anything older may belong to another store that once had this name.
        """
        if not self.folder.is_dir():
            return
        until = min(self._leases(), default=time.time() + 1e9) - _CLOCK_SLACK_S
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                if _OURS.fullmatch(path.name) and path.name not in used:
                    written = path.stat().st_mtime
                    if written < until and (path.name in dropped or written >= since - _CLOCK_SLACK_S):
                        path.unlink()

    def _leases(self) -> Iterator[float]:
        """When each running writer began. The leases of dead ones are cleared away."""
        for path in list(self.folder.glob("*.lease")):
            with suppress(FileNotFoundError):
                began = path.stat().st_mtime
                try:
                    FileLock(path).acquire(blocking=False).lock.release()
                except Timeout:
                    yield began
                else:
                    path.unlink()

    def _unwritable(self, error: OSError) -> StoreError:
        if isinstance(error, FileNotFoundError):
            return StoreError(
                f"{self.folder} was moved or removed while in use.",
                "Keep it beside the store; the same command then resumes.",
            )
        return StoreError(
            f"Cannot write to {self.folder}: {error.strerror}.",
            "Free some space or fix its permissions; the same command then resumes.",
        )
