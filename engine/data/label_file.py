"""Labels from a file of their own: time intervals, or one 0 or 1 per row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.align import Recording, tolerance
from engine.data.clock_repair import from_spreadsheet_days
from engine.data.files import name_of
from engine.data.formats import read_label_table
from engine.data.labels import LABEL_WORDS, is_healthy, is_label
from engine.data.names import time_unit, words
from engine.data.samples import DAY_S, Clock, Seconds
from engine.data.tables.clock import holds_stamps
from engine.data.tables.numbers import FLAGS, is_number, read_numbers
from engine.data.tables.stamps import read_stamps
from engine.data.tables.table import Column, Table, unnamed
from engine.text import count
from store.errors import UserError

_START = {"start", "begin", "from", "first", "beginn", "von", "anfang", "onset"}
_END = {"end", "stop", "to", "last", "until", "ende", "bis", "finish"}
_ENTITY = {"file", "filename", "entity", "recording", "drive", "vehicle"}
_VERDICT = {"kind", "type", "class", "state", "status", "category"}
_Reading = tuple[Seconds, Seconds, str]


def _is_heading(cells: list[str]) -> bool:
    starts, ends = (
        {at for at, cell in enumerate(cells) if edge.intersection(words(cell))} for edge in (_START, _END)
    )
    return bool(starts and ends and len(starts | ends) > 1)


def read_labels(path: Path) -> Table:
    return read_label_table(path, _is_heading)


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


def _not_a_time(table: Table, start: Column, end: Column, unread: NDArray[np.bool_]) -> UserError:
    """`unread` covers the starts and then the ends."""
    side, row = divmod(int(unread.argmax()), len(start.cells))
    return UserError(
        f"{table.cell(end if side else start, row)}, which is not a time like the others.",
        "Correct it or delete the line.",
    )


def _stamp_readings(table: Table, start: Column, end: Column, recording: Recording) -> Iterator[_Reading]:
    if recording.times is None or recording.clock is None:
        raise UserError(
            f"{table.path} gives times, but {recording.path} has no clock.", "Give row numbers, from 0."
        )
    origin, times = recording.clock.origin, recording.times
    if start.dated and end.dated:
        readings, dated = [np.concatenate([start.cells, end.cells])], True
    else:
        stamps = read_stamps(start.texts + end.texts)
        readings, dated = stamps.readings, stamps.dated
        if not readings:
            raise _not_a_time(table, start, end, np.isnan(stamps.day_first) | np.isnan(stamps.month_first))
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
    if (wordy := np.array([not is_number(text) for text in start.texts + end.texts])).any():
        raise _not_a_time(table, start, end, wordy)
    try:
        numbers = np.concatenate(
            [found[0] for one in (start, end) if (found := read_numbers(table, one, {}))]
        )
    except UserError as error:
        raise UserError(error.problem, "Write plain numbers such as 1234.5.") from error
    numbers = numbers.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise _not_a_time(table, start, end, ~np.isfinite(numbers))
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
    if clock.origin is not None and not unit:
        yield times, from_spreadsheet_days(numbers) - clock.origin, "a spreadsheet's days"
    yield times - recording.start, numbers * (unit or 1), "seconds since the start"


def _per_row(table: Table, recording: Recording, healthy: Sequence[str]) -> NDArray[np.bool_]:
    column, rows = table.columns[0], len(recording.part.rows)
    if healthy:
        column = replace(column, cells=1.0 - _named_healthy(column, healthy))
    numbers = read_numbers(table, column, LABEL_WORDS | FLAGS)
    if numbers is None or not np.isin(numbers[0], (0, 1)).all():
        raise UserError(
            f"{table.path} has one column, but not only 0 and 1 in it.",
            "Give 0 or 1 per row, or start,end per fault, or name the label that is no fault with --healthy.",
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


def rows_for(table: Table, path: Path) -> NDArray[np.bool_]:
    """The lines of the table that name this file, with or without its ending and the folders above it."""
    if (column := entity_column(table)) is None:
        return np.ones(len(table.columns[0].cells), dtype=np.bool_)
    folders = path.parent.parts
    names = {
        "/".join([*folders[depth:], name])
        for depth in range(len(folders) + 1)
        for name in (path.name, name_of(path))
    }
    written = (text.replace("\\", "/").removeprefix("./") for text in column.texts)
    return np.array([text in names or text == path.as_posix() for text in written], dtype=np.bool_)


def check_claims(table: Table, paths: Sequence[Path]) -> None:
    """Each line must be of one of these recordings. With only one, the file may also list others."""
    if (column := entity_column(table)) is None:
        if len(paths) > 1:
            raise UserError(
                f"{table.path} does not say which recording each fault is in.",
                "Add a column `file` with the file's name.",
            )
        return
    claims = np.sum([rows_for(table, path) for path in paths], axis=0)
    lost = ~column.filled if len(paths) == 1 and claims.any() else claims == 0
    if lost.any():
        raise UserError(
            f"{table.cell(column, int(lost.argmax()))}, which names no recording here.",
            "Give the file's name.",
        )
    if claims.max() > 1:
        raise UserError(
            f"{table.cell(column, int(claims.argmax()))}, which names several recordings.",
            "Give the file's name with its folder and its ending.",
        )


def _named_healthy(column: Column, healthy: Sequence[str]) -> NDArray[np.bool_]:
    verdicts = {text: is_healthy(text, healthy) for text in set(column.texts)}
    return np.array([verdicts[text] for text in column.texts], dtype=np.bool_)


def _verdicts(table: Table) -> list[Column]:
    return [
        column
        for column in table.columns
        if is_label(column.signal, None)
        or _VERDICT.intersection(words(column.name))
        or len(table.columns) == 1
    ]


def names_healthy(table: Table, healthy: Sequence[str]) -> bool:
    """Whether `--healthy` applies to this table."""
    return any(_named_healthy(column, healthy).any() for column in _verdicts(table))


def _healthy(table: Table, named: Sequence[str]) -> NDArray[np.bool_]:
    """The intervals that a column marks as no fault, with a 0, a word such as `normal`, or a `named` one."""
    healthy = np.zeros(len(table.columns[0].cells), dtype=np.bool_)
    for column in _verdicts(table):
        # Under a heading such as `type`, 0 may as well number the first kind of fault.
        known = LABEL_WORDS | (FLAGS | {"0": 0.0} if is_label(column.signal, None) else {})
        healthy |= _named_healthy(column, named or [word for word, value in known.items() if not value])
    return healthy


def with_label_file(recording: Recording, table: Table, healthy: Sequence[str] = ()) -> Recording:
    """Takes the first reading of the file's times under which a fault falls within the recording."""
    if len(table.columns) == 1:
        return replace(recording, labels=_per_row(table, recording, healthy))
    faulty = rows_for(table, recording.path) & ~_healthy(table, healthy)
    start, end = (column.take(faulty) for column in _intervals(table))
    labels = np.zeros(len(recording.part.rows), dtype=np.bool_)
    if not len(start.cells):
        return replace(recording, labels=labels)
    readings = _stamp_readings if holds_stamps(start) else _number_readings
    reversed_at = 0
    for times, edges, meaning in readings(table, start, end, recording):
        starts, ends = np.split(edges, 2)
        slack = tolerance(times[[0, -1]] + (recording.clock or Clock()).zero, 0)
        firsts, stops = np.searchsorted(times, starts - slack), np.searchsorted(times, ends + slack, "right")
        if (ends < starts).any() or not (firsts < stops).any():
            reversed_at = int((ends < starts).argmax())
            continue
        # A fault between two rows shows in the later one.
        between = (firsts == stops) & ~np.isin(firsts, (*recording.part.starts, len(labels)))
        stops = stops + between
        if (missed := firsts >= stops).any():
            raise UserError(
                f"{table.cell(start, int(missed.argmax()))}: read as {meaning}, "
                f"the interval covers no row of {recording.path}.",
                "Correct it or delete the line.",
            )
        for first, stop in zip(firsts, stops, strict=True):
            labels[first:stop] = True
        note = f"Labels come from {count(len(starts), 'interval')} in {table.path.name}, read as {meaning}."
        breaks = tuple(row for row in recording.part.starts if not ((firsts < row) & (row < stops)).any())
        return replace(recording, labels=labels, notes=(*recording.notes, note), fault_breaks=breaks)
    raise UserError(
        f"{table.cell(start, reversed_at)}: no interval covers a row of {recording.path}, "
        "or one ends before it starts.",
        "Give inclusive start and end times on the recording's clock; dates without a zone count as UTC.",
    )
