"""Tells whether an MDF4 file is whole, since asammdf reads what is left of a cut one without a word."""

import mmap
import struct
from dataclasses import dataclass

_HEADER = struct.Struct("<4s4xQQ")
_FIRST_BLOCK = 64
_VARIABLE_LENGTH = 1


@dataclass(frozen=True)
class _Block:
    kind: bytes
    links: tuple[int, ...]
    body: int


def _blocks(data: mmap.mmap) -> dict[int, _Block] | None:
    """All blocks by address, or None if a link leads to none."""
    blocks, waiting = {}, [_FIRST_BLOCK]
    while waiting:
        if (address := waiting.pop()) and address not in blocks:
            if address + _HEADER.size > len(data):
                return None
            kind, length, count = _HEADER.unpack_from(data, address)
            body = address + _HEADER.size + 8 * count
            if not kind.startswith(b"##") or max(address + length, body) > len(data):
                return None
            blocks[address] = _Block(
                kind, struct.unpack_from(f"<{count}Q", data, address + _HEADER.size), body
            )
            waiting += blocks[address].links
    return blocks


def _ends_with_a_record(data: mmap.mmap, blocks: dict[int, _Block]) -> bool:
    """The last data block of an unfinalised file has no length: its records run to the end of the file."""
    last = max(blocks)
    group = next(
        (block for block in blocks.values() if block.kind == b"##DG" and block.links[2] == last), None
    )
    if group is None or blocks[last].kind != b"##DT":
        return True
    id_size, sizes, address = data[group.body], {}, group.links[1]
    for _ in blocks:
        if address:
            record_id, flags, size, invalid = struct.unpack_from("<Q8xH6xLL", data, blocks[address].body)
            sizes[record_id if id_size else 0] = None if flags & _VARIABLE_LENGTH else max(size + invalid, 1)
            address = blocks[address].links[0]
    place, end = blocks[last].body, len(data)
    while place < end and (record_id := int.from_bytes(data[place : place + id_size], "little")) in sizes:
        place += id_size
        place += sizes[record_id] or 4 + int.from_bytes(data[place : place + 4], "little")
    return place <= end


def is_whole(data: mmap.mmap) -> bool:
    if data[:4] != b"MDF " and data[:7] != b"UnFinMF":
        return False
    if data[8:9] != b"4":
        return True
    blocks = _blocks(data)
    return blocks is not None and (data[:4] == b"MDF " or _ends_with_a_record(data, blocks))
