"""Reads rows from a pipe as they arrive, and scores each at once."""

import csv
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from engine import text
from engine.data.align import longest_silence
from engine.data.model import Rows
from engine.data.names import clock_stem, distinct_signals, time_unit
from engine.data.tables.numbers import MISSING, is_number
from engine.runtime.scorer import Scorer
from engine.ship.exported import Manifest
from store.errors import UserError

Scored = tuple[int, float | None, float | None]
"""A row's number, its time in seconds and its score."""

_LARGEST = float(np.finfo(np.float32).max)
_INPUT = "standard input"
_RATE_STEPS = 10


class _Columns:
    """Where each of the model's signals is: by the first line's names, or else in the model's order."""

    def __init__(self, first_line: str, manifest: Manifest) -> None:
        self.separator = next((mark for mark in "\t;" if mark in first_line), ",")
        cells = self.split(first_line, width=1)
        self.names = [signal.name for signal in manifest.signals]
        found = distinct_signals(cells, [""] * len(cells))
        at = {signal.name.casefold(): index for index, signal in enumerate(found)}
        at |= {signal.name: index for index, signal in enumerate(found)}
        numbers = all(is_number(cell) or cell.lower() in MISSING for cell in cells)
        self.has_header = not numbers or (len(self.names) > 1 and cells[: len(self.names)] == self.names)
        self.width = len(cells)
        self.marks: set[str] = set()
        self.clock: tuple[int, float] | None = None
        self.places = list(range(len(self.names)))
        if not self.has_header:
            if self.width != len(self.names):
                raise UserError(
                    f"The first row on {_INPUT} has {self.width} values, not the model's {len(self.names)}.",
                    "Start with a line of signal names, or send the signals in the manifest's order.",
                )
            return
        for name in self.names:
            if name not in at and name.casefold() not in at:
                raise UserError(f"The header on {_INPUT} lacks the model's signal {name!r}.")
        self.places = [at[name if name in at else name.casefold()] for name in self.names]
        manifest.check_units(tuple(found[place] for place in self.places), _INPUT)
        for index, cell in enumerate(cells):
            if clock_stem(cell) and index not in self.places and not self.clock:
                self.clock = index, time_unit(found[index]) or 1.0

    def split(self, line: str, width: int) -> list[str]:
        """Without the empty cell that a trailing separator adds beyond `width`."""
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator))]
        return cells[:-1] if len(cells) > width and not cells[-1] else cells

    def number(self, cell: str) -> float:
        try:
            return float(cell if self.separator == "," else cell.replace(",", "."))
        except ValueError:
            return math.nan

    def read(self, number: int, line: str, row: Rows) -> float | None:
        """Fills `row`, where a missing value keeps the last one, and gives the time."""
        cells = self.split(line, self.width)
        if len(cells) != self.width:
            raise UserError(
                f"Line {number} on {_INPUT} has {len(cells)} values, and the first had {self.width}."
            )
        self.marks |= {mark for mark in ".," for place in self.places if mark in cells[place]}
        if len(self.marks) > 1:
            raise UserError(
                f"By line {number}, the numbers on {_INPUT} have both points and commas.",
                "Send them without thousands marks, or give the file itself as DATA.",
            )
        for at, place in enumerate(self.places):
            if abs(value := self.number(cells[place])) <= _LARGEST:
                row[at] = value
            elif cells[place].lower() not in MISSING:
                raise UserError(
                    f"Line {number} on {_INPUT}: {self.names[at]} is {cells[place]!r}, not a number."
                )
        if not self.clock:
            return None
        if not math.isfinite(seconds := self.number(cells[self.clock[0]]) * self.clock[1]):
            raise UserError(
                f"Line {number} on {_INPUT}: the time {cells[self.clock[0]]!r} is not a number.",
                "Send seconds, leave the time column out, or give the file itself as DATA.",
            )
        return seconds


def _check_rate(steps: list[float], rate_hz: float | None) -> None:
    if rate_hz and len(steps) == _RATE_STEPS and not 0.8 < np.median(steps) * rate_hz < 1.25:
        raise UserError(
            f"The rows on {_INPUT} are {text.duration(float(np.median(steps)))} apart, and the model's are "
            f"{text.duration(1 / rate_hz)}.",
            "Send them at its rate, or give the file itself as DATA.",
        )


def score_lines(lines: Iterable[str], manifest: Manifest, scorer: Scorer) -> Iterator[Scored]:
    """Every row in order, as soon as its score is known. Rows have to come at the model's rate."""
    filled = ((number, line.strip("\r\n")) for number, line in enumerate(lines, 1) if line.strip(" \t\r\n,;"))
    if not (first := next(filled, None)):
        raise UserError(f"There are no rows on {_INPUT}.")
    columns = _Columns(first[1], manifest)
    gap_s = longest_silence(manifest.rate_hz) if manifest.rate_hz else math.inf
    row = np.full(len(columns.names), np.nan, dtype=np.float32)
    waiting: deque[tuple[int, float | None]] = deque()
    before, steps = None, list[float]()

    def end_segment() -> Iterator[Scored]:
        scores: Iterable[float | None] = scorer.end_segment() or [None] * len(waiting)
        return ((*waiting.popleft(), score) for score in scores)

    for index, (number, line) in enumerate(filled if columns.has_header else chain([first], filled)):
        seconds = columns.read(number, line, row)
        if seconds is not None and before is not None:
            if len(steps) < _RATE_STEPS:
                steps.append(seconds - before)
                _check_rate(steps, manifest.rate_hz)
            if not 0 <= seconds - before <= gap_s:
                yield from end_segment()
        before = seconds
        if np.isnan(row).any():
            yield index, seconds, None
            continue
        waiting.append((index, seconds))
        score = scorer.step(row)
        if len(waiting) > scorer.delay:
            yield *waiting.popleft(), score
    yield from end_segment()
