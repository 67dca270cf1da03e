"""What lies behind one stored run: its scores, its parameter changes, its labels and its source."""

from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine.data.source import DEMO
from engine.data.stored import events_of, source_of
from engine.ladder.jobs import Blob
from engine.ladder.scaling import Change
from store.errors import UserError
from store.file import StoreFile
from store.records import DatasetRecord, Run

__all__ = ["changes_of", "events_of", "scores_of", "source_problem"]


def scores_of(file: StoreFile, run: Run) -> NDArray[np.float64]:
    """One per test row; NaN where the row has no score."""
    if Blob.SCORES not in run.blobs:
        raise UserError(f"Run {run.run_id} has no scores: it {run.status} ({run.reason}).")
    return file.blobs.arrays(run.blobs[Blob.SCORES])[0]


def changes_of(file: StoreFile, run: Run) -> list[Change]:
    return msgspec.json.decode(run.changes, type=list[Change])


def source_problem(dataset: DatasetRecord) -> UserError | None:
    path = source_of(dataset).path
    if path == DEMO or Path(path).exists():
        return None
    return UserError(
        f"{path}, the source of {dataset.name}, has moved or is gone.",
        "New runs use the store's copy of its rows. To follow later edits, add it again from its new place.",
    )
