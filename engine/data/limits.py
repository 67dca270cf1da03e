"""How large a recording may be, checked before its rows are read and again before its grid is built."""

from collections.abc import Sequence
from pathlib import Path

from engine.data.labels import is_label
from engine.data.model import Signal
from engine.data.names import clock_stem, is_named, may_be_a_clock, unwanted
from engine.data.source import ReadOptions
from engine.text import count
from store.errors import UserError

MOST_CELLS = 250_000_000
MOST_ROWS = 50_000_000
MOST_COPIED_CELLS = 4 * MOST_CELLS
"""In all the copies of test rows that faults are injected into."""


def is_over(rows: float, signals: int) -> bool:
    return rows > MOST_ROWS or rows * signals > MOST_CELLS


def too_large(what: str, signals: int, remedy: str) -> UserError:
    return UserError(
        f"{what} rows of {count(signals, 'signal')}; the limits are {MOST_ROWS:,} rows and {MOST_CELLS:,} "
        "values.",
        remedy,
    )


class ColumnFilter:
    """A table's columns as their headings alone tell them apart."""

    def __init__(self, path: Path, signals: Sequence[Signal], options: ReadOptions) -> None:
        def has_role(signal: Signal) -> bool:
            return bool(
                clock_stem(signal)
                or may_be_a_clock(signal)
                or (options.time and is_named(signal, options.time))
                or is_label(signal, options.label)
            )

        self._path, self._width = path, len(signals)
        self._roles = {at for at, signal in enumerate(signals) if has_role(signal)}
        self._wanted = {at for at, signal in enumerate(signals) if not unwanted(signal, options)}
        self._wanted -= self._roles

    def check(self, rows: int, has: str = "has") -> None:
        if is_over(rows, len(self._wanted)):
            fewer = "" if rows > MOST_ROWS else ", or choose fewer --signals"
            remedy = f"Cut it into shorter recordings and give their folder{fewer}."
            raise too_large(f"{self._path} {has} {rows:,}", len(self._wanted), remedy)

    def columns(self, rows: int) -> list[int]:
        """All, unless only `--signals` or `--exclude` bring the table within the limits."""
        self.check(rows)
        if not is_over(rows, self._width - len(self._roles)):
            return list(range(self._width))
        # The first may be a clock that only its dates give away.
        return sorted({0, *self._roles, *self._wanted})
