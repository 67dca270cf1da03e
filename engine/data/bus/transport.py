"""Puts together messages that are longer than a frame: J1939's transport protocol, and ISO-TP.

A message has the time of its last frame. One with a frame missing, out of turn or late is left out.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from engine.data.bus.frames import EXTENDED
from engine.data.bus.j1939 import is_broadcast, pgn_of

_CONNECTION, _TRANSFER = 0xEC00, 0xEB00
_REQUEST_TO_SEND, _BROADCAST, _ABORT = 0x10, 0x20, 0xFF
_USUAL_PRIORITY = 6 << 26
_SINGLE, _FIRST, _CONSECUTIVE = 0, 1, 2
# Above both protocols' time-outs, and enough for a clock of whole seconds.
_LONGEST_PAUSE_S = 2.0


@dataclass
class Reassembled:
    times: list[float] = field(default_factory=list)
    payloads: list[bytes] = field(default_factory=list)

    def add(self, time: float, payload: bytes) -> None:
        self.times.append(time)
        self.payloads.append(payload)


@dataclass
class _Transfer:
    size: int
    time: float
    frame_id: int = 0
    pieces: list[bytes] = field(default_factory=list)


def is_j1939_transport(frame_id: int) -> bool:
    return bool(frame_id & EXTENDED) and pgn_of(frame_id) in (_CONNECTION, _TRANSFER)


def j1939_messages(
    frames: Iterable[tuple[float, int, int, bytes]],
) -> tuple[dict[tuple[int, int], Reassembled], int]:
    """From times, buses, ids and payloads: the messages by bus and id, and how many were begun."""
    messages: dict[tuple[int, int], Reassembled] = {}
    transfers: dict[tuple[int, int, int], _Transfer] = {}
    begun = 0
    for time, bus, frame_id, data in frames:
        sender, receiver = frame_id & 0xFF, frame_id >> 8 & 0xFF
        key = bus, sender, receiver
        if pgn_of(frame_id) == _CONNECTION:
            if len(data) == 8 and data[0] in (_REQUEST_TO_SEND, _BROADCAST):
                pgn = int.from_bytes(data[5:8], "little") & 0x3FFFF
                group = pgn if is_broadcast(pgn) else pgn & 0x3FF00 | receiver
                whole_id = EXTENDED | _USUAL_PRIORITY | group << 8 | sender
                transfers[key], begun = (
                    _Transfer(int.from_bytes(data[1:3], "little"), time, whole_id),
                    begun + 1,
                )
            elif data[:1] == bytes([_ABORT]):
                transfers.pop(key, None)
        elif data and (transfer := transfers.pop(key, None)):
            if not 0 < data[0] <= len(transfer.pieces) + 1 or time - transfer.time > _LONGEST_PAUSE_S:
                continue
            # A receiver may ask for packets again, whereas a broadcast that starts over is a new one.
            if receiver == 0xFF and data[0] < len(transfer.pieces):
                continue
            transfer.pieces[data[0] - 1 :], transfer.time = [data[1:8]], time
            if sum(map(len, transfer.pieces)) >= transfer.size:
                whole = b"".join(transfer.pieces)[: transfer.size]
                messages.setdefault((bus, transfer.frame_id), Reassembled()).add(time, whole)
            elif len(data) == 8:
                transfers[key] = transfer
    return messages, begun


def iso_messages(frames: Iterable[tuple[float, bytes]]) -> tuple[Reassembled, int, int]:
    """From one id's times and payloads: the messages, and how many long ones were begun and finished."""
    messages, transfer, begun, finished = Reassembled(), None, 0, 0
    for time, data in frames:
        kind, low = divmod(data[0], 16) if len(data) > 1 else (None, 0)
        if kind == _SINGLE:
            # CAN FD puts a length above 7 in the second byte.
            start, size = (1, low) if low else (2, data[1])
            if 0 < size <= len(data) - start:
                messages.add(time, data[start : start + size])
        elif kind == _FIRST:
            size = low << 8 | data[1]
            transfer = _Transfer(size, time, pieces=[data[2:]]) if size > len(data) - 2 else None
            begun += 1
        elif kind == _CONSECUTIVE and transfer:
            if low != len(transfer.pieces) % 16 or time - transfer.time > _LONGEST_PAUSE_S:
                transfer = None
                continue
            transfer.pieces.append(data[1:])
            transfer.time = time
            if sum(map(len, transfer.pieces)) >= transfer.size:
                messages.add(time, b"".join(transfer.pieces)[: transfer.size])
                transfer, finished = None, finished + 1
    return messages, begun, finished
