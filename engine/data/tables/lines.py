"""Parts the lines of a text table into cells, and sets aside those that are no data."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from engine.data.tables.shape import SPACES, Cells, Shape, is_aside, split
from engine.text import count
from store.errors import UserError

Batch = tuple[NDArray[np.int64], Cells]
"""Line numbers, and those lines' cells row after row."""

_TOP_LINES = 600
_BATCH_CHARACTERS, _CHARACTERS_A_COLUMN = 1 << 18, 2000
_LONGEST_RECORD = 100
_ROWS_TO_KNOW = 100
"""After this many rows, a last cell that is shorter than any before it is taken to be cut."""
_NO_NUMBER_FIRST = re.compile(r"\n(?!-?\d|\Z)")
_OFTEN_EMPTY = re.compile(r"(?i)(comments?|notes?|remarks?|marker|marks?|events?|label|anomaly|fault)?")


@dataclass(frozen=True)
class Text:
    """Lines that can be read more than once. `separator` is given where it is known."""

    path: Path
    open: Callable[[], TextIO]
    separator: str | None = None
    notes: tuple[str, ...] = ()

    def top(self) -> list[str]:
        with self.open() as file:
            return list(islice(file, _TOP_LINES))


def _records(lines: list[str], first: int, separator: str) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, joined where a quoted cell holds a line break."""
    open_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"(?:[^"]|"")*$')
    numbered = enumerate(lines, start=first)
    for number, line in numbered:
        if line.count('"') % 2 and open_quote.search(line):
            held = []
            for later in islice(numbered, _LONGEST_RECORD):
                held.append(later)
                if later[1].count('"') % 2:
                    line, held = line + "".join(text for _, text in held), []
                    line = line.replace("\n", " ")
                    break
            yield number, line
            yield from held
        else:
            yield number, line


def _batches_of_lines(file: TextIO, width: int) -> Iterator[list[str]]:
    """None ends within a quoted cell."""
    while lines := file.readlines(max(_BATCH_CHARACTERS, _CHARACTERS_A_COLUMN * width)):
        if "".join(lines).count('"') % 2:
            for line in islice(file, _LONGEST_RECORD):
                lines.append(line)
                if line.count('"') % 2:
                    break
        yield lines


class DataRows:
    """One pass over the data rows, each with exactly `width` cells. `notes` are complete after it."""

    def __init__(self, text: Text, shape: Shape) -> None:
        self.text, self.shape, self.width = text, shape, len(shape.headings) or shape.width
        self.notes: list[str] = []
        self._pending: list[tuple[int, Cells]] = []
        self._short = self._first_short = self._asides = self._widest = 0
        self._shortest_last = sys.maxsize

    def _regular(self, lines: list[str]) -> Cells | None:
        """The cells of lines that are all whole, unquoted and begun by a number, as nearly all are."""
        text, separator = "".join(lines), self.shape.separator
        if self._pending or separator == SPACES or '"' in text or "\0" in text or not text.endswith("\n"):
            return None
        counts = set(map(str.count, lines, repeat(separator)))
        if counts != {self.width - 1} or _NO_NUMBER_FIRST.search(f"\n{text}"):
            return None
        cells = text[:-1].replace("\n", separator).split(separator)
        self._widest = max(self._widest, self.width)
        self._shortest_last = min(self._shortest_last, *map(len, cells[self.width - 1 :: self.width]))
        return cells

    def _fitted(self, at: int, row: Cells) -> Cells:
        if any(map(str.strip, row[self.width :])):
            raise UserError(
                f"{self.text.path}, line {at} has {len(row)} cells, but the table has {self.width} columns.",
                f"Name every column, and quote cells that contain '{self.shape.separator}'.",
            )
        return row[: self.width] + [""] * (self.width - len(row))

    def _one_by_one(self, lines: list[str], first: int) -> Iterator[tuple[int, Cells]]:
        shape, width, separator = self.shape, self.width, self.shape.separator
        blank, usual = f' \t\n\0\x1a"{separator}', min(shape.width, width)
        for at, line in _records(lines, first, separator):
            bare = line.rstrip("\n\0\x1a")
            row = split(bare, separator) if '"' in line or separator == SPACES else bare.split(separator)
            if not line.strip(blank):
                continue
            if not line[:1].isdigit() and is_aside(line, row, shape):
                self._asides += 1
                continue
            cells = len(row)
            self._widest, last = max(self._widest, cells), len(row[min(cells, width) - 1])
            # A logger that loses power leaves a last line without its end, perhaps within a number.
            cut = last < self._shortest_last and at > shape.first + _ROWS_TO_KNOW and line[-1] != "\n"
            self._shortest_last = min(self._shortest_last, last)
            self._pending.append((at, row if cells == width else self._fitted(at, row)))
            if (cells < usual or cut) and not shape.listing:
                self._short, self._first_short = self._short + 1, self._first_short or at
            else:
                yield from self._pending
                self._pending = []

    def _last_rows(self) -> list[tuple[int, Cells]]:
        """Short lines only at the end are a footer, or were cut off, perhaps in the middle of a number."""
        unused = self.shape.headings[self._widest :]
        # A separator within a name would put each later name over the wrong column.
        if self._widest and not self.shape.listing and not all(map(_OFTEN_EMPTY.fullmatch, unused)):
            raise UserError(
                f"{self.text.path}: the heading has {self.width} names, but no row has over {self._widest} "
                "cells.",
                f"Quote names that contain '{self.shape.separator}', or delete those without a column.",
            )
        if self._asides:
            self.notes.append(f"Skipped {count(self._asides, 'comment, marker or repeated heading line')}.")
        if len(self._pending) < self._short:
            short = count(self._short, "line")
            self.notes.append(
                f"The last cells are missing from {short}, first from line {self._first_short}."
            )
            return self._pending
        if self._pending:
            cut = count(self._short, "incomplete line")
            self.notes.append(f"Skipped {cut} at the end, up to line {self._pending[-1][0]}.")
        return []

    def batches(self) -> Iterator[Batch]:
        def batch(rows: list[tuple[int, Cells]]) -> Batch:
            return np.array([at for at, _ in rows], np.int64), list(
                chain.from_iterable(row for _, row in rows)
            )

        with self.text.open() as file:
            first = 1 + sum(1 for _ in islice(file, self.shape.first))
            for lines in _batches_of_lines(file, self.width):
                if cells := self._regular(lines):
                    yield np.arange(first, first + len(lines)), cells
                elif rows := list(self._one_by_one(lines, first)):
                    yield batch(rows)
                first += len(lines)
        if rows := self._last_rows():
            yield batch(rows)
