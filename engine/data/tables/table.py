"""A table as it stands in its file, before its columns are given roles."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Signal


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` are numbers with NaN for a missing one, or texts with "" for it.

    `lines` gives each cell's line in the file. `dated` numbers are Unix times.
    """

    signal: Signal
    cells: NDArray[Any]
    lines: NDArray[np.int64]
    dated: bool = False

    @property
    def name(self) -> str:
        return self.signal.name

    @property
    def is_text(self) -> bool:
        return bool(self.cells.dtype == object)

    @property
    def filled(self) -> NDArray[np.bool_]:
        return np.asarray(self.cells != "" if self.is_text else ~np.isnan(self.cells))

    @property
    def steps(self) -> NDArray[Any]:
        """From each number to the next; none for texts."""
        return np.zeros(0) if self.is_text else np.diff(self.cells[self.filled])

    @property
    def texts(self) -> list[str]:
        if self.is_text:
            return list(self.cells)
        return [repr(cell).removesuffix(".0").replace("nan", "") for cell in self.cells.tolist()]

    def take(self, rows: NDArray[Any] | slice) -> Column:
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def as_text(self) -> Column:
        return self if self.is_text else replace(self, cells=np.array(self.texts, dtype=object))

    def distinct(self) -> tuple[list[str], NDArray[np.intp]]:
        """The different texts in order of appearance, and each cell's place among them."""
        places = {text: place for place, text in enumerate(dict.fromkeys(self.cells))}
        return list(places), np.fromiter(map(places.__getitem__, self.cells), np.intp, len(self.cells))


@dataclass(frozen=True, eq=False)
class Table:
    """`decimal` is the decimal mark of the file as a whole, or "" if it shows none or both.

    `unread` are unwanted columns that would have put the table over the limits.
    """

    path: Path
    columns: list[Column]
    decimal: str = "."
    notes: tuple[str, ...] = ()
    unread: tuple[Signal, ...] = ()

    def cell(self, column: Column, row: int) -> str:
        """A cell's place and content, for a message."""
        content = column.cells[row] if column.is_text else f"{column.cells[row]:.15g}".replace("nan", "")
        return f"{self.path}, line {column.lines[row]}: column '{column.name}' holds '{content[:60]}'"


def rows_by_place(places: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """For the places that `Column.distinct` gives, the rows that have each text."""
    return np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])


def unnamed(index: int) -> str:
    return f"s{index + 1}"


def is_unnamed(name: str) -> bool:
    return name[:1] == "s" and name[1:].isdecimal()
