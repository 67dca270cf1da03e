"""Turns a table's columns into channels: rows in order of time, cells as numbers."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.data.labels import LABEL_WORDS, is_label
from engine.data.model import Signal
from engine.data.names import words
from engine.data.samples import Samples, Seconds
from engine.data.tables.clock import Timeline
from engine.data.tables.numbers import FLAGS, is_number, read_numbers
from engine.data.tables.table import Column, Table
from engine.text import count
from store.errors import UserError

_ID_HEADING = re.compile(r"(.* )?(id|vin|vehicle|car|entity|device|machine|unit)")
# Above this share of rows that contradict another of the same time, repeats are no accident.
_MOST_REPEATS = 0.1


def is_headed(column: Column, heading: re.Pattern[str]) -> bool:
    return bool(heading.fullmatch(" ".join(words(column.name))))


def add_column(
    samples: Samples, table: Table, column: Column, times: Seconds | None, label: str | None
) -> None:
    labelling = is_label(column.signal, label)
    try:
        numbers = read_numbers(table, column, LABEL_WORDS | FLAGS if labelling else FLAGS)
    except UserError as error:
        samples.unreadable[column.name] = error
        return
    if numbers is not None:
        samples.add(Signal(column.name, column.signal.unit or numbers[1]), numbers[0], times)
    elif labelling:
        row = next(row for row, cell in enumerate(column.cells) if cell and cell.lower() not in LABEL_WORDS)
        samples.unreadable[column.name] = UserError(
            f"{table.cell(column, row)}, which is not a label.",
            f"Write 1 for a fault and 0 otherwise, or add --exclude '{column.name}'.",
        )
    else:
        samples.dropped[column.name] = "text"


def in_order(table: Table, timeline: Timeline, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows from first to last. Time may run backwards only if it does so throughout."""
    if (timeless := np.isnan(timeline.seconds[rows])).any():
        raise UserError(
            f"{table.path}, line {timeline.column.lines[rows[np.argmax(timeless)]]} has values, "
            f"but no time in column '{timeline.column.name}'.",
            "Fill in the time or delete the line.",
        )
    steps = np.diff(timeline.seconds[rows])
    if (steps >= 0).all():
        return rows
    if (steps <= 0).all() and np.count_nonzero(steps) > 1:
        return rows[::-1]
    raise UserError(
        f"{table.cell(timeline.column, int(rows[np.argmax(steps < 0) + 1]))}: time runs backwards.",
        "Put each drive in a file of its own and give their folder, sort the rows, or choose another --time.",
    )


def _is_key(column: Column) -> bool:
    """Whether the column could say which vehicle or signal a row is about."""
    if not column.is_text:
        return is_headed(column, _ID_HEADING)
    texts = set(column.cells) - {""}
    return 4 * len(texts) < len(column.cells) and not all(map(is_number, texts))


def spread(samples: Samples, table: Table, columns: Sequence[Column], times: Seconds) -> Seconds:
    """Where the clock ticks more slowly than rows arrive, the rows of a tick share it evenly."""
    repeated = np.diff(times) == 0
    if repeated.sum() <= _MOST_REPEATS * len(times):
        return times
    contradicted = np.zeros_like(repeated)
    for column in columns:
        changes = repeated & (column.cells[1:] != column.cells[:-1])
        if changes.sum() > 0.9 * repeated.sum() and column.filled.mean() > 0.5 and _is_key(column):
            raise UserError(
                f"{table.path} has several rows per time, told apart by column '{column.name}'.",
                "Put each vehicle in a file of its own, or head a long table Time, Signal, Value.",
            )
        contradicted |= changes & column.filled[1:] & column.filled[:-1]
    if contradicted.sum() <= _MOST_REPEATS * len(times):
        return times
    ticks, firsts, sizes = np.unique(times, return_index=True, return_counts=True)
    if len(ticks) < 3:
        raise UserError(
            f"The time in {table.path} takes only {count(len(ticks), 'value')} in {len(times):,} rows.",
            "Export it with finer times, or delete the time column and give --rate.",
        )
    tick, usual = np.median(np.diff(ticks)), int(np.median(sizes[1:-1]))
    lengths = np.minimum(np.diff(ticks, append=np.inf), tick)
    places = np.arange(len(times)) - np.repeat(firsts, sizes)
    places[: sizes[0]] += max(usual - sizes[0], 0)  # The recording began during its first tick.
    if (
        note := f"Rows that share a time stamp are spread evenly over its {tick:.3g} s."
    ) not in samples.notes:
        samples.notes.append(note)
    finer: Seconds = times + places * np.repeat(lengths / np.maximum(sizes, usual), sizes)
    return finer


def add_wide(
    samples: Samples, table: Table, timeline: Timeline, columns: list[Column], label: str | None
) -> None:
    used = ~np.isnan(timeline.seconds)
    for column in () if used.all() else columns:
        used |= column.filled
    rows = in_order(table, timeline, np.flatnonzero(used))
    if len(rows) > 1 and rows[0] > rows[-1]:
        samples.notes.append("The rows run from last to first and were reversed.")
    if not np.array_equal(rows, np.arange(len(used))):
        columns = [column.take(rows) for column in columns]
    times = spread(samples, table, columns, timeline.seconds[rows])
    for column in columns:
        add_column(samples, table, column, times, label)
