"""Long tables: one sample per row, with the signal's name in one column and its value in another."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.data.labels import is_label
from engine.data.names import distinct_signals, same_unit
from engine.data.samples import Samples, Seconds
from engine.data.source import ReadOptions
from engine.data.tables.clock import Timeline
from engine.data.tables.per_message import MESSAGE_HEADING
from engine.data.tables.series import add_column, add_labels_of_rows, in_order, is_headed, spread
from engine.data.tables.table import Column, Table, rows_by_place
from store.errors import UserError

_NAME = re.compile(
    r"(signal|channel|sensor|parameter|variable|pid|metric|tag) ?(name|id)?|name|key|kanal|field"
)
_VALUE = re.compile(r"((signal|physical|phys|sensor) ?)?(value|val)|reading|measurement|wert|messwert")
_UNIT = re.compile(r"units?|einheit")


@dataclass(frozen=True)
class Long:
    name: Column
    value: Column
    unit: Column | None
    others: list[Column]


def find_long(columns: list[Column]) -> Long | None:
    """Known by its headings, or by having only a column of alternating names and one of values."""
    name, value, unit = (
        next((column for column in columns if is_headed(column, heading)), None)
        for heading in (_NAME, _VALUE, _UNIT)
    )
    if not (name and value):
        rest = [column for column in columns if column is not unit and not is_label(column.signal, None)]
        if len(rest) != 2 or not rest[0].is_text:
            return None
        name, value = rest
        alternates = 2 * (name.cells[1:] != name.cells[:-1]).sum() > len(name.cells)
        recur = 2 * len(set(name.cells)) <= len(name.cells)
        if not (alternates and recur) or not all(cell[:1].isalpha() for cell in name.cells[:100]):
            return None
    elif len(columns) > 2 + bool(unit) and (name.cells == name.cells[0]).all():
        return None
    return Long(name, value, unit, [column for column in columns if column not in (name, value, unit)])


def _rows_by_name(table: Table, name: Column, seconds: Seconds) -> dict[str, NDArray[np.intp]]:
    """Spellings that differ only in letter case are one signal, unless both occur at the same time."""
    if not name.filled.all():
        raise UserError(
            f"{table.cell(name, int(name.filled.argmin()))} in place of a signal's name.",
            "Name it or delete the line.",
        )
    name = name.as_text()
    spellings, places = name.distinct()
    groups = rows_by_place(places)
    found: dict[str, NDArray[np.intp]] = {}
    usual: dict[str, str] = {}
    for spelling, rows in sorted(zip(spellings, groups, strict=True), key=lambda pair: -len(pair[1])):
        twin = usual.setdefault(unicodedata.normalize("NFKC", spelling).casefold().rstrip("."), spelling)
        if twin in found and not np.isin(seconds[rows], seconds[found[twin]]).any():
            found[twin] = np.union1d(found[twin], rows)
        else:
            found[spelling] = rows
    return dict(sorted(found.items(), key=lambda pair: pair[1][0]))


def _full_names(long: Long) -> Column:
    """A name that several messages use, such as `Temp`, is a signal of each."""
    message = next((column for column in long.others if is_headed(column, MESSAGE_HEADING)), None)
    if message is None or not long.name.filled.all():
        return long.name
    pairs = list(zip(message.texts, long.name.texts, strict=True))
    distinct = set(pairs)
    if 2 * len(distinct) > len(pairs):
        return long.name  # The id numbers the rows.
    uses = Counter(name for _, name in distinct)
    names = {pair: ".".join(pair) if uses[pair[1]] > 1 else pair[1] for pair in distinct}
    return replace(long.name, cells=np.array([names[pair] for pair in pairs], dtype=object))


def add_long(samples: Samples, table: Table, timeline: Timeline, long: Long, options: ReadOptions) -> None:
    groups = _rows_by_name(table, _full_names(long), timeline.seconds)
    units = [
        sorted(set(long.unit.cells[rows]) - {""}) if long.unit and long.unit.is_text else []
        for rows in groups.values()
    ]
    signals = distinct_signals(list(groups), ["".join(found[:1]) for found in units])
    for signal, found, rows in zip(signals, units, groups.values(), strict=True):
        if other := next((unit for unit in found if not same_unit(unit, found[0])), None):
            samples.unreadable[signal.name] = UserError(
                f"{table.path} gives '{signal.name}' in both {found[0]} and {other}.",
                f"Give each its own name, or add --exclude '{signal.name}'.",
            )
            continue
        rows = in_order(samples, table, timeline, rows)
        column = replace(long.value.take(rows), signal=signal)
        times = spread(
            samples, table, [column, *(other.take(rows) for other in long.others)], timeline.seconds[rows]
        )
        add_column(samples, table, column, times, options)
    for column in long.others:
        if is_label(column.signal, options.label):
            add_labels_of_rows(samples, table, timeline, column, options)
        elif column.name not in groups:
            samples.dropped[column.name] = "an extra column of a long table"
