"""Finds the separator, the heading, the units and the first data line in the top of a text table."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from engine.data.names import clock_stem, is_unit
from engine.data.tables.numbers import FLAGS, MISSING, decimal_marks, is_number
from engine.data.tables.stamps import is_stamp
from store.errors import UserError

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_SAMPLE_ROWS = 40
_HEADING_ROWS = 6
Cells = list[str]


@dataclass(frozen=True)
class Shape:
    """`first` and `heading_line` index the lines. `headings` is empty for a bare matrix."""

    separator: str
    first: int
    width: int
    heading_line: int | None
    headings: Cells
    units: Cells
    decimal: str


def split(line: str, separator: str) -> Cells:
    if separator == SPACES:
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def is_comment(line: str) -> bool:
    return line.startswith(("#", "//")) and not line.startswith(("#N/A", "#NV"))


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in FLAGS or is_stamp(cell)


def _filled(cells: Cells) -> Cells:
    return [cell for cell in cells if cell.lower() not in MISSING]


def _separator(lines: Sequence[str]) -> str:
    """The one that makes the largest share of cells into values; a tie goes to the rarer character."""

    def merit(separator: str) -> float:
        rows = [split(line, separator) for line in lines]
        cells = [cell for row in rows for cell in _filled(row)]
        if not cells or 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            return 0
        return (1 + sum(map(_is_value, cells))) / len(cells)

    def is_single() -> bool:
        return all(_is_value(line.strip(' "\n')) for line in lines[1:])

    marked = max(_SEPARATORS[:-1], key=lambda separator: min(merit(separator), 1))
    if merit(marked) > 0.2 or is_single():
        return marked if merit(marked) else ","
    return max((marked, SPACES), key=merit)


def _counts_columns(cells: Cells) -> bool:
    """Whether the row is 0, 1, 2, ..., which is how pandas heads columns that have no names."""
    numbers = [cell for cell in cells if is_number(cell)]
    start = 1 if cells[0] == "" and numbers[:1] == ["1"] else 0
    return len(numbers) > 1 and numbers == [str(start + index) for index in range(len(numbers))]


def _is_unit_row(cells: Cells) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(map(is_unit, filled)) > len(filled)


def _heading(above: dict[int, Cells], width: int) -> int | None:
    """The line that names the most columns. Titles come before it, units and descriptions after it."""

    def merit(line: int) -> tuple[bool, bool, bool, int, int]:
        names = set(above[line]) - {""}
        wide = 2 * len(names) >= width and not (width > 2 and any(map(is_stamp, names)))
        timed = wide and any(map(clock_stem, names)) and not any(map(_is_value, above[line][:2]))
        return wide, timed, not _is_unit_row(above[line]), len(names), line

    nearest = [line for line in list(above)[-_HEADING_ROWS:] if not _counts_columns(above[line])]
    return max(nearest, key=merit, default=None)


def find_shape(path: Path, lines: Sequence[str]) -> Shape:
    content = [index for index, line in enumerate(lines) if line.strip(' \t\n\0,;|"')]
    plain = [index for index in content if not is_comment(lines[index])]
    sample = plain[len(plain) // 2 :][-_SAMPLE_ROWS:]
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
    separator = declared[1] if declared else _separator([lines[index] for index in sample])
    body = [split(lines[index], separator) for index in sample]
    width = sorted(map(len, body))[len(body) // 2] if body else 0
    valued = []
    for column in range(max(map(len, body), default=0)):
        cells = _filled([row[column] for row in body if column < len(row)])
        if cells and 2 * sum(map(_is_value, cells)) >= len(cells):
            valued.append(column)

    def is_data(index: int) -> bool:
        row = split(lines[index], separator)
        cells = _filled([row[column] for column in valued if column < len(row)])
        if not cells or not _is_value(cells[0]) or is_comment(lines[index]):
            return False
        # A title can be a date, or a number and a few words.
        return 2 * sum(map(_is_value, cells)) >= len(cells) or _counts_columns(row)

    def is_names(index: int) -> bool:
        row = split(lines[index], separator)
        return not is_data(index) and 2 * len(_filled(row)) > width and not any(map(_is_value, row))

    first = next((index for index in content if is_data(index)), None)
    if first is None:
        raise UserError(f"{path} has no rows of numbers.", "Export it again with its data rows.")
    # Values above a row of names belong to the title, unless those names repeat an earlier heading.
    seen = {lines[index] for index in content if index < first}
    for index in [index for index in content if index > first][:_HEADING_ROWS]:
        if (
            is_names(index)
            and not any(map(is_names, (line for line in content if line < first)))
            and lines[index] not in seen
        ):
            first = next((later for later in content if later > index and is_data(later)), first)
            break
    above = {
        index: split(re.sub(r"^(#|//) *(?=\w)", "", lines[index]), separator)
        for index in content
        if index < first and not (declared and index == 0)
    }
    heading = _heading(above, width)
    if heading is not None and width > 1 and len(above[heading]) < min(width, 2):
        if separator == "," and all(is_number(lines[index].strip()) for index in sample) and width == 2:
            separator, width, body = ";", 1, [[lines[index].strip()] for index in sample]
        else:
            heading = None
    top = split(lines[first], separator)
    numbered = _counts_columns(top) and (heading is None or top[0] == "")
    worded = any(not _is_value(cell) for cell in _filled([top[at] for at in valued if at < len(top)]))
    if heading is None and (numbered or worded):
        heading, above[first] = first, top
    if numbered or heading == first:
        first += 1
    below = [row for line, row in above.items() if heading is not None and line > heading]
    units = next((row for row in below if _is_unit_row(row)), below[0] if len(below) == 1 else [])
    rows = [split(lines[index], separator) for index in plain if index >= first][:_SAMPLE_ROWS] + body
    cells_seen = {cell for row in rows for cell in row}
    marks = decimal_marks(cells_seen)
    if not marks and not any("," in cell and is_number(cell) for cell in cells_seen):
        marks = {"."}
    return Shape(
        separator,
        first,
        width,
        heading,
        [] if heading is None else above[heading],
        [unit[1:-1] if unit[:1] in ("[", "(") else unit for unit in units],
        marks.pop() if len(marks) == 1 else "",
    )
