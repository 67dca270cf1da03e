"""Tells a table of raw CAN frames from one of signals, and finds the role of each of its columns."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from engine.data.names import clock_stem, is_named, split_unit, words
from engine.data.source import ReadOptions
from engine.data.tables.lines import Text
from engine.data.tables.numbers import is_number
from engine.data.tables.shape import Cells, split
from engine.data.tables.stamps import is_stamp
from engine.data.tables.table import Table
from store.errors import UserError

BATCH, _SAMPLE = 1 << 14, 50
_ROLES = {
    "id": r"(can|msg|message|frame|arbitration|arb)?(id|identifier)(hex|dec)?|addr(ess)?",
    "data": r"(can|raw|hex)?(data|payload|bytes)(bytes|field|hex)?",
    "length": r"(data)?len(gth)?",
    "dlc": r"dlc",
    "bus": r"(bus|can)?(bus|channel)|chn?|src|interface",
    "extended": r"ide|(is)?ext(ended)?(id)?",
    "remote": r"rtr|(is)?remote(frame)?",
    "error": r"(is)?error(frame)?",
}
_BYTE_HEADING = re.compile(r"(d|b|db|byte|data|databyte)\d\d?")
_OTHER_HEADING = re.compile(r"dir(ection)?|edl|brs|esi|fdf?|type|flags?|label|class|name|index|no|")
PYTHON_CAN = ["timestamp", "arbitrationid", "extended", "remote", "error", "dlc", "data"]
_ID = re.compile(r"(?:0x)?([0-9a-f]{1,8})[xh]?", re.IGNORECASE)
_BYTE = re.compile(r"(0x)?[0-9a-f]{1,2}|[012]\d\d", re.IGNORECASE)
_HEX_BYTE = re.compile(r"(0x)?[0-9a-f]{2}", re.IGNORECASE)
PUNCTUATION = re.compile(r"0[xX]|\\x|[-\s,:|\[\]]")
_RUN_OF_BYTES = re.compile(r"(?i)((?:(?<![\w.])(?:0x)?[0-9a-f]{2}(?:[ ,;\t]+|$)){6})")
_PAYLOAD = re.compile(r"(?i)(?<![\w.])(?:0x)?([0-9a-f]{16})(?![\w.])")
_DECIMAL_FRAME = re.compile(r"[ ,;\t](\d{2,9})[ ,;\t]+8(?:[ ,;\t]+[012]?\d?\d(?![\d.])){8}")


@dataclass(frozen=True)
class FrameColumns:
    """`places` gives the column of each role, and `data` those of the payload: one, or one per byte."""

    path: Path
    headings: Cells
    places: dict[str, int]
    data: list[int]
    rows: Callable[[], Iterator[Cells]]
    first_line: int = 1

    @property
    def keys(self) -> list[str]:
        return list(map(_key, self.headings))


def _key(heading: str) -> str:
    """asammdf heads its columns CAN_DataFrame.ID."""
    return "".join(words(heading.rpartition("DataFrame.")[2]))


def _roles(headings: Cells, named: str | None) -> tuple[dict[str, int], list[int]] | None:
    keys, places = list(map(_key, headings)), dict[str, int]()
    for at, (heading, key) in enumerate(zip(headings, keys, strict=True)):
        if (
            is_named(split_unit(heading), named)
            if named
            else clock_stem(split_unit(heading)) or key in ("t", "ts", "timestampepoch")
        ):
            # A date may have a column of its own beside the time.
            if "time" not in places or keys[places["time"]] == "date":
                places["time"] = at
        elif role := next((role for role, form in _ROLES.items() if re.fullmatch(form, key)), None):
            places.setdefault(role, at)
    single = [at for at, key in enumerate(keys) if _BYTE_HEADING.fullmatch(key)]
    data = single if len(single) > 1 else [places["data"]] if "data" in places else []
    return (places, data) if data and "id" in places else None


def _holds_frames(layout: FrameColumns, sample: Sequence[Cells], options: ReadOptions) -> bool:
    """Whether the cells bear the headings out: `Time,ID,Data` may as well hold measurements."""
    places, keys = layout.places, layout.keys
    rows = [row for row in sample if len(row) > max(places["id"], layout.data[0]) and row[layout.data[0]]]
    cells = [row[layout.data[0]].strip() for row in rows]
    if keys == PYTHON_CAN:
        return True
    if len(layout.data) > 1:
        bytewise = [bool(_BYTE.fullmatch(cell)) for cell in cells]
    else:
        bytewise = [bool(re.fullmatch("[0-9A-Fa-f]+", PUNCTUATION.sub("", cell))) for cell in cells]
    if sum(bytewise) <= 0.8 * len(rows):
        return False
    taken = {*places.values(), *layout.data}
    others = [key for at, key in enumerate(keys) if at not in taken and not _OTHER_HEADING.fullmatch(key)]
    hexadecimal = not all(is_number(cell) and len(cell) < 12 for cell in cells)
    if options.dbc or {"length", "dlc"} & places.keys():
        return True
    # Without a DBC, decoded signals beside the bytes are what is wanted.
    return len(others) < 2 and (hexadecimal or len(layout.data) >= 8)


def _confirmed(layout: FrameColumns, sample: Sequence[Cells], options: ReadOptions) -> FrameColumns | None:
    if not _holds_frames(layout, sample, options):
        return None
    if "time" not in layout.places:
        raise UserError(
            f"{layout.path} holds raw CAN frames, but no time column is found.",
            "Name it with --time, and add --dbc.",
        )
    return layout


def _unheaded(row: Cells) -> tuple[int, int] | None:
    """The places of the id and the length in a row such as `time, [Rx,] id, length, bytes...`."""
    for at in range(1, min(len(row) - 2, 4)):
        size, data = row[at + 1], row[at + 2 :]
        is_frame = len(row[at]) > 2 and _ID.fullmatch(row[at]) and size in list("12345678")
        if is_frame and len(data) >= int(size) and all(map(_HEX_BYTE.fullmatch, data[: int(size)])):
            return (at, at + 1) if is_number(row[0]) or is_stamp(row[0]) else None
    return None


def _text_rows(text: Text, separator: str, first: int) -> Iterator[Cells]:
    with text.open() as file:
        lines = islice(file, first, None)
        if separator == " ":
            yield from map(str.split, lines)
        else:
            yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows_from(text: Text, separator: str, first: int) -> Callable[[], Iterator[Cells]]:
    return lambda: _text_rows(text, separator, first)


def _headed_layout(text: Text, top: list[str], separator: str, options: ReadOptions) -> FrameColumns | None:
    for at, line in enumerate(top[:_SAMPLE]):
        if re.search("(?i)id|addr", line) and (roles := _roles(row := split(line, separator), options.time)):
            layout = FrameColumns(text.path, row, *roles, _rows_from(text, separator, at + 1), at + 2)
            if _confirmed(layout, [split(one, separator) for one in top[at + 1 :][:_SAMPLE]], options):
                return layout
    return None


def _unheaded_layout(text: Text, tail: list[str], separator: str) -> FrameColumns | None:
    rows = [split(line, separator) for line in tail if separator in line]
    found = list(filter(None, map(_unheaded, rows)))
    if len(found) <= 0.8 * len(tail) or len(set(found)) > 1 or len({row[0] for row in rows}) == 1:
        return None
    at, size = found[0]
    # Small whole numbers in a table of signals have no letters, and no zeros in front.
    if not any(re.search(r"(?i)[a-fx]|^0\d", cell) for row in rows for cell in row[at : size + 9]):
        return None
    headings, data = ["time", *[""] * (at - 1), "id (hex)"], list(range(size + 1, size + 9))
    return FrameColumns(
        text.path, headings, {"time": 0, "id": at, "dlc": size}, data, _rows_from(text, separator, 0)
    )


def _seem_frames(top: list[str], tail: list[str]) -> bool:
    """Whether nearly all lines hold hex bytes or, under no heading, a payload or a decimal frame."""
    patterns = [_RUN_OF_BYTES, *([_PAYLOAD, _DECIMAL_FRAME] if top[0].lstrip()[:1].isdigit() else [])]
    for pattern in patterns:
        found = [match[1] for line in tail if (match := pattern.search(line))]
        telling = len(set(found)) > 1 if pattern is _DECIMAL_FRAME else re.search("(?i)[a-f]", "".join(found))
        if len(found) > 0.8 * len(tail) and telling:
            return True
    return False


def layout_of_text(text: Text, options: ReadOptions) -> FrameColumns | None:
    top = text.top() or [""]
    tail = [line for line in top[-_SAMPLE:] if line.strip()]
    for separator in (",", ";", "\t", " "):
        if layout := _headed_layout(text, top, separator, options) or _unheaded_layout(text, tail, separator):
            return layout
    if _seem_frames(top, tail):
        raise UserError(
            f"{text.path} seems to hold raw CAN frames, in a layout that is not known.",
            "Head its columns time, id, dlc and data, or export it as ASC, BLF or candump, and add --dbc.",
        )
    return None


def layout_of_table(table: Table, options: ReadOptions) -> FrameColumns | None:
    headings = [f"{one.name} [{one.signal.unit}]" if one.signal.unit else one.name for one in table.columns]

    def rows() -> Iterator[Cells]:
        for start in range(0, len(table.columns[0].cells), BATCH):
            texts = (column.take(slice(start, start + BATCH)).texts for column in table.columns)
            yield from map(list, zip(*texts, strict=True))

    if not (roles := _roles(headings, options.time)):
        return None
    return _confirmed(
        FrameColumns(table.path, headings, *roles, rows), list(islice(rows(), _SAMPLE)), options
    )
