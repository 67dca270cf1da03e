"""candump, Vector ASC and BusMaster logs.

python-can reads neither BusMaster nor candump's columns, and takes ASC's relative times for absolute ones.
Here one pattern takes all frames from a block of text. The tests compare the result with python-can's.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.bus.frames import EXTENDED, ID_MASK, LARGEST_STANDARD_ID, Frames
from engine.data.clock_repair import UNIX_YEARS, past_midnight
from engine.data.files import open_text
from engine.data.samples import DAY_S
from engine.data.tables.stamps import read_stamps
from store.errors import UserError

_BLOCK = 1 << 18
_HEX = "[0-9A-Fa-f]"
_CAN_ERROR_FLAG = 1 << 29
_DUMP_TIME = r"\n *\( *([\d.]+|[\d-]{10} [\d:.]+)\) +(\S+) +"
_DUMP_COLUMNS = rf"(?:[RT]X \S \S +)?({_HEX}{{3,8}}) +\[\d+\] ((?: {_HEX}{_HEX}){{1,64}})(?!\S)"
CANDUMP = re.compile(rf"{_DUMP_TIME}({_HEX}{{3,8}})#(?:#{_HEX})?({_HEX}{{0,128}})(?![^_\s])")
CANDUMP_COLUMNS = re.compile(_DUMP_TIME + _DUMP_COLUMNS)
TIMELESS_CANDUMP = re.compile(rf"\n *\w+ +{_DUMP_COLUMNS}")
_ASC_TIME = r"\n *(\d+\.\d+)"
_ASC_FRAME = (
    rf" +(?:CANFD +)?(\d+) +(?:[RT]x +)?([\w:]+) +(?:[RT]x +[dD]|(?:[A-Za-z_]\w* +)?[01] +[01] +\w+)"
    rf" +(\d+|{_HEX})\b([ 0-9A-Fa-f]*)"
)
_ASC_STATED_ID = r"(?:[^\n]* ID = (\d+x?))?"
ASC_SIGN = re.compile(r"\nbase +(?:hex|dec)\b|\n *\d+\.\d+ +(?:\d+ +\w+ +[RT]x +d |CANFD +\d+ +[RT]x )")
_BUSMASTER = re.compile(
    r"\n *(\d+):(\d+):(\d+):(\d+) +[RT]x +(\d{1,3}) +(\w+) +([sx])(?:-fd)? +(\d{1,2})\b([ 0-9A-Fa-f]*)"
)
BUSMASTER_SIGN = re.compile(rf"\*\*\*BUSMASTER|{_BUSMASTER.pattern}")
_NIBBLES = np.zeros(256, dtype=np.uint8)
_NIBBLES[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def blocks_of(path: Path) -> Iterator[str]:
    """Whole lines, with a line break before the first and after the last."""
    with open_text(path) as file:
        while block := file.read(_BLOCK):
            lines = (block + file.readline()).replace("\t", " ").replace("\xa0", " ")
            yield "\n" + lines.removesuffix("\n") + "\n"


def _fields(pattern: re.Pattern[str], block: str) -> list[list[str]]:
    """Each group's matches, or nothing. Unlike `findall`, this makes no tuple per frame."""
    pieces, stride = pattern.split(block), pattern.groups + 1
    return [pieces[group::stride] for group in range(1, stride)] if len(pieces) > 1 else []


def _each[Key](convert: Callable[[Key], int], texts: Sequence[Key]) -> NDArray[np.int64]:
    known = {text: convert(text) for text in dict.fromkeys(texts)}
    return np.fromiter(map(known.__getitem__, texts), np.int64, len(texts))


def _frames(
    block: str,
    times: NDArray[np.float64],
    buses: NDArray[np.int64],
    ids: NDArray[np.int64],
    payloads: Sequence[str],
    origin: float | None,
    limits: NDArray[np.int64] | None = None,
) -> Frames:
    digits = np.array("\n".join(payloads).encode().translate(None, b" ").split(b"\n"))
    lengths = np.strings.str_len(digits) // 2
    nibbles = _NIBBLES[digits.view(np.uint8).reshape(len(digits), -1)[:, : 2 * min(lengths.max(), 64)]]
    lengths = np.minimum(lengths, 64 if limits is None else np.minimum(limits, 64))
    keep = ids >= 0
    data = np.bitwise_or(nibbles[:, 0::2] << 4, nibbles[:, 1::2], dtype=np.uint8)[keep]
    return Frames(
        times[keep], buses[keep], ids[keep], lengths[keep], data, block.count("\n") - 1 - len(data), origin
    )


def _seconds(path: Path, texts: Sequence[str]) -> NDArray[np.float64]:
    if ":" in texts[0] and (readings := read_stamps(texts).readings):
        return readings[0]
    try:
        return np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError as error:
        raise UserError(f"{path} has a damaged time stamp ({error}).", "Delete that line.") from error


def _id_by_width(text: str) -> int:
    """Extended ids are padded to eight digits. An error frame gives −1."""
    number = int(text, 16)
    return -1 if number >= _CAN_ERROR_FLAG else number | (EXTENDED if len(text) > 4 else 0)


def _as_hex(payloads: Sequence[str]) -> list[str]:
    return [bytes(int(byte) % 256 for byte in re.findall(r"\d+", text)).hex() for text in payloads]


def _are_deltas(times: NDArray[np.float64]) -> bool:
    """`candump -td` looks like `-tz`, but its times get nowhere."""
    steps, half = np.diff(times), len(times) // 2
    wanders = (steps < 0).sum() > max(0.02 * len(steps), 2) or (steps > 0).sum() <= 1
    return bool(half >= 5 and times.max() < 1e3 and wanders and times[half:].min() <= np.median(times[:half]))


