"""Finds the separator, the heading, the units and the first data line in the top of a text table."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain, repeat, zip_longest
from pathlib import Path

from engine.data.names import clock_stem, is_unit, split_unit
from engine.data.tables.numbers import FLAGS, MISSING, decimal_marks, is_number
from engine.data.tables.stamps import is_stamp
from store.errors import UserError

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_SAMPLE_ROWS = 30
_HEADING_ROWS = 6
_DECLARATION = re.compile(r'"?sep=(.)"?\s*')
# A spreadsheet's errors, such as #DIV/0!, are cells.
_COMMENT = re.compile(r"#(?!N/A|NV|[A-Z/0]+[!?]|##+[,;\t])|//|MARK \d")
Cells = list[str]


@dataclass(frozen=True)
class Shape:
    """`first` is the index of the first data line. `headings` is empty for a bare matrix.

    In a `listing`, such as a labels file, every line that holds a value is a row.
    """

    separator: str
    first: int
    width: int
    headings: Cells
    units: Cells
    decimal: str
    listing: bool = False


def split(line: str, separator: str) -> Cells:
    if separator == SPACES:
        line = " ".join(line.split())
    return list(map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in FLAGS or is_stamp(cell)


def _filled(cells: Cells) -> Cells:
    return [cell for cell in cells if cell.lower() not in MISSING]


def is_aside(line: str, row: Cells, shape: Shape) -> bool:
    """Whether a line among the data is a comment, a repeated heading, or a marker such as `Lap 2`."""
    if shape.listing and is_comment(line):
        return not any(_is_value(cell.strip()) for cell in row[1:])
    cells = [cell.strip() for cell in row]
    if is_comment(line) or cells == shape.units or _rejoined(cells, shape) == shape.headings:
        return True
    if shape.listing:
        return not any(map(str.isalnum, line))
    if len(cells) >= shape.width and (shape.width <= 2 or any(cells[1:])):
        return False
    return bool(filled := _filled(cells)) and not any(map(_is_value, filled))


def _rejoined(names: Cells, shape: Shape) -> Cells:
    """`Probe (A,B)` is one name, where the heading would otherwise have more names than there are columns."""
    if len(names) <= shape.width:
        return names
    joined: Cells = []
    for name in names:
        if joined and len(re.findall(r"[(\[]", joined[-1])) > len(re.findall(r"[)\]]", joined[-1])):
            joined[-1] += shape.separator + name
        else:
            joined.append(name)
    return joined if len(joined) >= shape.width else names


def _separator(lines: Sequence[str]) -> str:
    """The one that makes the largest share of cells into values; a tie goes to the rarer character.

    csv.Sniffer and CleverCSV both fail on padded or ragged rows, and on dates with decimal commas.
    """

    @cache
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
    start = 1 if cells[:1] == [""] and numbers[:1] == ["1"] else 0
    return len(numbers) > 1 and numbers == [str(start + index) for index in range(len(numbers))]


def _is_unit_row(cells: Cells) -> bool:
    filled = [cell for cell in cells if cell and cell != "STAMP"]
    return 2 * sum(map(is_unit, filled)) > len(filled)


def _heading(above: dict[int, Cells], width: int) -> int | None:
    """The line that names the most columns. Titles come before it, units and descriptions after it."""

    def merit(line: int) -> tuple[bool, bool, bool, bool, int, int]:
        row = above[line]
        names = set(row) - {""}
        wide, worded = 2 * len(names) >= width, 2 * sum(map(_is_value, names)) < len(names)
        return (
            wide,
            worded,
            any(map(clock_stem, map(split_unit, names))),
            not _is_unit_row(row),
            len(names),
            line,
        )

    for line, row in above.items():
        # VCDS heads each clock TIME, STAMP on two lines, and has the signals' names on the second.
        if row[:2] == ["", "STAMP"] and set(row[3::2]) <= {"STAMP", ""} and not _is_unit_row(row):
            return line
    nearest = [line for line in list(above)[-_HEADING_ROWS:] if len(above[line]) >= min(width, 2)]
    return max((line for line in nearest if not _counts_columns(above[line])), key=merit, default=None)


def _choose_separator(lines: Sequence[str], sample: Sequence[str]) -> str:
    if declared := _DECLARATION.fullmatch(lines[0]):
        return declared[1]
    separator = _separator(sample)
    # Under a heading of one name, 1,5 is one number.
    single = (
        "," not in lines[0]
        and "," in lines[1 % len(lines)]
        and all(is_number(line.strip()) for line in lines[1:3])
    )
    return ";" if separator == "," and single else separator


def _decimal(rows: Sequence[Cells], separator: str) -> str:
    cells = {cell for row in rows for cell in row}
    marks = decimal_marks(cells)
    # Where semicolons separate, 1.234 may well be a thousand and more.
    if not marks and separator != ";" and not any("," in cell and is_number(cell) for cell in cells):
        return "."
    return marks.pop() if len(marks) == 1 else ""


@dataclass(frozen=True)
class _Body:
    """What the data rows look like: how wide they are, and which of their columns hold values."""

    width: int
    valued: list[int]

    @classmethod
    def of(cls, rows: Sequence[Cells]) -> _Body:
        columns = (_filled(list(cells)) for cells in zip_longest(*rows, fillvalue=""))
        valued = [
            at for at, cells in enumerate(columns) if cells and 2 * sum(map(_is_value, cells)) >= len(cells)
        ]
        return cls(sorted(map(len, rows))[len(rows) // 2] if rows else 0, valued)

    def values(self, row: Cells) -> list[bool]:
        return [_is_value(cell) for cell in _filled([row[at] for at in self.valued if at < len(row)])]

    def is_data(self, row: Cells) -> bool:
        values = self.values(row)
        return values[:1] == [True] and (2 * sum(values) >= len(values) or _counts_columns(row))

    def is_names(self, row: Cells) -> bool:
        return 2 * len(_filled(row)) > self.width and not any(map(_is_value, row)) and bool(self.values(row))


def _first_data_line(path: Path, rows: dict[int, Cells], body: _Body) -> int:
    """Values above the first row of names, such as a date, belong to the title."""
    data = (line for line, row in rows.items() if body.is_data(row))
    if (first := next(data, None)) is None:
        raise UserError(f"{path} has no rows of numbers.", "Export it again with its data rows.")
    names = next(
        (line for line, row in rows.items() if line <= first + _HEADING_ROWS and body.is_names(row)), -1
    )
    return first if names < first else next((line for line in data if line > names), first)


def _names(above: dict[int, Cells], heading: int) -> Cells:
    """VCDS gives the clock's name on one line, and the signals' names on the line above it."""
    upper = above.get(heading - 1, [])
    if upper[:1] != [""]:
        return above[heading]
    pairs = zip(above[heading], chain(upper, repeat("")), strict=False)
    return [f"{more} {name}".strip() if name[:1] in ("", "(") else name for name, more in pairs]


def listing_shape(lines: Sequence[str], is_heading: Callable[[Cells], bool]) -> Shape | None:
    """For a table that is known by its heading, whatever the lines below it hold."""
    headings = [
        (at, separator, names)
        for at, line in enumerate(lines[:_SAMPLE_ROWS])
        for separator in _SEPARATORS
        if separator in line
        and is_heading(names := split(re.sub(r"^# *", "", line), separator))
        and not any(map(_is_value, names))
    ]
    if not headings:
        names = [line.strip() for line in lines]
        if len(names) < 2 or any(_is_value(name) or re.search(r"[,;\t|]|\d ", name) for name in names):
            return None
        # A class's name per line. The first is a heading unless it comes again.
        headed = names[0] not in names[1:]
        return Shape(",", int(headed), 1, names[:1] if headed else [], [], ".")
    # A title may use the heading's words, but has fewer cells, or is parted only by spaces.
    at, separator, names = max(headings, key=lambda one: (one[1] != SPACES, len(_filled(one[2]))))
    rows = [split(line, separator) for line in lines[at + 1 :] if line.strip()]
    if not rows or (separator == SPACES and len(rows[0]) != len(names)):
        return None
    units = rows[0] if _is_unit_row(rows[0]) and not any(map(_is_value, rows[0])) else []
    return Shape(separator, at + 1, len(names), names, units, _decimal(rows, separator))


def find_shape(path: Path, lines: Sequence[str], separator: str | None = None) -> Shape:
    lines = lines or [""]
    content = [
        at for at, line in enumerate(lines) if line.strip(' \t\n\0,;|"') and not _DECLARATION.fullmatch(line)
    ]
    plain = [at for at in content if not is_comment(lines[at])]
    sample = plain[len(plain) // 2 :][-_SAMPLE_ROWS:]
    separator = separator or _choose_separator(lines, [lines[at] for at in sample])
    rows = {at: split(lines[at], separator) for at in plain}
    body = _Body.of([rows[at] for at in sample])
    first = _first_data_line(path, rows, body)
    # numpy.savetxt writes its heading as a comment.
    above = {at: split(re.sub(r"^(#|//) *(?=\w)", "", lines[at]), separator) for at in content if at < first}
    heading = _heading(above, body.width)
    if heading is not None and is_comment(lines[heading]) and len(above[heading]) != body.width:
        heading = None
    if heading is None and (_counts_columns(rows[first]) or not all(body.values(rows[first]))):
        heading, above[first], first = first, rows[first], first + 1
    elif heading is not None and _counts_columns(rows[first]) and not rows[first][0]:
        first += 1  # AiM numbers its channels below their units.
    below = {at: row for at, row in above.items() if heading is not None and at > heading and at in rows}
    # A data row with a bad cell must be reported, not taken for part of the heading.
    for at, row in below.items():
        if any(body.values(row)) and not _is_unit_row(row) and not _counts_columns(row):
            first = min(first, at)
    below = {at: row for at, row in below.items() if at < first}
    units = next(filter(_is_unit_row, below.values()), next(iter(below.values())) if len(below) == 1 else [])
    shape = Shape(
        separator,
        first,
        body.width,
        [] if heading is None else _names(above, heading),
        units,
        _decimal(
            [rows[at] for at in (*[at for at in plain if at >= first][:_SAMPLE_ROWS], *sample)], separator
        ),
    )
    return replace(shape, headings=_rejoined(shape.headings, shape))
