"""Gives a table's columns their roles: time, signals, or in a long table, name and value."""

import re
from dataclasses import replace

import numpy as np

from engine.data.labels import LABEL_WORDS, is_label
from engine.data.model import Signal
from engine.data.names import clock_stem, distinct_signals, words
from engine.data.samples import Samples, Seconds
from engine.data.source import ReadOptions
from engine.data.tables.clock import Timeline, clock_columns, find_timeline, holds_stamps, read_timeline
from engine.data.tables.numbers import FLAGS, read_numbers
from engine.data.tables.table import Column, Table
from engine.text import count
from store.errors import UserError

_NAME_HEADING = re.compile(
    r"((signal|channel|sensor|parameter|variable|pid|metric|tag) ?)(name|id)?|name|key|kanal|field"
)
_VALUE_HEADING = re.compile(
    r"((signal|physical|phys|sensor) ?)?(value|val)|reading|measurement|wert|messwert"
)
_UNIT_HEADING = re.compile(r"units?|einheit")
_ID_HEADING = re.compile(r"(.* )?(id|vin|vehicle|car|entity|device|machine|unit)")


def _headed(columns: list[Column], heading: re.Pattern[str]) -> Column | None:
    return next((column for column in columns if heading.fullmatch(" ".join(words(column.name)))), None)


def _add(samples: Samples, table: Table, column: Column, times: Seconds | None, options: ReadOptions) -> None:
    labelling = is_label(column.signal, options.label)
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


