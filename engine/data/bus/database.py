"""The messages that a set of DBC files defines, looked up by frame id."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.data.bus.frames import EXTENDED
from engine.data.files import open_text, suffix_of
from store.errors import UserError

if TYPE_CHECKING:
    from cantools.database.can import Message

_FIRST_BROADCAST_FORMAT = 240


@dataclass(frozen=True, eq=False)
class Definition:
    message: "Message"
    file: Path
    j1939: bool


def _pgn(frame_id: int) -> int:
    """The parameter group: the id without priority, source address and any destination address."""
    group = frame_id >> 8 & 0x3FFFF
    return group if group >> 8 & 0xFF >= _FIRST_BROADCAST_FORMAT else group & 0x3FF00


def _definitions(path: Path) -> list[Definition]:
    import cantools.database
    from cantools.database.errors import UnsupportedDatabaseFormatError

    logging.getLogger("cantools").setLevel(logging.ERROR)
    with open_text(path) as file:
        text = file.read()
    kind = suffix_of(path)[1:] if suffix_of(path) in (".kcd", ".sym", ".arxml") else "dbc"
    try:
        # Real files often have overlapping signals, which a strict reading refuses.
        database = cantools.database.load_string(text, kind, strict=False, sort_signals=None)
    except (UnsupportedDatabaseFormatError, ValueError, KeyError) as error:
        raise UserError(
            f"{path} is not a readable {kind.upper()} file: {str(error)[:200]}.", "Check --dbc."
        ) from error
    assert isinstance(database, cantools.database.Database)
    protocol = (
        database.dbc.attributes.get("ProtocolType") if database.dbc and database.dbc.attributes else None
    )
    all_j1939 = protocol is not None and "j1939" in str(protocol.value).lower()
    return [
        Definition(message, path, message.is_extended_frame and (all_j1939 or message.protocol == "j1939"))
        for message in database.messages
        if message.signals
    ]


def _layout(message: "Message") -> list[tuple[object, ...]]:
    return [
        (signal.name, signal.start, signal.length, signal.scale, signal.offset) for signal in message.signals
    ]


class Database:
    def __init__(self, paths: Sequence[str]) -> None:
        self.definitions = [definition for path in paths for definition in _definitions(Path(path))]
        self._by_id: dict[int, list[Definition]] = {}
        self._by_pgn: dict[int, Definition] = {}
        for definition in self.definitions:
            message = definition.message
            key = message.frame_id | (EXTENDED if message.is_extended_frame else 0)
            self._by_id.setdefault(key, []).append(definition)
            if definition.j1939:
                self._by_pgn.setdefault(_pgn(message.frame_id), definition)

    def find(self, frame_id: int) -> Definition | None:
        if frame_id not in self._by_id:
            return self._by_pgn.get(_pgn(frame_id)) if frame_id & EXTENDED else None
        first, *others = self._by_id[frame_id]
        for other in others:
            if other.file != first.file and _layout(other.message) != _layout(first.message):
                raise UserError(
                    f"{first.file} and {other.file} define frame {first.message.frame_id:#x} differently "
                    f"({first.message.name}, {other.message.name}).",
                    "Remove the message from one of them, or give only one.",
                )
        return first
