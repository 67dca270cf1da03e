"""What lies behind one stored run: its scores, its parameter changes and its source."""

from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine.data.stored import has_changed
from engine.ladder.jobs import Blob
from engine.ladder.scaling import Change
from store.errors import UserError
from store.file import StoreFile
from store.records import DatasetRecord, Run


def scores_of(file: StoreFile, run: Run) -> NDArray[np.float64]:
    """One per test row; NaN where the row has no score."""
    if Blob.SCORES not in run.blobs:
        raise UserError(f"Run {run.run_id} has no scores: it {run.status} ({run.reason}).")
    return file.blobs.arrays(run.blobs[Blob.SCORES])[0]


def changes_of(run: Run) -> list[Change]:
    return msgspec.json.decode(run.changes, type=list[Change])


def source_problem(dataset: DatasetRecord) -> UserError | None:
    """Whether a file that the dataset was read from has since changed, or is gone."""
    for known in dataset.files:
        if not Path(known.path).is_file():
            return UserError(
                f"{known.path}, a source of {dataset.name}, has moved or is gone.",
                "New runs use the store's copy of its rows. To follow edits, add it from its new place.",
            )
        if has_changed(known):
            return UserError(
                f"{known.path} has changed since it was read, and these results are of its old content.",
                "`engine run`, or running the missing runs, reads it again.",
            )
    return None
