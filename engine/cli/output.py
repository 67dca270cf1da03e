"""Prints results to stdout and notes to stderr. Users' text is never read as markup."""

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rich.cells import cell_len

from engine.text import printable


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False, default=str))


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[str] = ()) -> None:
    """Columns are aligned right, except those named in `left`. No cell is ever cut short."""
    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            cell + pad if name in left else pad + cell
            for name, cell, pad in zip(header, line, pads, strict=True)
        )
        print("  ".join(cells).rstrip())
