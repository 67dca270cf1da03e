"""Gives a table's columns their roles: time, signals, or in a long table, name and value."""

from dataclasses import replace

import numpy as np

from engine.data.names import clock_stem, is_named, unwanted, words
from engine.data.samples import Samples
from engine.data.source import ReadOptions
from engine.data.tables.clock import (
    Timeline,
    clock_columns,
    counts_up_slowly,
    find_timeline,
    fraction_column,
    holds_stamps,
    read_timeline,
    rises_evenly,
)
from engine.data.tables.long import add_long, find_long
from engine.data.tables.per_message import add_messages, find_message_column
from engine.data.tables.series import add_column, add_wide
from engine.data.tables.table import Column, Table, unnamed
from store.errors import UserError

_Groups = list[tuple[Column, list[Column]]]


def _refuse_other_content(table: Table) -> None:
    headings = {"".join(words(column.name)) for column in table.columns}
    if headings & {"id", "canid", "arbitrationid", "identifier"} and headings & {"dlc", "len", "datalength"}:
        raise UserError(
            f"{table.path} holds raw CAN frames, but no times or no data bytes.",
            "Export it as ASC, BLF, TRC, MDF4 or candump, and add --dbc.",
        )
    if {"start", "end"} <= headings and len(headings) <= 4:
        raise UserError(f"{table.path} is a list of intervals, not a recording.", "Give it as --labels.")


def _clock_per_signal(table: Table, clocks: list[Column]) -> _Groups:
    """Each clock with the signals to its right, if the table repeats its time column between signals."""
    groups: _Groups = []
    for column in table.columns:
        hinted = {"time", "t", "zeit"}.intersection(words(column.name))
        if column in clocks or (hinted and len(steps := column.steps) and (steps > 0).all()):
            groups.append((column, []))
        elif groups:
            groups[-1][1].append(column)
    if len(groups) < 2 or not all(signals for _, signals in groups):
        return []
    stems = {clock_stem(clock.signal) for clock, _ in groups}
    paired = all(set(words(signals[0].name)) <= set(words(clock.name)) for clock, signals in groups)
    return groups if paired or (len(stems) == 1 and "" not in stems) else []


def _set_clock(samples: Samples, timeline: Timeline) -> None:
    samples.clock = timeline.clock
    if not holds_stamps(timeline.column):
        samples.used.add("time_unit")


def _add_groups(samples: Samples, table: Table, groups: _Groups, options: ReadOptions) -> None:
    samples.notes.append(f"Each of {len(groups)} time columns gives the times of the signals to its right.")
    for column in table.columns[: table.columns.index(groups[0][0])]:
        samples.dropped[column.name] = "left of the first time column"
    for clock, columns in groups:
        timeline = read_timeline(table, clock, options.time_unit)
        _set_clock(samples, timeline)
        add_wide(samples, table, timeline, columns, options)


def _add_clockless(samples: Samples, table: Table, columns: list[Column], options: ReadOptions) -> None:
    if len(columns) > 1 and rises_evenly(first := columns[0], 10) and not rises_evenly(columns[1], 10):
        hint = f"rises evenly; if it is the time, add --time '{first.name}'"
        if first.name == unnamed(0) and not is_named(first.signal, *options.signals):
            samples.dropped[first.name], columns = hint, columns[1:]
        else:
            samples.notes.append(f"Column '{first.name}' {hint}.")
    for column in columns:
        if counts_up_slowly(column):
            samples.notes.append(
                f"Column '{column.name}' rises; if it is the time, add --time '{column.name}'."
            )
        add_column(samples, table, column, None, options)


def samples_of(table: Table, options: ReadOptions) -> Samples:
    _refuse_other_content(table)
    samples = Samples(table.path, notes=list(table.notes), used={"time"})
    samples.dropped |= {signal.name: unwanted(signal, options) for signal in table.unread}
    clocks = clock_columns(table)
    if options.time is None and (groups := _clock_per_signal(table, clocks)):
        _add_groups(samples, table, groups, options)
        return samples
    timeline = find_timeline(table, clocks, options)
    if timeline and (fraction := fraction_column(table, timeline)):
        timeline = replace(timeline, seconds=timeline.seconds + fraction.cells / np.float64(1000))
        clocks = [*clocks, fraction]
    columns = []
    for column in table.columns:
        if timeline and column.name == timeline.column.name:
            _set_clock(samples, timeline)
            reading = f", read {timeline.remark}" if timeline.remark else ""
            samples.notes.append(f"Time comes from column '{column.name}'{reading}.")
        elif column in clocks or holds_stamps(column):
            samples.dropped[column.name] = "another time column"
        else:
            columns.append(column)
    long = find_long(columns)
    if timeline and long:
        add_long(samples, table, timeline, long, options)
    elif timeline and (ids := find_message_column(timeline, columns, options)):
        add_messages(samples, table, timeline, ids, columns, options)
    elif timeline:
        add_wide(samples, table, timeline, columns, options)
    elif long:
        raise UserError(f"{table.path} has one sample per row, but no time column.", "Name it with --time.")
    else:
        _add_clockless(samples, table, columns, options)
    return samples
