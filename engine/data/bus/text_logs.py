"""candump, Vector ASC and PEAK TRC logs.

One pattern takes all frames from a block of text, since making an object per frame, as python-can
does, costs more than all the rest of reading. The tests compare the result with python-can's.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.bus.frames import EXTENDED, Frames
from engine.data.files import open_text
from engine.data.samples import DAY_S
from engine.data.tables.clock import SPREADSHEET_UNIX_DAY
from engine.data.tables.stamps import read_stamps
from store.errors import UserError

_BLOCK = 1 << 18
_HEX = "[0-9A-Fa-f]"
_CAN_ERROR_FLAG = 1 << 29
CANDUMP = re.compile(rf"\n *\( *([\d.]+)\) +(\S+) +({_HEX}{{3,8}})#(?:#{_HEX})?({_HEX}{{0,128}})(?![^_\s])")
CANDUMP_COLUMNS = re.compile(
    rf"\n *\( *([\d.]+)\) +(\S+) +(?:[RT]X \S \S +)?({_HEX}{{3,8}}) +\[\d+\] "
    rf"((?: {_HEX}{_HEX}){{1,64}})(?!\S)"
)
_ASC_TIME = r"\n *(\d+\.\d+)"
_ASC_FRAME = (
    rf" +(?:CANFD +)?(\d+) +(?:[RT]x +)?(\w+) +(?:[RT]x +[dD]|(?:[A-Za-z_]\w* +)?[01] +[01] +\w+)"
    rf" +(\d+|{_HEX})\b([ 0-9A-Fa-f]*)"
)
_TRC = re.compile(
    rf"\n *+(?:\d++\)? ++)?([\d.]++) ++(?:(?:DT|F[DBE]|BI) ++|)(?:(\d\d?) ++|)(?:[RT]x ++|)({_HEX}{{3,8}})"
    r" ++(?:[RT]x ++|)(?:- ++|)\d++\b([ 0-9A-Fa-f]*+)(?=\n)"
)
_NIBBLES = np.zeros(256, dtype=np.uint8)
_NIBBLES[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def _blocks(path: Path) -> Iterator[str]:
    """Whole lines, with a line break before the first and after the last."""
    with open_text(path) as file:
        while block := file.read(_BLOCK):
            yield "\n" + (block + file.readline()).replace("\t", " ").removesuffix("\n") + "\n"


def _fields(pattern: re.Pattern[str], block: str) -> list[list[str]]:
    """Each group's matches, or nothing. Unlike `findall`, this makes no tuple per frame."""
    pieces, stride = pattern.split(block), pattern.groups + 1
    return [pieces[group::stride] for group in range(1, stride)] if len(pieces) > 1 else []


def _each(convert: Callable[[str], int], texts: Sequence[str]) -> NDArray[np.int64]:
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
    try:
        return np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError as error:
        raise UserError(f"{path} has a damaged time stamp ({error}).", "Delete that line.") from error


def _id_by_width(text: str) -> int:
    """Extended ids are padded to eight digits. An error frame gives −1."""
    number = int(text, 16)
    return -1 if number >= _CAN_ERROR_FLAG else number | (EXTENDED if len(text) > 4 else 0)


def read_candump(path: Path) -> Iterator[Frames]:
    buses: dict[str, int] = {}

    def bus(name: str) -> int:
        """can0 is bus 1, as in the other formats."""
        digits = re.search(r"\d{1,3}$", name)
        number = int(digits[0]) + 1 if digits else 1
        return buses.setdefault(name, max(buses.values()) + 1 if number in buses.values() else number)

    for block in _blocks(path):
        if found := _fields(CANDUMP, block) or _fields(CANDUMP_COLUMNS, block):
            times, names, ids, payloads = found
            seconds = _seconds(path, times)
            yield _frames(
                block,
                seconds,
                _each(bus, names),
                _each(_id_by_width, ids),
                payloads,
                0.0 if seconds[0] > 6e8 else None,
            )


def read_asc(path: Path) -> Iterator[Frames]:
    head = next(blocks := _blocks(path), "")
    base = 10 if re.search(r"\nbase +dec", head, re.IGNORECASE) else 16
    # Relative times count from the previous entry of any kind, so every entry must be seen.
    relative = re.search(r"\nbase .*timestamps +relative", head, re.IGNORECASE)
    pattern = re.compile(f"{_ASC_TIME}(?:{_ASC_FRAME})?" if relative else _ASC_TIME + _ASC_FRAME)
    started = re.search(r"\ndate +\w+ +(.+)", head)
    origin = next(
        (float(reading[0]) for reading in read_stamps([started[1] if started else ""]).readings), None
    )

    def identifier(text: str) -> int:
        try:
            return int(text.rstrip("xX"), base) % EXTENDED | (EXTENDED if text[-1] in "xX" else 0)
        except ValueError as error:
            raise UserError(
                f"{path} has the name '{text}' in place of a frame id.",
                "Export it with numeric ids, or as BLF.",
            ) from error

    elapsed = 0.0
    for block in chain([head], blocks):
        if found := _fields(pattern, block):
            times, buses, ids, lengths, payloads = found
            seconds = _seconds(path, times)
            if relative:
                seconds = elapsed + np.cumsum(seconds)
                elapsed, framed = seconds[-1], [text is not None for text in ids]
                seconds = seconds[framed]
                buses, ids, lengths, payloads = (list(compress(texts, framed)) for texts in found[1:])
            if not ids:
                continue
            if base == 10:
                payloads = [
                    bytes(int(byte) % 256 for byte in re.findall(r"\d+", text)).hex() for text in payloads
                ]
            limits = _each(lambda text: int(text[:3]) if text.isdigit() else 8, lengths)
            yield _frames(
                block,
                seconds,
                _each(lambda text: int(text[:3]), buses),
                _each(identifier, ids),
                payloads,
                origin,
                limits,
            )


def read_trc(path: Path) -> Iterator[Frames]:
    head = next(blocks := _blocks(path), "")
    started = re.search(r";\$STARTTIME=(\d+\.?\d*)", head)
    origin = (float(started[1]) - SPREADSHEET_UNIX_DAY) * DAY_S if started else None
    for block in chain([head], blocks):
        if found := _fields(_TRC, block):
            times, buses, ids, payloads = found
            numbers = _each(lambda text: int(text or 1), buses)
            yield _frames(
                block, _seconds(path, times) / 1000, numbers, _each(_id_by_width, ids), payloads, origin
            )
