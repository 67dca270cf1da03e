"""Raw CAN frames in a table, as SavvyCAN, CANedge, cabana, python-can and others write them."""

import binascii
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from engine.data.bus.database import Database
from engine.data.bus.frame_layout import BATCH, PUNCTUATION, PYTHON_CAN, FrameColumns
from engine.data.bus.frames import EXTENDED, ID_MASK, LARGEST_STANDARD_ID, Frames, frames_of
from engine.data.clock_repair import past_midnight
from engine.data.names import split_unit, time_unit
from engine.data.samples import DAY_S, Clock, Seconds
from engine.data.source import ReadOptions
from engine.data.tables.clock import Timeline, holds_stamps, read_timeline, unknown_unit
from engine.data.tables.numbers import FLAGS
from engine.data.tables.shape import Cells
from engine.data.tables.table import Column, Table
from store.errors import UserError

_LONGEST_FRAME = 64
_UNIX_MILLISECOND_DIGITS = 13


def _frame_id(text: str, base: int) -> int:
    """−1 for an error frame."""
    number = int(text.rstrip("xXhH"), base)
    if not 0 <= number & ~EXTENDED <= ID_MASK:
        return -1
    return number | EXTENDED if number > LARGEST_STANDARD_ID or text.endswith("x") else number


def _id_base(layout: FrameColumns, sample: Sequence[Cells], database: Database) -> int:
    """Ids of digits alone are hex or decimal as the DBC has them."""
    heading = layout.keys[layout.places["id"]]
    cells = {row[layout.places["id"]].strip().removesuffix(".0") for row in sample}
    ids = {cell for cell in cells if re.fullmatch(r"(?i)(0x)?[0-9a-f]+[xh]?", cell)}
    is_canedge = layout.keys[0] == "timestampepoch" and "extended" in layout.places
    if heading.endswith("dec"):
        return 10
    if heading.endswith("hex") or is_canedge or not all(re.fullmatch(r"0|[1-9]\d*", text) for text in ids):
        return 16
    as_hex, as_decimal = (sum(database.knows(_frame_id(text, base)) for text in ids) for base in (16, 10))
    if as_hex == as_decimal > 0 and max(map(len, ids)) > 1:
        raise UserError(
            f"{layout.path} does not show whether its ids are hex or decimal, and the DBC has both.",
            "Head the column `ID (hex)` or `ID (dec)`.",
        )
    return 10 if as_decimal > as_hex else 16


def _payload_reader(layout: FrameColumns, sample: Sequence[Cells]) -> Callable[[Cells, int], bytes]:
    """A function of a row and its length. Bytes are hex, unless none has a letter and their widths vary."""
    first, stop = layout.data[0], layout.data[-1] + 1
    if layout.keys == PYTHON_CAN:
        return lambda row, _: binascii.a2b_base64(row[first])
    # SavvyCAN's eight headings stand over all 64 bytes of a CAN FD frame, and others' one over all eight.
    spills = not any(layout.headings[stop:]) and bool({"length", "dlc"} & layout.places.keys())
    apart = len(layout.data) > 1 or 2 * sum(spills and any(row[stop:]) for row in sample) > len(sample)

    def cells(row: Cells, size: int) -> Cells:
        if apart:
            return row[first : first + size if spills else min(stop, first + size)]
        return re.findall(r"\w+", row[first])

    rows = [list(filter(None, map(str.strip, cells(row, 8)))) for row in sample]
    if not apart and 10 * sum(len(row) > 1 for row in rows) <= len(rows):
        return lambda row, _: bytes.fromhex(PUNCTUATION.sub("", row[first]))
    written = Counter(chain.from_iterable(rows))
    if 20 * sum(written[cell] for cell in written if len(cell) != 2) <= written.total():
        return lambda row, size: bytes.fromhex(" ".join(cells(row, size)))
    lettered = any(re.fullmatch(r"(?i)0x\w\w?|\d?[a-f]|[a-f][0-9a-f]", cell) for cell in written)
    return lambda row, size: bytes(int(cell, 16 if lettered else 10) for cell in cells(row, size) if cell)


