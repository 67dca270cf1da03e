"""Turns a table's columns into channels: rows in order of time, cells as numbers."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.data.clock_repair import MOST_REPEATS, in_order_mask, spread_evenly, stepped_back
from engine.data.labels import LABEL_WORDS, is_label
from engine.data.model import Signal
from engine.data.names import words
from engine.data.samples import Channel, Samples, Seconds
from engine.data.source import ReadOptions
from engine.data.tables.clock import Timeline
from engine.data.tables.numbers import FLAGS, MISSING, is_number, read_numbers
from engine.data.tables.table import Column, Table
from engine.text import count
from store.errors import UserError

_ID_HEADING = re.compile(r"(.* )?(id|vin|vehicle|car|entity|device|machine|unit)")
_FEW_ROWS = 10


def is_headed(column: Column, heading: re.Pattern[str]) -> bool:
    return bool(heading.fullmatch(" ".join(words(column.name))))


def _add_classes(samples: Samples, column: Column, times: Seconds | None) -> None:
    classes, places = column.distinct()
    # A class may well be called None.
    blank = np.array([name.lower() in MISSING - {"none"} for name in classes])
    values = np.where(blank[places], np.nan, places).astype(np.float32)
    samples.channels.append(Channel(column.signal, values, times, tuple(classes)))


def add_column(
    samples: Samples, table: Table, column: Column, times: Seconds | None, options: ReadOptions
) -> None:
    labelling = is_label(column.signal, options.label)
    if labelling and options.healthy and column.is_text:
        _add_classes(samples, column, times)
        return
    remedy = f"Name the value that is no fault with --healthy, or add --exclude '{column.name}'."
    try:
        numbers = read_numbers(table, column, LABEL_WORDS | FLAGS if labelling else FLAGS)
    except UserError as error:
        samples.unreadable[column.name] = UserError(error.problem, remedy) if labelling else error
        return
    if numbers is not None:
        samples.add(Signal(column.name, column.signal.unit or numbers[1]), numbers[0], times)
    elif labelling:
        row = next(row for row, cell in enumerate(column.cells) if cell and cell.lower() not in LABEL_WORDS)
        samples.unreadable[column.name] = UserError(
            f"{table.cell(column, row)}, which is not a label.", remedy
        )
    else:
        samples.dropped[column.name] = "text"


def in_order(samples: Samples, table: Table, timeline: Timeline, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows from first to last. Time may run backwards throughout, or step back now and then."""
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
        samples.note("The rows run from last to first and were reversed.")
        return rows[::-1]
    back = int(rows[np.argmax(steps < 0) + 1])
    if (keep := in_order_mask(timeline.seconds[rows])) is not None:
        said = stepped_back(timeline.seconds[rows], keep, "row")
        samples.note(f"{said}, first near line {timeline.column.lines[back]}.")
        return rows[keep]
    raise UserError(
        f"{table.cell(timeline.column, back)}: time runs backwards.",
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
    if repeated.sum() <= MOST_REPEATS * len(times):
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
    if contradicted.sum() <= MOST_REPEATS * len(times):
        return times
    if found := spread_evenly(times):
        samples.note(f"Rows that share a time stamp are spread evenly over its {found[1]:.3g} s.")
        return found[0]
    if len(times) < _FEW_ROWS and len(times) < len(table.columns[0].cells):
        return times  # A rarely sent signal of a long table.
    ticks = count(len(np.unique(times)), "value")
    raise UserError(
        f"The time in {table.path} takes only {ticks} in {len(times):,} rows.",
        "Export it with finer times, or delete the time column and give --rate.",
    )


def add_labels_of_rows(
    samples: Samples, table: Table, timeline: Timeline, column: Column, options: ReadOptions
) -> None:
    """For a table whose rows are of different signals, and so need not be in order of time."""
    rows = np.argsort(timeline.seconds, kind="stable")
    rows = rows[~np.isnan(timeline.seconds[rows])]
    add_column(samples, table, column.take(rows), timeline.seconds[rows], options)


def add_wide(
    samples: Samples, table: Table, timeline: Timeline, columns: list[Column], options: ReadOptions
) -> None:
    used = ~np.isnan(timeline.seconds)
    for column in () if used.all() else columns:
        used |= column.filled
    rows = in_order(samples, table, timeline, np.flatnonzero(used))
    if not np.array_equal(rows, np.arange(len(used))):
        columns = [column.take(rows) for column in columns]
    times = spread(samples, table, columns, timeline.seconds[rows])
    for column in columns:
        add_column(samples, table, column, times, options)
