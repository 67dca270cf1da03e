"""A table as data: the same columns are drawn, sorted, filtered, copied and exported."""

import csv
import io
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from engine import text

T = TypeVar("T")


@dataclass(frozen=True)
class Column(Generic[T]):
    """`value` sorts and is exported, under `name`. On screen `show` formats it, or `cell` the whole row.

    Where the table is too narrow, columns with the highest `optional` go first; 0 always stays.
    A `left` column holds text, and is worth drawing if it gets `least` cells.
    """

    title: str
    value: Callable[[T], Any]
    show: Callable[[Any], str] = str
    cell: Callable[[T], str] | None = None
    name: str = ""
    left: bool = False
    optional: int = 0
    least: int = 20
    tone: Callable[[T], str] | None = None

    def text(self, row: T) -> str:
        if self.cell:
            shown = self.cell(row)
        else:
            value = self.value(row)
            shown = text.ABSENT if value is None else self.show(value)
        return text.printable(shown).replace("\n", " ")


EXPORT_ONLY = 99
"""The `optional` of a column that is never drawn."""


@dataclass(frozen=True)
class Sheet(Generic[T]):
    """`key` names a row across updates. `everything` fetches the rows of an export, if those are more."""

    name: str
    columns: Sequence[Column[T]]
    rows: Sequence[T]
    key: Callable[[T], Hashable]
    basis: dict[str, str] = field(default_factory=dict)
    empty: str = ""
    dim: Callable[[T], bool] | None = None
    everything: Callable[[], Sequence[T]] | None = None
    paged: bool = False

    def matching(self, search: str) -> "Sheet[T]":
        """The rows whose text columns hold every word."""
        words = search.casefold().split()
        if not words:
            return self
        columns = [column for column in self.columns if column.left]
        texts = (" ".join(str(column.value(row)) for column in columns).casefold() for row in self.rows)
        rows = [row for row, own in zip(self.rows, texts, strict=True) if all(word in own for word in words)]
        return replace(self, rows=rows, empty=f"Nothing matches {search!r}.")

    def ordered(self, title: str, descending: bool) -> Sequence[T]:
        """By the column with this title, absent values last; in the given order if there is none."""
        column = next((column for column in self.columns if column.title == title), None)
        if column is None:
            return self.rows
        present = [row for row in self.rows if column.value(row) is not None]
        absent = [row for row in self.rows if column.value(row) is None]
        return sorted(present, key=column.value, reverse=descending) + absent

    def as_csv(self, rows: Iterable[T], delimiter: str = ",") -> str:
        stream = io.StringIO()
        writer = csv.writer(stream, delimiter=delimiter)
        header = [*(column.name or column.title for column in self.columns), *self.basis]
        writer.writerow(map(_safe, header))
        for row in rows:
            writer.writerow(
                map(_safe, [*(column.value(row) for column in self.columns), *self.basis.values()])
            )
        return stream.getvalue()


def _safe(value: object) -> object:
    return text.spreadsheet_safe(text.printable(value)) if isinstance(value, str) else value
