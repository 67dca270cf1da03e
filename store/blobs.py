"""Content-addressed files beside the store: aligned data, models and scores."""

import hashlib
import io
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from store.errors import StoreError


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
            return name
        partial = self.folder / f"{uuid4().hex}.partial"
        try:
            self.folder.mkdir(exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / name)
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self.folder}: {error.strerror}.",
                "Free some space or fix its permissions; the same command then resumes.",
            ) from error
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
                f"Copy the folder {self.folder.name} along with the store, or run again into a new --db.",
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

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            # Names come from the store, which may be someone else's: they must not lead out of the folder.
            if name.isalnum():
                (self.folder / name).unlink(missing_ok=True)
