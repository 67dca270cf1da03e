"""Haltech's text logs: a block of lines per channel, then rows of a time of day and whole numbers."""

from dataclasses import replace

import numpy as np

from engine.data.model import Signal
from engine.data.source import ReadOptions
from engine.data.tables.delimited import read_rows
from engine.data.tables.lines import Text
from engine.data.tables.shape import Shape
from engine.data.tables.table import Table
from engine.text import count
from store.errors import UserError

# Counts per unit, by a channel's type.
_SCALES = {
    "Raw": (1, ""),
    "EngineSpeed": (1, "rpm"),
    "Speed": (10, "km/h"),
    "Percentage": (10, "%"),
    "Angle": (10, "°"),
    "Temperature": (10, "K"),
    "Pressure": (10, "kPa"),
    "AbsPressure": (10, "kPa"),
    "BatteryVoltage": (1000, "V"),
    "AFR": (1000, "λ"),
    "Decibel": (100, "dB"),
    "Time_us": (1000, "ms"),
}
# The ends of the 32-bit range are codes for a sensor that is absent or at fault.
_LARGEST = 2**31 - 256


def _channels(text: Text) -> tuple[list[str], list[str], int]:
    """The channels' names and types, and the index of the first row."""
    names: list[str] = []
    kinds: list[str] = []
    with text.open() as file:
        for at, line in enumerate(file):
            key, _, value = map(str.strip, line.partition(":"))
            if key == "Channel":
                names.append(value)
                kinds.append("")
            elif key == "Type" and kinds:
                kinds[-1] = value
            elif key.isdigit() and names:
                return names, kinds, at
    raise UserError(f"{text.path} has no channels or no rows.", "Export it again with its data rows.")


def read_haltech(text: Text, options: ReadOptions) -> Table:
    names, kinds, first = _channels(text)
    table = read_rows(text, Shape(",", first, len(names) + 1, ["Time", *names], [], "."), options)
    kind_of, (clock, *columns) = dict(zip(names, kinds, strict=True)), table.columns
    codes = unscaled = 0
    for at, column in enumerate(columns):
        if not column.is_text:
            kind = kinds[at] if len(columns) == len(kinds) else kind_of.get(column.name, "")
            counts, unit = _SCALES.get(kind, (1, ""))
            coded = np.abs(column.cells) > _LARGEST
            codes, unscaled = codes + int(coded.sum()), unscaled + (kind not in _SCALES)
            cells = np.where(coded, np.nan, column.cells / counts)
            columns[at] = replace(column, signal=Signal(column.name, unit), cells=cells)
    notes = [f"{count(codes, 'value')} are error codes, and count as missing."] if codes else []
    if unscaled:
        notes.append(f"The scale of {count(unscaled, 'channel')} is unknown: the values are as logged.")
    return replace(table, columns=[clock, *columns], notes=(*table.notes, *notes))
