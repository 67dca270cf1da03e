"""Raw CAN frames in a table, as SavvyCAN, CANedge, cabana, python-can and others write them."""

import base64
import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from engine.data.bus.database import Database
from engine.data.bus.frames import EXTENDED, ID_MASK, LARGEST_STANDARD_ID, Frames, frames_of
from engine.data.names import clock_stem, is_named, split_unit, time_unit, words
from engine.data.samples import DAY_S, Clock, Seconds
from engine.data.source import ReadOptions
from engine.data.tables.clock import holds_stamps, read_timeline, unknown_unit
from engine.data.tables.lines import Text
from engine.data.tables.numbers import FLAGS, is_number
from engine.data.tables.shape import Cells, split
from engine.data.tables.stamps import is_stamp
from engine.data.tables.table import Column, Table
from engine.data.timing import past_midnight
from store.errors import UserError

_BATCH, _SAMPLE = 1 << 14, 50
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
_PYTHON_CAN = ["timestamp", "arbitrationid", "extended", "remote", "error", "dlc", "data"]
_ID = re.compile(r"(?:0x)?([0-9a-f]{1,8})[xh]?", re.IGNORECASE)
_BYTE = re.compile(r"(0x)?[0-9a-f]{1,2}|[012]\d\d", re.IGNORECASE)
_HEX_BYTE = re.compile(r"(0x)?[0-9a-f]{2}", re.IGNORECASE)
_PUNCTUATION = re.compile(r"0[xX]|\\x|[-\s,:|\[\]]")
_RUN_OF_BYTES = re.compile(r"(?i)(?:(?<![\w.])(?:0x)?[0-9a-f]{2}(?:[ ,;\t]+|$)){6}")


@dataclass(frozen=True)
class Layout:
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
        if is_named(split_unit(heading), named) if named else clock_stem(heading) or key in ("t", "ts"):
            # A date may have a column of its own beside the time.
            if "time" not in places or keys[places["time"]] == "date":
                places["time"] = at
        elif role := next((role for role, form in _ROLES.items() if re.fullmatch(form, key)), None):
            places.setdefault(role, at)
    single = [at for at, key in enumerate(keys) if _BYTE_HEADING.fullmatch(key)]
    data = single if len(single) > 1 else [places["data"]] if "data" in places else []
    return (places, data) if data and {"time", "id"} <= places.keys() else None


def _holds_frames(layout: Layout, sample: Sequence[Cells], options: ReadOptions) -> bool:
    """Whether the cells bear the headings out: `Time,ID,Data` may as well hold measurements."""
    places, keys = layout.places, layout.keys
    rows = [row for row in sample if len(row) > max(places["id"], layout.data[0]) and row[layout.data[0]]]
    cells = [row[layout.data[0]].strip() for row in rows]
    if keys == _PYTHON_CAN:
        return True
    if len(layout.data) > 1:
        bytewise = [bool(_BYTE.fullmatch(cell)) for cell in cells]
    else:
        bytewise = [bool(re.fullmatch("[0-9A-Fa-f]+", _PUNCTUATION.sub("", cell))) for cell in cells]
    if sum(bytewise) <= 0.8 * len(rows):
        return False
    taken = {*places.values(), *layout.data}
    others = [key for at, key in enumerate(keys) if at not in taken and not _OTHER_HEADING.fullmatch(key)]
    hexadecimal = not all(is_number(cell) and len(cell) < 12 for cell in cells)
    if options.dbc or {"length", "dlc"} & places.keys():
        return True
    # Without a DBC, decoded signals beside the bytes are what is wanted.
    return len(others) < 2 and (hexadecimal or len(layout.data) >= 8)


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


def layout_of_text(text: Text, options: ReadOptions) -> Layout | None:
    top = text.top()
    tail = [line for line in top[-_SAMPLE:] if line.strip()]
    for separator in (",", ";", "\t", " "):

        def rows_from(first: int, separator: str = separator) -> Callable[[], Iterator[Cells]]:
            return lambda: _text_rows(text, separator, first)

        for at, line in enumerate(top[:_SAMPLE]):
            if re.search("(?i)id|addr", line) and (
                roles := _roles(row := split(line, separator), options.time)
            ):
                layout = Layout(text.path, row, *roles, rows_from(at + 1), at + 2)
                if _holds_frames(layout, [split(one, separator) for one in top[at + 1 :][:_SAMPLE]], options):
                    return layout
        rows = [split(line, separator) for line in tail if separator in line]
        found = list(filter(None, map(_unheaded, rows)))
        if len(found) > 0.8 * len(tail) and len(set(found)) == 1:
            at, size = found[0]
            # Small whole numbers in a table of signals have no letters, and no zeros in front.
            if any(re.search(r"(?i)[a-fx]|^0\d", cell) for row in rows for cell in row[at : size + 9]):
                places = {"time": 0, "id": at, "dlc": size}
                return Layout(text.path, ["time"], places, list(range(size + 1, size + 9)), rows_from(0))
    runs = [run[0] for line in tail if (run := _RUN_OF_BYTES.search(line))]
    if len(runs) > 0.8 * len(tail) and re.search("(?i)[a-f]", "".join(runs)):
        raise UserError(
            f"{text.path} seems to hold raw CAN frames, in a layout that is not known.",
            "Head its columns time, id, dlc and data, or export it as ASC, BLF or candump, and add --dbc.",
        )
    return None


