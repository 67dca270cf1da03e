"""CSV, TSV and other delimited text, read in batches and never copied."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from engine.data.files import is_zipped, open_binary
from engine.data.limits import Selection, is_over
from engine.data.model import Signal
from engine.data.names import distinct_signals
from engine.data.source import ReadOptions
from engine.data.tables.shape import SPACES, Cells, Shape, find_shape, is_aside, listing_shape, split
from engine.data.tables.table import Column, Table, unnamed
from engine.text import count
from store.errors import UserError

TOP_LINES = 600
_BATCH_CELLS = 1 << 16
_LONGEST_RECORD = 100
_ROWS_TO_KNOW = 100
"""After this many rows, a last cell that is shorter than any before it is taken to be cut."""
_NULLS = ("", "-", "NA", "N/A", "null", "NULL")
_AS_NAN, _AS_EMPTY = dict.fromkeys(_NULLS, "nan"), dict.fromkeys(_NULLS, "")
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
            return list(islice(file, TOP_LINES))


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, joined where a quoted cell holds a line break."""
    open_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"(?:[^"]|"")*$')
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if '"' in line and line.count('"') % 2 and open_quote.search(line):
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


class _Rows:
    """The data rows, each with its line number and exactly `width` cells."""

    def __init__(self, text: Text, shape: Shape) -> None:
        self.text, self.shape, self.width = text, shape, len(shape.headings) or shape.width
        self.notes: list[str] = []

    def _fitted(self, at: int, row: Cells) -> Cells:
        if any(map(str.strip, row[self.width :])):
            raise UserError(
                f"{self.text.path}, line {at} has {len(row)} cells, but the table has {self.width} columns.",
                f"Name every column, and quote cells that contain '{self.shape.separator}'.",
            )
        return row[: self.width] + [""] * (self.width - len(row))

    def _check_heading(self, widest: int) -> None:
        """A separator within a name would put each later name over the wrong column."""
        unused = self.shape.headings[widest:]
        if widest and not self.shape.listing and not all(map(_OFTEN_EMPTY.fullmatch, unused)):
            raise UserError(
                f"{self.text.path}: the heading has {self.width} names, but no row has over {widest} cells.",
                f"Quote names that contain '{self.shape.separator}', or delete those without a column.",
            )

    def _all(self, file: TextIO) -> Iterator[tuple[int, Cells]]:
        shape, width, separator = self.shape, self.width, self.shape.separator
        blank, usual = f' \t\n\0\x1a"{separator}', 0 if shape.listing else min(shape.width, width)
        pending: list[tuple[int, Cells]] = []
        short = first_short = asides = widest = 0
        shortest = sys.maxsize
        for at, line in _records(file, separator):
            if at <= shape.first:
                continue
            bare = line.rstrip("\n\0\x1a")
            row = split(bare, separator) if '"' in line or separator == SPACES else bare.split(separator)
            if not line[:1].isdigit():
                if not line.strip(blank):
                    continue
                if is_aside(line, row, shape):
                    asides += 1
                    continue
            if (cells := len(row)) > widest:
                widest = cells
            # A logger that loses power leaves a last line without its end, perhaps within a number.
            cut = False
            if (last := len(row[min(cells, width) - 1])) < shortest:
                cut = at > shape.first + _ROWS_TO_KNOW and not line.endswith("\n") and not shape.listing
                shortest = last
            if cells != width:
                row = self._fitted(at, row)
            if cells < usual or cut:
                short, first_short = short + 1, first_short or at
                pending.append((at, row))
                continue
            if pending:
                yield from pending
                pending = []
            yield at, row
        self._check_heading(widest)
        self.notes = (
            [f"Skipped {count(asides, 'comment, marker or repeated heading line')}."] if asides else []
        )
        # Short lines only at the end are a footer, or were cut off, perhaps in the middle of a number.
        if len(pending) < short:
            yield from pending
            self.notes.append(
                f"The last cells are missing from {count(short, 'line')}, first from line {first_short}."
            )
        elif pending:
            self.notes.append(
                f"Skipped {count(short, 'incomplete line')} at the end, up to line {pending[-1][0]}."
            )

    def batches(self) -> Iterator[tuple[list[int], Cells]]:
        """Line numbers, and their cells row after row."""
        with self.text.open() as file:
            rows = self._all(file)
            while True:
                numbers: list[int] = []
                cells: Cells = []
                for at, row in islice(rows, max(_BATCH_CELLS // self.width, 64)):
                    numbers.append(at)
                    cells += row
                if not numbers:
                    return
                yield numbers, cells


def _plain_numbers(cells: Cells, decimal: str) -> NDArray[np.float64] | None:
    """None unless every cell is empty or a number without a unit or thousands marks."""
    joined = "\n".join(cells)
    # Python would take 1_2 for 12.
    if "_" in joined or (decimal != "." and "." in joined):
        return None
    if decimal == ",":
        cells = joined.replace(",", ".").split("\n")
    for texts in (cells, map(_AS_NAN.get, cells, cells)):
        try:
            return np.fromiter(map(float, texts), np.float64, len(cells))
        except ValueError:
            continue
    return None


def _texts(cells: Cells) -> NDArray[Any]:
    """Equal texts share one object."""
    tidy = {cell: cell.strip() for cell in set(cells)} | _AS_EMPTY
    return np.array(list(map(tidy.__getitem__, cells)), dtype=object)


def _read_columns(rows: _Rows, places: list[int]) -> tuple[NDArray[np.int64], dict[int, NDArray[Any]]]:
    """Numbers for each column that has only plain ones, and texts for the others."""
    lines: list[NDArray[np.int64]] = []
    pieces: dict[int, list[NDArray[Any]]] = {at: [] for at in places}
    wordy: set[int] = set()
    late: list[int] = []
    for numbers, cells in rows.batches():
        for at in pieces:
            column = cells[at :: rows.width]
            if at not in wordy and (values := _plain_numbers(column, rows.shape.decimal)) is not None:
                pieces[at].append(values)
                continue
            if at not in wordy and lines:
                late.append(at)
                pieces[at] = []
            wordy.add(at)
            if at not in late:
                pieces[at].append(_texts(column))
        lines.append(np.array(numbers, dtype=np.int64))
    if not lines:
        raise UserError(
            f"{rows.text.path} has no rows below its heading.", "Export it again with its data rows."
        )
    # Where the first word came late, the earlier cells are needed as they were written.
    for _, cells in rows.batches() if late else ():
        for at in late:
            pieces[at].append(_texts(cells[at :: rows.width]))
    return np.concatenate(lines), {at: np.concatenate(pieces.pop(at)) for at in places}


def _places(text: Text, shape: Shape, signals: list[Signal], options: ReadOptions) -> list[int]:
    """The columns to read. Counting line ends takes a hundredth of the time that reading takes."""
    selection, lines = Selection(text.path, signals, options), 0
    # No cell takes under a byte, and gzip packs at most 1,032 bytes into one.
    most = text.path.stat().st_size * (1032 if is_zipped(text.path) else 1)
    if text.separator is None and is_over(most, 1):
        with open_binary(text.path) as file:
            while block := file.read(1 << 20):
                end = ord("\n" if b"\n" in block else "\r")
                lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == end))
                selection.check(lines - shape.first, "has at least")
    return selection.columns(lines - shape.first)


