"""Tables with a row per message: its id in one column, and its decoded signals in the others."""

import re
from dataclasses import replace

import numpy as np

from engine.data.labels import is_label
from engine.data.model import Signal
from engine.data.samples import Samples
from engine.data.source import ReadOptions
from engine.data.tables.clock import Timeline
from engine.data.tables.series import add_column, add_labels_of_rows, add_wide, in_order, is_headed, spread
from engine.data.tables.table import Column, Table, rows_by_place

MESSAGE_HEADING = re.compile(r"((can|msg|message|frame|arbitration|arb) ?)?id|(message|msg)( ?name)?|pgn")


def find_message_column(timeline: Timeline, columns: list[Column], options: ReadOptions) -> Column | None:
    """A column of ids that recur and take turns."""
    for column in columns:
        if not is_headed(column, MESSAGE_HEADING) or not column.filled.all():
            continue
        ids, places = column.as_text().distinct()
        turns = np.count_nonzero(np.diff(places))
        if not 2 <= len(ids) <= len(places) / 4 or turns < 0.25 * len(places):
            continue
        if column.name.lower() != "id":
            return column
        # Under so plain a heading, ids that fill the same columns may be vehicles, or a rolling counter.
        alike = all(one.filled.all() for one in columns if not is_label(one.signal, options.label))
        counter = set(ids) <= set(map(str, range(len(ids) + 1)))
        if not alike or not (counter or (np.diff(timeline.seconds) == 0).mean() > 0.25):
            return column
    return None


def add_messages(
    samples: Samples,
    table: Table,
    timeline: Timeline,
    ids: Column,
    columns: list[Column],
    options: ReadOptions,
) -> None:
    """Signals are named ID.COLUMN, unless no two messages share a column."""
    names, places = ids.as_text().distinct()
    labels = [column for column in columns if is_label(column.signal, options.label)]
    values = [column for column in columns if column is not ids and column not in labels]
    users = [set(np.unique(places[column.filled]).tolist()) for column in values]
    if all(len(found) <= 1 for found in users):
        samples.dropped[ids.name] = "the message's id"
        add_wide(samples, table, timeline, [*values, *labels], options)
        return
    samples.notes.append(f"Each row is one of {len(names):,} messages, told apart by column '{ids.name}'.")
    groups = rows_by_place(places)
    # By name, so that the signals' order does not depend on which message happened to come first.
    for place in sorted(range(len(names)), key=lambda place: (len(names[place]), names[place])):
        rows = in_order(samples, table, timeline, groups[place])
        own = [
            replace(column.take(rows), signal=Signal(f"{names[place]}.{column.name}", column.signal.unit))
            for column, found in zip(values, users, strict=True)
            if place in found
        ]
        times = spread(samples, table, own, timeline.seconds[rows])
        for column in own:
            add_column(samples, table, column, times, options)
    for column in labels:
        add_labels_of_rows(samples, table, timeline, column, options)
