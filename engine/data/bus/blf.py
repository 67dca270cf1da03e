"""Vector's binary logging format: zlib containers that hold a stream of objects."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from engine.data.bus.frames import EXTENDED, ID_MASK, Frames
from engine.data.files import open_binary
from store.errors import UserError

_OBJECT = struct.Struct("<4sHHLL")
_CAN, _CONTAINER, _CAN_2, _FD, _FD_64 = 1, 10, 86, 100, 101
_BATCH_BYTES = 1 << 19
_PADDING = 7


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is cut short or damaged.", "Copy it from the logger again.")


def _contents(path: Path, file: BinaryIO, declared_size: int) -> Iterator[bytes]:
    while header := file.read(_OBJECT.size):
        if len(header) < _OBJECT.size:
            raise _damaged(path)
        signature, _, _, size, kind = _OBJECT.unpack(header)
        if (
            signature != b"LOBJ"
            or size < _OBJECT.size
            or len(body := file.read(size - _OBJECT.size)) < size - _OBJECT.size
        ):
            raise _damaged(path)
        file.read(size % 4)
        if kind != _CONTAINER:
            yield header + body
        else:
            yield zlib.decompress(body[16:]) if body[:1] != b"\0" else body[16:]
    if file.tell() + _PADDING < declared_size:
        raise _damaged(path)


def _whole_objects(path: Path, stream: bytes) -> tuple[NDArray[np.int64], int]:
    """Where each whole object starts, and where the rest begins: an object may span two containers."""
    starts, end, last = [], 0, len(stream) - _OBJECT.size
    find, size_at = stream.find, struct.Struct("<8xL").unpack_from
    while 0 <= (start := find(b"LOBJ", end, end + _PADDING + 4)) <= last:
        (size,) = size_at(stream, start)
        if size < _OBJECT.size:
            raise _damaged(path)
        if start + size > len(stream):
            break
        starts.append(start)
        end = start + size
    if start < 0 and len(stream) - end > _PADDING + 4:
        raise _damaged(path)
    return np.array(starts, dtype=np.int64), end


def _frames(stream: bytes, starts: NDArray[np.int64], origin: float | None) -> Frames:
    padded = np.frombuffer(stream + bytes(1 << 17), dtype=np.uint8)

    def take(places: NDArray[np.int64], size: int) -> NDArray[np.uint8]:
        return np.lib.stride_tricks.sliding_window_view(padded, size)[places]

    def number(places: NDArray[np.int64], size: int) -> NDArray[np.int64]:
        return take(places, size).view(f"<u{size}")[:, 0].astype(np.int64)

    kinds = number(starts + 12, 4)
    is_frame = np.isin(kinds, (_CAN, _CAN_2, _FD, _FD_64))
    heads, fd, fd_64 = starts[is_frame], kinds[is_frame] == _FD, kinds[is_frame] == _FD_64
    bodies = heads + number(heads + 4, 2)
    times = number(heads + 24, 8) / np.where(number(heads + 16, 4) == 1, 1e5, 1e9)
    remote = np.where(fd_64, number(bodies + 12, 1) & 0x10, number(bodies + 2, 1) & 0x80) != 0
    lengths = np.minimum(number(bodies + np.select([fd_64, fd], [2, 14], 3), 1), np.where(fd | fd_64, 64, 8))
    payloads = bodies + np.select([fd_64, fd], [40, 20], 8)
    lengths = np.minimum(lengths, heads + number(heads + 8, 4) - payloads)
    buses = np.where(fd_64, number(bodies, 1), number(bodies, 2))
    ids = number(bodies + 4, 4) & (EXTENDED | ID_MASK)
    keep = ~remote
    data = take(payloads[keep], int(lengths.max(initial=1)))
    return Frames(times[keep], buses[keep], ids[keep], lengths[keep], data, len(starts) - len(data), origin)


def read_blf(path: Path) -> Iterator[Frames]:
    from can.io.blf import BLFParseError, BLFReader

    with open_binary(path) as file:
        try:
            header = BLFReader(file)
        except (BLFParseError, struct.error, ValueError) as error:
            raise UserError(
                f"{path} is not a BLF log, or is cut short.", "Copy it from the logger again."
            ) from error
        contents, stream, more = _contents(path, file, header.file_size), b"", True
        while more:
            content = next(contents, None)
            stream, more = stream + (content or b""), content is not None
            if len(stream) >= _BATCH_BYTES or not more:
                starts, end = _whole_objects(path, stream)
                yield _frames(stream, starts, header.start_timestamp or None)
                stream = stream[end:]
        if len(stream) > _PADDING:
            raise _damaged(path)
