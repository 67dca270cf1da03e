"""Finds what would be counted twice or is too short to count: copies of files and of rows, and stubs."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.align import Recording
from engine.data.files import short_names
from engine.data.model import Part
from engine.data.samples import Samples
from engine.text import count, percent
from store.errors import UserError

_STUB_ROWS, _STUB_SHARE = 200, 0.05
_RUN = 32
"""So many changing rows in a row do not recur by chance. A power of two."""
_MOST_COPIED = 0.25
_MIX = np.uint64(0x9E3779B97F4A7C15)


def stubs(files: Mapping[Path, Samples]) -> dict[Path, str]:
    """Files of a few rows beside much longer ones, with the reason to leave them out."""
    rows = {path: max((len(each.values) for each in own.channels), default=0) for path, own in files.items()}
    least = min(_STUB_ROWS, _STUB_SHARE * max(rows.values(), default=0))
    return {
        path: f"its {count(size, 'row')} are too few to learn from or to judge on."
        for path, size in rows.items()
        if size < least
    }


def duplicates(recordings: Sequence[Recording]) -> dict[Path, str]:
    """The recordings with the rows and labels of an earlier one, with the reason to count them once."""
    seen, found, names = dict[bytes, Path](), {}, short_names(each.path for each in recordings)
    for recording in recordings if len(recordings) > 1 else ():
        digest = hashlib.blake2b(recording.part.rows.tobytes())
        digest.update(b"" if recording.labels is None else recording.labels.tobytes())
        if (first := seen.setdefault(digest.digest(), recording.path)) != recording.path:
            found[recording.path] = f"it has the same values as {names[first]}, and they count once."
    return found


class Fingerprints:
    """The runs of rows in training recordings.

    One that recurs, as in a periodic signal, identifies nothing.
    """

    def __init__(self, training: Sequence[tuple[Path, Part]]) -> None:
        self._paths, runs = [path for path, _ in training], [_unique_runs(part)[0] for _, part in training]
        self._runs, first = np.unique(np.concatenate(runs), return_index=True)
        self._owners = np.repeat(np.arange(len(runs)), list(map(len, runs)))[first]

    def check(self, unseen: Sequence[Recording]) -> None:
        for recording in unseen if len(self._runs) else ():
            runs, total = _unique_runs(recording.part)
            places = np.searchsorted(self._runs, runs).clip(max=len(self._runs) - 1)
            owners = self._owners[places[self._runs[places] == runs]]
            if len(owners) > _MOST_COPIED * total:
                raise UserError(
                    f"{percent(len(owners) / total)} of the rows to judge on in {recording.path} are a copy "
                    f"of training rows in {self._paths[np.bincount(owners).argmax()]}.",
                    "A model would look flawless on them. Remove the copy, or test on another recording.",
                )


def _unique_runs(part: Part) -> tuple[NDArray[np.uint64], int]:
    """A hash of each run of changing rows that occurs once, and the number of all runs."""
    hashes = np.zeros(len(part.rows), dtype=np.uint64)
    for column in part.rows.view(np.uint32).T:
        hashes = (hashes + column) * _MIX
        hashes ^= hashes >> np.uint64(29)
    hashes = hashes[np.diff(hashes, prepend=~hashes[:1]) != 0]
    for step in 2 ** np.arange(_RUN.bit_length() - 1):
        hashes = hashes[:-step] * _MIX + (hashes[step:] ^ (hashes[step:] >> np.uint64(31)))
    values, counts = np.unique(hashes, return_counts=True)
    return values[counts == 1], len(hashes)
