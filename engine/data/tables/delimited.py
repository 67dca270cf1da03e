"""CSV, TSV and other delimited text."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.files import open_text, scratch_file
from engine.data.names import distinct_signals
from engine.data.tables.shape import SPACES, Shape, find_shape, is_comment, split
from engine.data.tables.table import Column, Table, connect, unnamed
from engine.text import count
from store.errors import UserError

_TOP_LINES = 600
_NOT_PLAIN = -sys.float_info.max
_LONGEST_RECORD = 100
_ROWS_TO_KNOW = 100
"""After this many rows, a last cell that is shorter than any before it is taken to be cut."""


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, joined where a quoted cell holds a line break."""
    open_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"(?:[^"]|"")*$')
    numbered = enumerate(lines, start=1)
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


def _copy_rows(path: Path, lines: Iterable[str], shape: Shape, width: int, target: Path) -> list[str]:
    """Writes the data rows, each with its line number and exactly `width` cells, separated by tabs."""
    separator, blank = shape.separator, f' \t\n\0\x1a"{shape.separator}'
    short: list[int] = []
    skipped = number = 0
    pending, shortest = "", sys.maxsize
    with target.open("w", encoding="utf-8") as file:
        for at, line in _records(lines, separator):
            if at <= shape.first or not line.strip(blank):
                continue
            plain = '"' not in line and separator != SPACES and (separator == "\t" or "\t" not in line)
            if plain:
                row = line.rstrip("\n\0\x1a").replace(separator, "\t")
            else:
                row = "\t".join(cell.replace("\t", " ") for cell in split(line.rstrip("\n\0"), separator))
            if not row[:1].isdigit() and (
                is_comment(line) or split(line, separator) in (shape.headings, shape.units)
            ):
                skipped += 1
                continue
            number, cells = at, row.count("\t") + 1
            if cells > width:
                *kept, extra = row.split("\t", width)
                if extra.strip():
                    raise UserError(
                        f"{path}, line {at} has {cells} cells, but the table has {width} columns.",
                        f"Name every column, and quote cells that contain '{separator}'.",
                    )
                row = "\t".join(kept)
            # A logger that loses power leaves a last line without its end, perhaps within a number.
            last = len(row) - row.rfind("\t") - 1
            cut_short = at > shape.first + _ROWS_TO_KNOW and last < shortest and not line.endswith("\n")
            shortest = min(shortest, last)
            if cells >= min(shape.width, width) and not cut_short:
                file.write(pending)
                file.write(f"{at}\t{row}" + "\t" * (width - cells) + "\n")
                pending = ""
            else:
                short.append(at)
                pending += f"{at}\t{row}" + "\t" * (width - cells) + "\n"
        # Short lines at the end are a footer, or were cut off, perhaps in the middle of a number.
        cut = pending.count("\n")
        if cut < len(short):
            file.write(pending)
            cut = 0
    notes = [f"Skipped {count(skipped, 'comment or repeated heading line')}."] if skipped else []
    if cut:
        notes.append(f"Skipped {count(cut, 'incomplete line')} at the end, up to line {number}.")
    elif short:
        notes.append(
            f"The last cells are missing from {count(len(short), 'line')}, first from line {short[0]}."
        )
    return notes


def _query(scratch: Path, width: int, expressions: list[str]) -> list[NDArray[Any]]:
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    selected = ", ".join(f"{expression} AS e{index}" for index, expression in enumerate(expressions))
    with connect(scratch) as connection:
        result = connection.execute(
            f"SELECT {selected} FROM read_csv('{str(scratch).replace(chr(39), chr(39) * 2)}', "
            f"columns = {{line: 'BIGINT', {columns}}}, auto_detect = false, header = false, delim = '\t', "
            "quote = '', escape = '', nullstr = ['', '-', 'NA', 'N/A', 'null', 'NULL'])"
        ).fetchnumpy()
    return [np.asarray(cells) for cells in result.values()]


def _as_number(index: int, decimal: str) -> str:
    """SQL for the cells that are plain numbers. A column with any other is read as text."""
    cell = f"c{index}"
    number = {
        ".": cell,
        ",": f"replace(replace({cell}, '.', 'x'), ',', '.')",
        "": f"replace({cell}, '.', 'x')",
    }[decimal]
    # DuckDB would take 1_2 for 12.
    return (
        f"CASE WHEN {cell} IS NULL THEN 'nan'::DOUBLE WHEN contains({cell}, '_') THEN {_NOT_PLAIN} "
        f"ELSE coalesce(try_cast({number} AS DOUBLE), {_NOT_PLAIN}) END"
    )


def read_delimited(path: Path) -> Table:
    with open_text(path) as file, scratch_file(".tsv") as scratch:
        top = list(islice(file, _TOP_LINES))
        shape = find_shape(path, top)
        width = len(shape.headings) or shape.width
        notes = _copy_rows(path, chain(top, file), shape, width, scratch)
        if not scratch.stat().st_size:
            raise UserError(f"{path} has no rows below its heading.", "Export it again with its data rows.")
        lines, *cells = _query(
            scratch, width, ["line", *(_as_number(at, shape.decimal) for at in range(width))]
        )
        if wordy := [index for index, numbers in enumerate(cells) if (numbers == _NOT_PLAIN).any()]:
            texts = _query(scratch, width, [f"coalesce(trim(c{index}), '')" for index in wordy])
            for index, column in zip(wordy, texts, strict=True):
                cells[index] = column
    given = (shape.headings + [""] * width)[:width]
    headings = [
        heading or (f"column {at + 1}" if shape.headings else unnamed(at)) for at, heading in enumerate(given)
    ]
    units = [re.sub(r"^[\[(](.*)[)\]]$", r"\1", unit) for unit in (shape.units + [""] * width)[:width]]
    signals = distinct_signals(headings, ["" if unit == "-" else unit for unit in units])
    columns = [Column(signal, column, lines) for signal, column in zip(signals, cells, strict=True)]
    # A separator at the end of every line is no column.
    while len(columns) > 1 and not given[len(columns) - 1] and not columns[-1].filled.any():
        columns.pop()
    return Table(path, columns, shape.decimal, tuple(notes))