def _in_order(table: Table, timeline: Timeline, rows: np.ndarray) -> np.ndarray:
    """The rows from first to last. Time may run backwards only if it does so throughout."""
    if (timeless := np.isnan(timeline.seconds[rows])).any():
        raise UserError(
            f"{table.cell(timeline.column, int(rows[np.argmax(timeless)]))}: the line has values but no time.",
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


def _spread(samples: Samples, table: Table, columns: list[Column], times: Seconds) -> Seconds:
    """Where the clock ticks more slowly than rows arrive, the rows of a tick share it evenly."""
    repeated = np.diff(times) == 0
    changing = [
        (column, changes)
        for column in (columns if repeated.mean() > 0.1 else ())
        if (
            changes := repeated
            & column.filled[1:]
            & column.filled[:-1]
            & (column.cells[1:] != column.cells[:-1])
        ).any()
    ]
    if not changing or np.logical_or.reduce([changes for _, changes in changing]).mean() <= 0.1:
        return times
    for column, changes in changing:
        if changes.sum() > 0.9 * repeated.sum() and (
            _headed([column], _ID_HEADING)
            or (
                column.is_text
                and len(set(column.cells)) < 0.2 * len(times)
                and not any(map(str.isdigit, column.cells[0][:2]))
            )
        ):
            raise UserError(
                f"{table.path} has several rows per time, told apart by column '{column.name}'.",
                "Put each vehicle in a file of its own, or head a long table Time, Signal, Value.",
            )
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
    samples.notes.append(
        f"About {usual} rows share each time stamp; they are spread evenly over its {tick:g} s."
    )
    spread: Seconds = times + places * np.repeat(lengths / np.maximum(sizes, usual), sizes)
    return spread


def _add_wide(
    samples: Samples, table: Table, timeline: Timeline, columns: list[Column], options: ReadOptions
) -> None:
    used = np.logical_or.reduce([~np.isnan(timeline.seconds), *(column.filled for column in columns)])
    rows = _in_order(table, timeline, np.flatnonzero(used))
    if len(rows) > 1 and rows[0] > rows[-1]:
        samples.notes.append("The rows run from last to first and were reversed.")
    if not np.array_equal(rows, np.arange(len(used))):
        columns = [column.take(rows) for column in columns]
    times = (
        _spread(samples, table, columns, timeline.seconds[rows]) if len(rows) > 1 else timeline.seconds[rows]
    )
    for column in columns:
        _add(samples, table, column, times, options)


def _long_roles(columns: list[Column]) -> tuple[Column, Column] | None:
    """The name and value columns of a table that has one sample per row."""
    name, value = _headed(columns, _NAME_HEADING), _headed(columns, _VALUE_HEADING)
    rest = [
        column
        for column in columns
        if not _headed([column], _UNIT_HEADING) and not is_label(column.signal, None)
    ]
    if not (name and value) and len(rest) == 2:
        name, value = rest
        alternates = name.is_text and (name.cells[1:] != name.cells[:-1]).mean() > 0.5
        if not alternates or not all(cell[:1].isalpha() for cell in name.cells[:100]):
            return None
    return (name, value) if name and value else None


def _add_long(
    samples: Samples,
    table: Table,
    timeline: Timeline,
    columns: list[Column],
    roles: tuple[Column, Column],
    options: ReadOptions,
) -> None:
    name, value = roles
    unit = _headed(columns, _UNIT_HEADING)
    if not name.is_text:
        name = replace(name, cells=np.array([f"{cell:.15g}" for cell in name.cells], dtype=object))
    headings, places = name.distinct()
    groups = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
    units = [sorted(set(unit.cells[rows]) - {""}) if unit and unit.is_text else [] for rows in groups]
    signals = distinct_signals(
        [heading or "unnamed" for heading in headings], [" ".join(found[:1]) for found in units]
    )
    for signal, found, rows in zip(signals, units, groups, strict=True):
        if len(found) > 1:
            samples.unreadable[signal.name] = UserError(
                f"{table.path} gives '{signal.name}' in both {found[0]} and {found[1]}.",
                f"Give each its own name, or add --exclude '{signal.name}'.",
            )
            continue
        rows = _in_order(table, timeline, rows)
        column = replace(value.take(rows), signal=signal)
        _add(
            samples,
            table,
            column,
            _spread(
                samples,
                table,
                [column, *(other.take(rows) for other in columns if _headed([other], _ID_HEADING))],
                timeline.seconds[rows],
            )
            if len(rows) > 1
            else timeline.seconds[rows],
            options,
        )
    for column in columns:
        if is_label(column.signal, options.label):
            rows = np.argsort(timeline.seconds, kind="stable")
            _add(samples, table, column.take(rows), timeline.seconds[rows], options)
        elif column not in (*roles, unit) and column.name != name.name:
            samples.dropped[column.name] = "an extra column of a long table"


def _clock_per_signal(table: Table, clocks: list[Column]) -> list[tuple[Column, list[Column]]]:
    """Each clock with the signals to its right, if the table repeats its time column between signals."""
    groups: list[tuple[Column, list[Column]]] = []
    for column in table.columns:
        leads = words(column.name)[:1] == ["time"] or words(column.name)[-1:] == ["time"]
        rising = (
            not column.is_text
            and leads
            and (np.diff(column.cells[column.filled]) > 0).all()
            and column.filled.any()
        )
        if column in clocks or rising:
            groups.append((column, []))
        elif groups:
            groups[-1][1].append(column)
    repeated = len({clock_stem(clock.name) for clock, _ in groups}) == 1 and clock_stem(groups[0][0].name)
    paired = all(
        len(signals) == 1 and set(words(signals[0].name)) <= set(words(clock.name))
        for clock, signals in groups
    )
    return (
        groups if len(groups) > 1 and all(signals for _, signals in groups) and (repeated or paired) else []
    )


def samples_of(table: Table, options: ReadOptions) -> Samples:
    headings = {"".join(words(column.name)) for column in table.columns}
    if headings & {"id", "canid", "arbitrationid", "identifier"} and headings & {
        "dlc",
        "len",
        "datalength",
        "databytes",
    }:
        raise UserError(
            f"{table.path} holds raw CAN frames, not signals.",
            "Export it as ASC, BLF, TRC, MDF4 or candump, and add --dbc.",
        )
    samples = Samples(table.path, notes=list(table.notes))
    clocks = clock_columns(table)
    if options.time is None and (groups := _clock_per_signal(table, clocks)):
        samples.notes.append(
            f"Each of {len(groups)} time columns gives the times of the signals to its right."
        )
        for column in table.columns[: table.columns.index(groups[0][0])]:
            samples.dropped[column.name] = "left of the first time column"
        for clock, columns in groups:
            own = read_timeline(table, clock)
            samples.clock = own.clock
            _add_wide(samples, table, own, columns, options)
        return samples
    timeline = find_timeline(table, clocks, options.time)
    columns = []
    for column in table.columns:
        if timeline and column.name == timeline.column.name:
            samples.clock = timeline.clock
            samples.notes.append(
                f"Time comes from column '{column.name}'{timeline.remark and ', read '}{timeline.remark}."
            )
        elif column in clocks or holds_stamps(column):
            samples.dropped[column.name] = "another time column"
        else:
            columns.append(column)
    roles = _long_roles(columns)
    if timeline and roles:
        _add_long(samples, table, timeline, columns, roles, options)
    elif timeline:
        _add_wide(samples, table, timeline, columns, options)
    elif roles:
        raise UserError(f"{table.path} has one sample per row, but no time column.", "Name it with --time.")
    else:
        for column in columns:
            _add(samples, table, column, None, options)
    return samples