def layout_of_table(table: Table, options: ReadOptions) -> Layout | None:
    headings = [f"{one.name} [{one.signal.unit}]" if one.signal.unit else one.name for one in table.columns]

    def rows() -> Iterator[Cells]:
        for start in range(0, len(table.columns[0].cells), _BATCH):
            texts = (column.take(slice(start, start + _BATCH)).texts for column in table.columns)
            yield from map(list, zip(*texts, strict=True))

    if not (roles := _roles(headings, options.time)):
        return None
    layout = Layout(table.path, headings, *roles, rows)
    return layout if _holds_frames(layout, list(islice(rows(), _SAMPLE)), options) else None


def _id_base(layout: Layout, sample: Sequence[Cells], database: Database) -> int:
    """Ids of digits alone are hex or decimal as the DBC has them."""
    ids = {row[layout.places["id"]].strip() for row in sample}
    ids, key = set(filter(_ID.fullmatch, ids)), layout.keys[layout.places["id"]] if layout.keys[1:] else "hex"
    if key.endswith("hex") or not all(re.fullmatch(r"0|[1-9]\d*", text) for text in ids):
        return 16
    ids = {text for row in sample if (text := row[layout.places["id"]].strip()).isdecimal()}
    known = {base: sum(database.knows(_frame_id(text, base)) for text in ids) for base in (16, 10)}
    # SavvyCAN and CANedge, which have a column for the kind of id, write hex.
    if key.endswith("dec") or known[10] > known[16]:
        return (
            16 if key == "id" and layout.keys[0] == "timestampepoch" and "extended" in layout.places else 10
        )
    if known[16] == known[10] > 0 and "extended" not in layout.places and max(map(len, ids)) > 1:
        raise UserError(
            f"{layout.path} does not show whether its ids are hex or decimal, and the DBC has both.",
            "Head the column `ID (hex)` or `ID (dec)`.",
        )
    return 16


def _frame_id(text: str, base: int) -> int:
    number = int(text.strip().rstrip("xXhH"), base)
    if not 0 <= number & ~EXTENDED <= ID_MASK:
        return -1
    return number | EXTENDED if number > LARGEST_STANDARD_ID or text.endswith("x") else number


def _payload_reader(layout: Layout, sample: Sequence[Cells]) -> Callable[[Cells, int], bytes]:
    """A function of a row and its length. Bytes are hex, unless some have one digit or three."""
    first, stop = layout.data[0], layout.data[-1] + 1
    if layout.keys == _PYTHON_CAN:
        return lambda row, _: base64.b64decode(row[first])
    # SavvyCAN's eight headings stand over the 64 bytes of a CAN FD frame too.
    spills = stop >= len(list(filter(None, layout.headings))) and {"length", "dlc"} & layout.places.keys()

    def cells(row: Cells, size: int) -> Cells:
        if len(layout.data) > 1 or (spills and len(row) > stop and row[stop]):
            return row[first : first + size if spills else min(stop, first + size)]
        return re.findall(r"\w+", row[first])

    tokens = {cell.strip() for row in sample for cell in cells(row, 8)} - {""}
    spaced = any(len(cells(row, 8)) > 1 for row in sample)
    numbers = [token for token in tokens if re.fullmatch(r"(?i)(0x)?[0-9a-f]+", token)]
    base = 10 if all(map(str.isdecimal, numbers)) and any(len(one) != 2 for one in numbers) else 16
    if not spaced:
        return lambda row, _: bytes.fromhex(_PUNCTUATION.sub("", row[first]))
    if base == 16 and all(len(token) == 2 for token in numbers):
        return lambda row, size: bytes.fromhex(" ".join(cells(row, size)))
    return lambda row, size: bytes(int(cell, base) for cell in cells(row, size) if cell)