def read_candump(path: Path) -> Iterator[Frames]:
    buses: dict[str, int] = {}

    def bus(name: str) -> int:
        """can0 is bus 1, as in the other formats."""
        digits = re.search(r"\d{1,3}$", name)
        number = int(digits[0]) + 1 if digits else 1
        return buses.setdefault(name, max(buses.values()) + 1 if number in buses.values() else number)

    for index, block in enumerate(blocks_of(path)):
        if found := _fields(CANDUMP, block) or _fields(CANDUMP_COLUMNS, block):
            times, names, ids, payloads = found
            seconds = _seconds(path, times)
            if not index and _are_deltas(seconds):
                raise UserError(
                    f"{path} gives the time since the frame before, as `candump -td` does.",
                    "Record absolute times, with `candump -l` or `-ta`.",
                )
            yield _frames(
                block,
                seconds,
                _each(bus, names),
                _each(_id_by_width, ids),
                payloads,
                0.0 if seconds[0] > UNIX_YEARS[0] else None,
            )


def _asc_number(text: str, base: int) -> int:
    """−1 for what is no id."""
    if not re.fullmatch(rf"{_HEX if base == 16 else '[0-9]'}{{1,10}}[xX]?", text):
        return -1
    return int(text.rstrip("xX"), base) & ID_MASK | (EXTENDED if text[-1] in "xX" else 0)


def read_asc(path: Path, names: Mapping[str, int]) -> Iterator[Frames]:
    """`names` gives the DBC's id for each message, which a symbolic log has in place of it."""
    head = next(blocks := blocks_of(path), "")
    base = 10 if re.search(r"\nbase +dec", head, re.IGNORECASE) else 16
    # Relative times count from the previous entry of any kind, so every entry must be seen.
    relative = re.search(r"\nbase .*timestamps +relative", head, re.IGNORECASE)
    frame = _ASC_FRAME + _ASC_STATED_ID
    pattern = re.compile(f"{_ASC_TIME}(?:{frame})?" if relative else _ASC_TIME + frame)
    started = re.search(r"\ndate +\w+ +(.+)", head)
    origin = next(
        (float(reading[0]) for reading in read_stamps([started[1] if started else ""]).readings), None
    )
    nameless: set[str] = set()

    def identifier(written: tuple[str, str | None]) -> int:
        """A name such as EEC1 may look like hex. The id at the end of the line is always decimal."""
        text, stated = written
        number = _asc_number(text, base)
        if text[0].isdigit() and number >= 0:
            return number
        if stated:
            return _asc_number(stated, 10)
        if not (number & EXTENDED or number <= LARGEST_STANDARD_ID) or number < 0:
            number = names.get(text.rpartition(":")[2], number)
        if number < 0:
            nameless.add(text)
        return number

    elapsed, any_frames = 0.0, False
    for block in chain([head], blocks):
        if found := _fields(pattern, block):
            seconds = _seconds(path, found[0])
            if relative:
                seconds = elapsed + np.cumsum(seconds)
                elapsed, framed = seconds[-1], [text is not None for text in found[2]]
                seconds, found = seconds[framed], [list(compress(texts, framed)) for texts in found]
            _, buses, ids, lengths, payloads, stated = found
            if not ids:
                continue
            frames = _frames(
                block,
                seconds,
                _each(lambda text: int(text[:3]), buses),
                _each(identifier, list(zip(ids, stated, strict=True))),
                _as_hex(payloads) if base == 10 else payloads,
                origin,
                _each(lambda text: int(text[:3]) if text.isdigit() else 8, lengths),
            )
            any_frames |= bool(len(frames.ids))
            yield frames
    if nameless and not any_frames:
        raise UserError(
            f"{path} has names, such as '{min(nameless)}', in place of CAN ids, and no DBC defines them.",
            "Give --dbc the file that the log was recorded with.",
        )


def read_busmaster(path: Path) -> Iterator[Frames]:
    head = next(blocks := blocks_of(path), "")
    decimal, relative = "***DEC***" in head, "***RELATIVE MODE***" in head
    started = re.search(r"START DATE AND TIME (\d+):(\d+):(\d{4})", head) if "SYSTEM MODE" in head else None
    dates = read_stamps([".".join(started.groups())]).readings if started else []
    origin = float(dates[0][0]) if dates else None

    def identifier(written: tuple[str, str]) -> int:
        text, kind = written
        number = _asc_number(text.removeprefix("0x"), 10 if decimal and "x" not in text else 16)
        return number | (EXTENDED if kind == "x" else 0)

    last: float | None = None
    digits = 0
    for block in chain([head], blocks):
        if found := _fields(_BUSMASTER, block):
            hours, minutes, seconds, fractions = (_seconds(path, texts) for texts in found[:4])
            buses, ids, kinds, lengths, payloads = found[4:]
            # BusMaster counts tenths of a millisecond; SavvyCAN writes this format with milliseconds.
            digits = digits or max(map(len, found[3]))
            times = hours * 3600 + minutes * 60 + seconds + fractions / 10 ** min(digits, 9)
            times = (last or 0.0) + np.cumsum(times) if relative else past_midnight(times % DAY_S, last)
            last = float(times[-1])
            yield _frames(
                block,
                times,
                _each(int, buses),
                _each(identifier, list(zip(ids, kinds, strict=True))),
                _as_hex(payloads) if decimal else payloads,
                origin,
                _each(int, lengths),
            )