def _describer(
    layout: FrameColumns, sample: Sequence[Cells], database: Database
) -> Callable[[Cells], tuple[int, int, int]]:
    """A function that gives a row's bus, id and length. The id is −1 for a remote or error frame."""
    places, base = layout.places, _id_base(layout, sample, database)
    roles = [role for role in ("id", "bus", "extended", "remote", "error", "length", "dlc") if role in places]
    # A column headed `channel` counts from 1. One headed `bus` counts from 0, as do names such as can0.
    from_one = "bus" in places and "ch" in layout.keys[places["bus"]]

    @cache
    def described(cells: tuple[str, ...]) -> tuple[int, int, int]:
        given = {role: cell.strip().removesuffix(".0") for role, cell in zip(roles, cells, strict=False)}
        flags = {role for role, cell in given.items() if cell == "1" or FLAGS.get(cell.lower())}
        frame_id = _frame_id(given["id"], base) | (EXTENDED if "extended" in flags else 0)
        digits = re.search(r"\d{1,3}$", given.get("bus", ""))
        bus = int(digits[0]) + (not from_one or digits[0] != given["bus"]) if digits else 1
        if "length" in given:
            size = min(int(given["length"]), _LONGEST_FRAME)
        elif (size := int(given.get("dlc", "F"), 16)) > 8:
            size = _LONGEST_FRAME  # Such a DLC is a code for the length.
        return bus, -1 if flags & {"remote", "error"} or size < 0 else frame_id, size

    # The id comes twice, since for a single place this would give no tuple.
    describing = itemgetter(*(places[role] for role in roles), places["id"])
    return lambda row: described(describing(row))


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


class _Times:
    """Reads each batch's times on the clock that the first batch showed. A damaged one is NaN."""

    def __init__(self, layout: FrameColumns, options: ReadOptions) -> None:
        self._path, self._signal = layout.path, split_unit(layout.headings[layout.places["time"]])
        self._unit, self._is_savvycan = options.time_unit, layout.keys[:3] == ["timestamp", "id", "extended"]
        self._last: float | None = None
        self._clock: Clock | None = None
        self._decode: Callable[[Seconds], Seconds] | None = None

    @property
    def origin(self) -> float | None:
        return self._clock.origin if self._clock else None

    def read(self, texts: Sequence[str], lines: Sequence[int]) -> Seconds:
        column = Column(self._signal, np.array(texts, dtype=object), np.array(lines, dtype=np.int64))
        if holds_stamps(column):
            timeline = read_timeline(Table(self._path, [column]), column)
            self._clock = timeline.clock
            return self._unwrapped(timeline.seconds)
        try:
            counts = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            counts = np.fromiter(map(_number, texts), np.float64, len(texts))
        if self._clock is None:
            numbers = Column(self._signal, counts, column.lines).take(np.isfinite(counts))
            timeline = self._counting(numbers if len(numbers.cells) else column, texts[len(texts) // 2])
            self._clock, self._decode = timeline.clock, timeline.decode
        return self._unwrapped(self._decode(counts)) if self._decode else counts * self._clock.unit_s

    def _unwrapped(self, seconds: Seconds) -> Seconds:
        if self.origin is None:
            seconds = past_midnight(seconds % DAY_S if self._last else seconds, self._last)
            self._last = float(np.fmax.reduce(seconds, initial=self._last or 0))
        return seconds

    def _counting(self, column: Column, example: str) -> Timeline:
        table, unit = Table(self._path, [column]), self._unit
        unstated = example.isdecimal() and not (unit or time_unit(self._signal))
        if unstated and self._is_savvycan and len(example) != _UNIX_MILLISECOND_DIGITS:
            unit = "us"
        timeline = read_timeline(table, column, unit)
        # Frames come far more often than once a second, so whole numbers are hardly seconds.
        if unstated and not unit and timeline.clock.origin is None and not (column.cells % 1).any():
            raise unknown_unit(table, column)
        return timeline


def read_frames(layout: FrameColumns, options: ReadOptions, database: Database) -> Iterator[Frames]:
    if not options.dbc:
        raise UserError(
            f"{layout.path} holds raw CAN frames, which need a DBC to be decoded.", "Add --dbc FILE."
        )
    rows, clock, time = layout.rows(), _Times(layout, options), layout.places["time"]
    sample = list(islice(rows, BATCH))
    whole = [row for row in sample if len(row) > max(*layout.places.values(), layout.data[0])]
    describe, payload_of = _describer(layout, whole, database), _payload_reader(layout, whole)
    numbered, line = enumerate(chain(sample, rows), layout.first_line), layout.first_line - 1
    while True:
        # No row is kept: the garbage collector would spend more time on them than reading does.
        texts, lines, buses, ids, payloads, before = [], [], [], [], [], line
        for line, row in islice(numbered, BATCH):
            try:
                bus, frame_id, size = describe(row)
                text, payload = row[time], payload_of(row, size)[:size]
            except ValueError, IndexError:
                continue
            if frame_id >= 0:
                texts.append(text)
                lines.append(line)
                buses.append(bus)
                ids.append(frame_id)
                payloads.append(payload)
        if line == before:
            return
        times = clock.read(texts, lines) if texts else np.zeros(0)
        yield frames_of(times, buses, ids, payloads, line - before - len(ids), clock.origin)
