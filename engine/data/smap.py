"""The label table of SMAP and MSL: inclusive ranges of test rows, for all channels in one file."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.data.align import Recording
from engine.data.files import name_of, open_text
from store.errors import UserError


def with_smap_labels(recording: Recording, path: Path) -> Recording:
    """A channel that is listed twice, as P-2 is, gets the ranges of both lines."""
    name, rows = name_of(recording.path), recording.lead + len(recording.part.rows)
    with open_text(path) as file:
        lines = [line for line in csv.DictReader(file) if line.get("chan_id") == name]
    if not lines:
        # The published set has such a channel, T-10.
        return replace(
            recording, notes=(*recording.notes, f"{path.name} does not list {name}: it has no labels.")
        )
    labels = np.zeros(rows, dtype=np.bool_)
    for line in lines:
        try:
            ranges = [(int(start), int(end)) for start, end in json.loads(line["anomaly_sequences"])]
            expected = int(line.get("num_values") or rows)
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{path}: the line for {name} is unreadable.", "Give anomaly_sequences as [[start, end]]."
            ) from error
        if expected != rows or not all(0 <= start <= end <= rows for start, end in ranges):
            raise UserError(
                f"{path}: the labels of {name} do not fit the {rows:,} rows of {recording.path}.",
                "Use the label table that came with these files.",
            )
        for start, end in ranges:
            labels[start : end + 1] = True
    return replace(recording, labels=labels[recording.lead :])
