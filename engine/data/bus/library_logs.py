"""Vector BLF and PEAK TRC logs, which python-can reads."""

import io
import logging
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.data.bus.frames import EXTENDED, ID_MASK, Frames, frames_of
from engine.data.bus.text_logs import blocks_of
from engine.data.clock_repair import from_spreadsheet_days
from engine.data.files import open_binary
from store.errors import UserError

if TYPE_CHECKING:
    from can import Message

TRC_SIGN = re.compile(r"\n;\$FILEVERSION=|\n *\d+\) +[\d.]+ +(?:\d+ +)?(?:[RT]x +)?[0-9A-F]{4,8} +\d+ ")
_BATCH = 1 << 14
_BLF_PADDING = 7
_BLF_OBJECT_OF_NO_SIZE = re.compile(rb"LOBJ.{4}\0{4}", re.DOTALL)
_TRC_COLUMNS = {"2.0": "N,O,T,I,d,l,D", "2.1": "N,O,T,B,I,d,R,L,D"}
_TRC_1_2_ID = re.compile(r"( [RT]x +\w+) ")


def _frames(messages: Iterable["Message"], origin: float | None) -> Frames:
    """`skipped` counts the remote and error frames among these."""
    times, buses, ids, payloads = [], [], [], []
    skipped = 0
    for message in messages:
        if message.is_remote_frame or message.is_error_frame or not 0 <= message.arbitration_id <= ID_MASK:
            skipped += 1
            continue
        times.append(message.timestamp)
        # python-can counts from 0 where the files count from 1, and has no number for their bus 0.
        buses.append(message.channel + 1 if isinstance(message.channel, int) else 0)
        ids.append(message.arbitration_id | EXTENDED if message.is_extended_id else message.arbitration_id)
        payloads.append(bytes(message.data))
    return frames_of(times, buses, ids, payloads, skipped, origin)


def read_blf(path: Path) -> Iterator[Frames]:
    from can.io.blf import BLFParseError, BLFReader

    class Reader(BLFReader):
        def _parse_data(self, data: bytes) -> Iterator["Message"]:
            # python-can would read such an object again and again, for ever.
            if _BLF_OBJECT_OF_NO_SIZE.search(data):
                raise BLFParseError
            return super()._parse_data(data)

    logging.getLogger("can").setLevel(logging.ERROR)
    damaged = UserError(f"{path} is cut short, damaged or no BLF log.", "Copy it from the logger again.")
    with open_binary(path) as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        try:
            reader = Reader(file)
            # python-can reads what is left of a cut file without a word.
            if size + _BLF_PADDING < reader.file_size:
                raise damaged
            # Counted from 1970, times would lose their nanoseconds.
            origin, reader.start_timestamp = reader.start_timestamp or None, 0.0
            messages, seen = iter(reader), 0
            while len((frames := _frames(islice(messages, _BATCH), origin)).ids) or frames.skipped:
                seen += len(frames.ids) + frames.skipped
                yield frames
            yield replace(frames, skipped=max(reader.object_count - seen, 0))
        except (BLFParseError, struct.error, ValueError, zlib.error) as error:
            raise damaged from error


def _trc_messages(header: str, block: str) -> Iterator["Message"]:
    """A line that python-can cannot parse ends its loop, which goes on from the next."""
    from can.io.trc import TRCReader

    reader = TRCReader(lines := io.StringIO(header + block))
    while not lines.closed and lines.tell() < len(header) + len(block):
        with suppress(ValueError, KeyError):
            yield from reader


def read_trc(path: Path) -> Iterator[Frames]:
    logging.getLogger("can").setLevel(logging.ERROR)
    head = next(blocks := blocks_of(path), "")
    stated = dict(re.findall(r";\$(\w+)=(\S+)", head))
    started = re.fullmatch(r"\d+\.?\d*", stated.get("STARTTIME", ""))
    origin = from_spreadsheet_days(np.array([float(started[0])])).item() if started else None
    version = stated.get("FILEVERSION", "1.1" if re.search(r"\) +[\d.]+ +[RT]x ", head) else "1.0")
    # python-can lacks 1.2, which is 1.3 without a column, and 3.0, whose CAN frames are those of 2.1.
    known = "1.3" if version == "1.2" else min(version, "2.1")
    header = f";$FILEVERSION={known}"
    if known in _TRC_COLUMNS:
        header += f"\n;$COLUMNS={stated.get('COLUMNS', _TRC_COLUMNS[known])}"
    for block in chain([head], blocks):
        lines = re.sub(r"\n;.*", "", block)
        lines = _TRC_1_2_ID.sub(r"\1 - ", lines) if version == "1.2" else lines
        frames = _frames(_trc_messages(header, lines), origin)
        yield replace(frames, skipped=block.count("\n") - 1 - len(frames.ids))