def read_rows(text: Text, shape: Shape, options: ReadOptions) -> Table:
    rows = _Rows(text, shape)
    given = (shape.headings + [""] * rows.width)[: rows.width]
    headings = [
        heading or (f"column {at + 1}" if shape.headings else unnamed(at)) for at, heading in enumerate(given)
    ]
    units = [re.sub(r"^[\[(](.*)[)\]]$", r"\1", unit) for unit in (shape.units + [""] * rows.width)]
    signals = distinct_signals(headings, ["" if unit == "-" else unit for unit in units[: rows.width]])
    places = _places(text, shape, signals, options)
    lines, cells = _read_columns(rows, places)
    columns = [Column(signals[at], cells[at], lines) for at in places]
    # A separator at the end of every line is no column.
    while len(columns) > 1 and not given[places[len(columns) - 1]] and not columns[-1].filled.any():
        columns.pop()
    unread = tuple(signal for at, signal in enumerate(signals) if at not in cells)
    return Table(text.path, columns, shape.decimal, (*text.notes, *rows.notes), unread)


def read_delimited(text: Text, options: ReadOptions) -> Table:
    return read_rows(text, find_shape(text.path, text.top(), text.separator), options)


def read_listing(text: Text, is_heading: Callable[[Cells], bool]) -> Table:
    """A table of which no line may be lost: each line below the heading is a row, however short."""
    top = text.top()
    shape = listing_shape(top, is_heading) or find_shape(text.path, top, text.separator)
    return read_rows(text, replace(shape, listing=True), ReadOptions())