def _frame_reader(
    layout: Layout, sample: Sequence[Cells], database: Database
) -> Callable[[Cells], tuple[int, int, bytes]]:
    """A function that gives a row's bus, id and payload. The id is −1 for a remote or error frame."""
    places, base, payload_of = (
        layout.places,
        _id_base(layout, sample, database),
        _payload_reader(layout, sample),
    )
    roles = [role for role in ("id", "bus", "extended", "remote", "error", "length", "dlc") if role in places]
    # A column headed `bus` counts from 0, and one headed `channel` from 1.
    first_bus = 1 if "bus" in places and "ch" in layout.keys[places["bus"]] else 0

    @cache
    def described(cells: tuple[str, ...]) -> tuple[int, int, int]:
        given = dict(zip(roles, map(str.strip, cells), strict=False))
        flags = {role for role, cell in given.items() if cell == "1" or FLAGS.get(cell.lower())}
        frame_id = _frame_id(given["id"], base) | (EXTENDED if "extended" in flags else 0)
        bus = re.search(r"\d{1,3}$", given.get("bus", ""))
        # A DLC above 8 is a code for the length.
        size = int(given["length"]) if "length" in given else int(given.get("dlc", "F"), 16)
        return (
            int(bus[0]) + (1 - first_bus if bus[0] == given["bus"] else 1) if bus else 1,
            -1 if flags & {"remote", "error"} else frame_id,
            size if "length" in given or size <= 8 else 64,
        )

    describing = itemgetter(*(places[role] for role in roles), places["id"])

    def frame_of(row: Cells) -> tuple[int, int, bytes]:
        bus, frame_id, size = described(describing(row))
        return bus, frame_id, payload_of(row, size)[: min(size, 64)]

    return frame_of


class _Times:
    """Reads each batch's times on the clock that the first batch showed."""

    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self._path, self._signal = layout.path, split_unit(layout.headings[layout.places["time"]])
        self._unit, self._is_savvycan = options.time_unit, layout.keys[:3] == ["timestamp", "id", "extended"]
        self._last: float | None = None
        self.clock: Clock | None = None

    def read(self, texts: list[str], lines: list[int]) -> Seconds:
        column = Column(self._signal, np.array(texts, dtype=object), np.array(lines, dtype=np.int64))
        table = Table(self._path, [column])
        if holds_stamps(column):
            timeline = read_timeline(table, column)
            self.clock, seconds = timeline.clock, timeline.seconds
            if self.clock.origin is None:
                seconds = past_midnight(seconds % DAY_S if self._last else seconds, self._last)
            self._last = float(seconds[-1])
            return seconds
        if self.clock is None:
            self.clock = self._counting(table, column, all(text.isdecimal() for text in texts))
        try:
            counts = np.array([float(text.replace(",", ".")) for text in texts], dtype=np.float64)
        except ValueError:
            counts = read_timeline(table, column, "s").seconds
        return counts * self.clock.unit_s

    def _counting(self, table: Table, column: Column, whole: bool) -> Clock:
        stated = self._unit or time_unit(self._signal)
        unit = (
            "us" if self._is_savvycan and whole and not stated and len(column.cells[0]) != 13 else self._unit
        )
        clock = read_timeline(table, column, unit).clock
        # Frames come far more often than once a second, so whole numbers are no seconds.
        if whole and not (stated or unit) and clock.origin is None:
            raise unknown_unit(table, column)
        return clock


def read_frames(layout: Layout, options: ReadOptions, database: Database) -> Iterator[Frames]:
    if not options.dbc:
        raise UserError(
            f"{layout.path} holds raw CAN frames, which need a DBC to be decoded.", "Add --dbc FILE."
        )
    rows, clock, time = layout.rows(), _Times(layout, options), layout.places["time"]
    sample = list(islice(rows, _BATCH))
    whole = [row for row in sample if len(row) > max(*layout.places.values(), layout.data[0])]
    frame_of = _frame_reader(layout, [row for row in whole if row != layout.headings], database)
    numbered = enumerate(chain(sample, rows), layout.first_line)
    while batch := list(islice(numbered, _BATCH)):
        found = []
        for line, row in batch:
            try:
                if (frame := frame_of(row))[1] >= 0 and row[time]:
                    found.append((row[time], line, *frame))
            except (ValueError, IndexError):
                continue
        if found:
            texts, lines, buses, ids, payloads = map(list, zip(*found, strict=True))
            times = clock.read(texts, lines)
            origin = clock.clock.origin if clock.clock else None
            yield frames_of(times, buses, ids, payloads, len(batch) - len(found), origin)
