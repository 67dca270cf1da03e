"""CSV, TSV and other delimited text, read in batches and never copied."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.files import is_zipped, open_binary
from engine.data.limits import ColumnFilter, is_over
from engine.data.model import Signal
from engine.data.names import distinct_signals
from engine.data.source import ReadOptions
from engine.data.tables.lines import DataRows, Text
from engine.data.tables.shape import Cells, Shape, find_shape, listing_shape
from engine.data.tables.table import Column, Table, unnamed
from store.errors import UserError

_NULLS = ("", "-", "NA", "N/A", "null", "NULL")
"""Of the spellings of a missing number, the usual ones that cannot be a state's name, as `none` can."""
_AS_NAN, _AS_EMPTY = dict.fromkeys(_NULLS, "nan"), dict.fromkeys(_NULLS, "")


def _plain_numbers(cells: Cells, decimal: str) -> NDArray[np.float64] | None:
    """None unless every cell is empty or a number without a unit or thousands marks."""
    joined = "\n".join(cells)
    # Python would take 1_2 for 12.
    if "_" in joined or (decimal != "." and "." in joined):
        return None
    if decimal == ",":
        cells = joined.replace(",", ".").split("\n")
    for texts in (cells, map(_AS_NAN.get, cells, cells, strict=True)):
        try:
            return np.fromiter(map(float, texts), np.float64, len(cells))
        except ValueError:
            continue
    return None


def _texts(cells: Cells) -> NDArray[Any]:
    """Equal texts share one object."""
    tidy = {cell: cell.strip() for cell in set(cells)} | _AS_EMPTY
    return np.array(list(map(tidy.__getitem__, cells)), dtype=object)


def _read_columns(rows: DataRows, places: list[int]) -> tuple[NDArray[np.int64], dict[int, NDArray[Any]]]:
    """Numbers for each column that has only plain ones, and texts for the others."""
    lines: list[NDArray[np.int64]] = []
    pieces: dict[int, list[NDArray[Any]]] = {at: [] for at in places}
    wordy: set[int] = set()
    late: set[int] = set()
    for numbers, cells in rows.batches():
        for at in pieces:
            column = cells[at :: rows.width]
            if at not in wordy and (values := _plain_numbers(column, rows.shape.decimal)) is not None:
                pieces[at].append(values)
                continue
            if at not in wordy and lines:
                late.add(at)
                pieces[at] = []
            wordy.add(at)
            if at not in late:
                pieces[at].append(_texts(column))
        lines.append(numbers)
    if not lines:
        raise UserError(
            f"{rows.text.path} has no rows below its heading.", "Export it again with its data rows."
        )
    # Where the first word came late, the earlier cells are needed as they were written.
    for _, cells in DataRows(rows.text, rows.shape).batches() if late else ():
        for at in late:
            pieces[at].append(_texts(cells[at :: rows.width]))
    return np.concatenate(lines), {at: np.concatenate(pieces.pop(at)) for at in places}


def _places(text: Text, shape: Shape, signals: list[Signal], options: ReadOptions) -> list[int]:
    """The columns to read. Counting line ends takes a hundredth of the time that reading takes."""
    selection, lines = ColumnFilter(text.path, signals, options), 0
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
    rows = DataRows(text, shape)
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
