"""A table as data: the same columns are printed, put on a page, drawn in the app, sorted and exported."""

import csv
import io
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

from rich.cells import cell_len

from engine import text

_NAME_CELLS = 20


@dataclass(frozen=True)
class Column[T]:
    """`value` sorts and is exported, under `name`. On screen `show` formats it, or `cell` the whole row.

    Where the table is too narrow, columns with the highest `optional` go first; 0 always stays.
    A `left` column holds text, and is worth drawing if it gets `least` cells. `heading` takes the place of
    the title in print and on a page, which have more room.
    """

    title: str
    value: Callable[[T], Any]
    show: Callable[[Any], str] = str
    cell: Callable[[T], str] | None = None
    name: str = ""
    heading: str = ""
    left: bool = False
    optional: int = 0
    least: int = _NAME_CELLS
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
_LAST_PRINTED = 9


@dataclass(frozen=True, repr=False)
class Table[T]:
    """`key` names a row across updates. `everything` fetches the rows of an export, if those are more."""

    name: str
    columns: Sequence[Column[T]]
    rows: Sequence[T]
    key: Callable[[T], Hashable] = id
    basis: dict[str, str] = field(default_factory=dict)
    empty: str = ""
    dim: Callable[[T], bool] | None = None
    everything: Callable[[], Sequence[T]] | None = None
    paged: bool = False

    @property
    def printed(self) -> list[Column[T]]:
        return [column for column in self.columns if column.optional <= _LAST_PRINTED]

    def __str__(self) -> str:
        columns = self.printed
        header = [text.printable(column.heading or column.title) for column in columns]
        cells = ([column.text(row) for column in columns] for row in self.rows)
        return aligned([header, *cells], [column.left for column in columns])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Iterable[tuple[Column[T], str]]) -> str:
            styled = (f'<{tag} style="{_style(column)}">{escape(cell)}</{tag}>' for column, cell in cells)
            return f"<tr>{''.join(styled)}</tr>"

        columns = self.printed
        head = row("th", ((column, text.printable(column.heading or column.title)) for column in columns))
        body = "\n".join(row("td", ((column, column.text(each)) for column in columns)) for each in self.rows)
        return f"<table><thead>{head}</thead>\n<tbody>{body}</tbody></table>"

    def matching(self, search: str) -> Table[T]:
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

        def rank(row: T) -> tuple[bool, Any]:
            """A parameter may be a number, or anything else that a library takes."""
            value = column.value(row)
            return (False, value) if isinstance(value, int | float) else (True, str(value))

        return sorted(present, key=rank, reverse=descending) + absent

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


def aligned(lines: Sequence[Sequence[str]], left: Sequence[bool]) -> str:
    """Printable cells in columns. No cell is ever cut short."""
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, width: int, on_left: bool) -> str:
        pad = " " * (width - cell_len(cell))
        return cell + pad if on_left else pad + cell

    return "\n".join("  ".join(map(padded, line, widths, left, strict=True)).rstrip() for line in lines)


def _style(column: Column[Any]) -> str:
    """Numbers and names stay on one line, and sentences wrap."""
    wraps = column.left and column.least > _NAME_CELLS
    return f"text-align:{'left' if column.left else 'right'};" + (
        "min-width:12em" if wraps else "white-space:nowrap"
    )


def _safe(value: object) -> object:
    return text.spreadsheet_safe(text.printable(value)) if isinstance(value, str) else value
