"""Prints results to stdout and notes to stderr. Users' text is never read as markup."""

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from engine.display.table import aligned
from engine.text import printable


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False, default=str))


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[str] = ()) -> None:
    """Columns are aligned right, except those named in `left`."""
    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    print(aligned(lines, [name in left for name in header]))
