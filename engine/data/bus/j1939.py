"""The fields of a J1939 id."""

PRIORITY = 7 << 26
_FIRST_BROADCAST_FORMAT = 240


def is_broadcast(pgn: int) -> bool:
    return pgn >> 8 & 0xFF >= _FIRST_BROADCAST_FORMAT


def pgn_of(frame_id: int) -> int:
    """The parameter group: the id without priority, source address and any destination address."""
    group = frame_id >> 8 & 0x3FFFF
    return group if is_broadcast(group) else group & 0x3FF00


def is_proprietary(frame_id: int) -> bool:
    return frame_id >> 16 & 0xFF in (0xEF, 0xFF)
