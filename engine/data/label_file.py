"""Labels from a file of their own: time intervals, or one 0 or 1 per row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from engine.data.align import Recording, tolerance
from engine.data.files import name_of
from engine.data.labels import LABEL_WORDS, is_label
from engine.data.names import time_unit, words
from engine.data.samples import DAY_S, Clock, Seconds
from engine.data.tables.clock import holds_stamps
from engine.data.tables.numbers import FLAGS, read_numbers
from engine.data.tables.stamps import read_stamps
from engine.data.tables.table import Column, Table, unnamed
from engine.text import count
from store.errors import UserError

_START = {"start", "begin", "from", "first", "beginn", "von", "anfang", "onset"}
_END = {"end", "stop", "to", "last", "until", "ende", "bis", "finish"}
_ENTITY = {"file", "filename", "entity", "recording", "drive", "vehicle"}
_VERDICT = {"kind", "type", "class", "state", "status", "category"}
_Reading = tuple[Seconds, Seconds, str]


def _column(table: Table, vocabulary: set[str]) -> Column | None:
    return next((column for column in table.columns if vocabulary.intersection(words(column.name))), None)


def _intervals(table: Table) -> tuple[Column, Column]:
    start, end = _column(table, _START), _column(table, _END)
    if start and end and start is not end:
        return start, end
    if [column.name for column in table.columns[:2]] == [unnamed(0), unnamed(1)]:
        return table.columns[0], table.columns[1]
    raise UserError(
        f"{table.path} has no start and end columns.", "Head it start,end and give one fault per line."
    )


def _texts(column: Column) -> list[str]:
    return [cell if column.is_text else f"{cell:.15g}" for cell in column.cells]


def _stamp_readings(table: Table, start: Column, end: Column, recording: Recording) -> Iterator[_Reading]:
    if recording.times is None or recording.clock is None:
        raise UserError(
            f"{table.path} gives times, but {recording.path} has no clock.", "Give row numbers, from 0."
        )
    origin, times = recording.clock.origin, recording.times
    if start.dated and end.dated:
        readings, dated = [np.concatenate([start.cells, end.cells])], True
    else:
        stamps = read_stamps(_texts(start) + _texts(end))
        readings, dated = stamps.readings, stamps.dated
    if not readings:
        raise UserError(f"{table.path} has a start or end that is not a time like the others.", "Correct it.")
    if dated and origin is None:
        raise UserError(
            f"{table.path} gives dates, but {recording.path} has none.", "Give times on its own clock."
        )
    for reading in readings:
        if dated:
            yield times, reading - recording.clock.zero, "dates"
        else:
            clock = times + recording.clock.zero
            clock = clock - clock[0] // DAY_S * DAY_S
            yield clock, reading + DAY_S * (reading < clock[0] - DAY_S / 2), "times of day"
            yield times - recording.start, reading, "time since the start"


def _number_readings(table: Table, start: Column, end: Column, recording: Recording) -> Iterator[_Reading]:
    columns = [read_numbers(table, column, {}) for column in (start, end)]
    numbers = np.concatenate([column[0] for column in columns if column])
    if len(numbers) != 2 * len(start.cells) or not np.isfinite(numbers).all():
        raise UserError(f"{table.path} has a start or end that is empty or not a time.", "Correct it.")
    unit, times, clock = time_unit(start.signal), recording.times, recording.clock or Clock()
    if times is None or {"row", "index", "sample"}.intersection(words(start.name)):
        if unit or (numbers % 1).any():
            raise UserError(
                f"{table.path} gives seconds, but {recording.path} has no clock.",
                "Add --rate, or give row numbers.",
            )
        yield (
            np.arange(len(recording.part.rows), dtype=np.float64) + recording.lead,
            numbers,
            "row numbers from 0",
        )
        return
    yield times, numbers * (unit or clock.unit_s), "times on the recording's clock"
    yield times, numbers * (unit or 1), "seconds on the recording's clock"
    if clock.origin:
        yield times, numbers * (unit or 1) - clock.origin, "Unix times"
    yield times - recording.start, numbers * (unit or 1), "seconds since the start"


def _per_row(table: Table, recording: Recording) -> NDArray[np.bool_]:
    numbers, rows = read_numbers(table, table.columns[0], LABEL_WORDS | FLAGS), len(recording.part.rows)
    if numbers is None or not np.isin(numbers[0], (0, 1)).all():
        raise UserError(
            f"{table.path} has one column, but not only 0 and 1 in it.",
            "Give 0 or 1 per row, or start,end per fault.",
        )
    if len(numbers[0]) != recording.lead + rows or recording.resampled:
        raise UserError(
            f"{table.path} has {count(len(numbers[0]), 'label')}, but {recording.path} gives "
            f"{count(rows, 'row')}{' on its grid' if recording.resampled else ''}.",
            "Give one label per row of an evenly sampled table, or start,end per fault.",
        )
    return numbers[0][recording.lead :].astype(np.bool_)


def entity_column(table: Table) -> Column | None:
    return next((column for column in table.columns if "".join(words(column.name)) in _ENTITY), None)


def rows_for(table: Table, recording: Recording) -> NDArray[np.bool_]:
    """The lines of the table that speak of this recording."""
    if (column := entity_column(table)) is None:
        return np.ones(len(table.columns[0].cells), dtype=np.bool_)
    return np.isin(_texts(column), (recording.path.name, name_of(recording.path)))


def _healthy(table: Table) -> NDArray[np.bool_]:
    """The intervals that a column marks as no fault, with a 0 or a word such as `normal`."""
    healthy = np.zeros(len(table.columns[0].cells), dtype=np.bool_)
    for column in table.columns:
        if is_label(column.signal, None) or _VERDICT.intersection(words(column.name)):
            # Under a heading such as `type`, 0 may as well number the first kind of fault.
            known = LABEL_WORDS | (FLAGS | {"0": 0.0} if is_label(column.signal, None) else {})
            healthy |= [known.get(text.lower()) == 0 for text in _texts(column)]
    return healthy


def with_label_file(recording: Recording, table: Table) -> Recording:
    """Takes the first reading of the file's times under which a fault falls within the recording."""
    if len(table.columns) == 1:
        return replace(recording, labels=_per_row(table, recording))
    start, end = (column.take(rows_for(table, recording) & ~_healthy(table)) for column in _intervals(table))
    labels = np.zeros(len(recording.part.rows), dtype=np.bool_)
    if not len(start.cells):
        return replace(recording, labels=labels)
    readings = _stamp_readings if holds_stamps(start) else _number_readings
    for times, edges, meaning in readings(table, start, end, recording):
        starts, ends = np.split(edges, 2)
        slack = tolerance(times[[0, -1]] + (recording.clock or Clock()).zero, 0)
        firsts, stops = np.searchsorted(times, starts - slack), np.searchsorted(times, ends + slack, "right")
        if (ends < starts).any() or not (firsts < stops).any():
            continue
        for first, stop in zip(firsts, stops, strict=True):
            labels[first:stop] = True
        missed = int((firsts >= stops).sum())
        note = f"Labels come from {count(len(starts), 'interval')} in {table.path.name}, read as {meaning}"
        note += f"; {missed:,} cover no row." if missed else "."
        breaks = tuple(row for row in recording.part.starts if not ((firsts < row) & (row < stops)).any())
        return replace(recording, labels=labels, notes=(*recording.notes, note), fault_breaks=breaks)
    raise UserError(
        f"{table.cell(start, 0)}: no interval covers a row of {recording.path}, "
        "or one ends before it starts.",
        "Give inclusive start and end times on the recording's clock; dates without a zone count as UTC.",
    )
