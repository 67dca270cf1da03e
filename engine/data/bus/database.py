"""The messages that a set of DBC, ARXML, KCD or SYM files defines, looked up by frame id."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from engine.data.bus.dbc_repair import lacks_a_multiplexer, salvage
from engine.data.bus.frames import EXTENDED, ID_MASK
from engine.data.bus.j1939 import PRIORITY, is_proprietary, pgn_of
from engine.data.files import open_text
from engine.text import count
from store.errors import UserError

if TYPE_CHECKING:
    from cantools.database.can import Database as Parsed
    from cantools.database.can import Message

_SIGNS = {"<AUTOSAR": "arxml", "<NetworkDefinition": "kcd", "FormatVersion=": "sym"}
# Without a statement after it, cantools passes over an unfinished last one in silence.
_ENDS = {"dbc": "\nBS_:\n"}
# What a J1939 DBC gives as the sender of a message that anyone may send.
_ANY_SENDER = 0xFE


@dataclass(frozen=True, eq=False)
class Definition:
    message: "Message"
    file: Path
    j1939: bool

    @property
    def frame_id(self) -> int:
        return self.message.frame_id | (EXTENDED if self.message.is_extended_frame else 0)


def _parse(text: str, kind: str) -> "Parsed":
    import cantools.database

    logging.getLogger("cantools").setLevel(logging.ERROR)
    # Real files often have overlapping signals, which a strict reading refuses.
    database = cantools.database.load_string(
        text + _ENDS.get(kind, ""), kind, strict=False, sort_signals=None
    )
    assert isinstance(database, cantools.database.Database)
    return database


def _definitions(path: Path, database: "Parsed") -> list[Definition]:
    attributes = database.dbc.attributes if database.dbc else None
    protocol = attributes.get("ProtocolType") if attributes else None
    all_j1939 = protocol is not None and "j1939" in str(protocol.value).lower()
    return [
        Definition(message, path, message.is_extended_frame and (all_j1939 or message.protocol == "j1939"))
        for message in database.messages
        if message.signals or message.contained_messages
    ]


@lru_cache(maxsize=64)
def _read(path: Path, text: str) -> tuple[list[Definition], str]:
    """The file's messages and a note on its flaws. A fleet's logs share one reading."""
    from cantools.database.errors import UnsupportedDatabaseFormatError

    def attempt(part: str) -> "Parsed | None":
        try:
            return _parse(part, "dbc")
        except UnsupportedDatabaseFormatError:
            return None

    kind = next((kind for sign, kind in _SIGNS.items() if sign in text[:4096]), "dbc")
    try:
        database = _parse(text, kind)
        if kind != "dbc" or not lacks_a_multiplexer(text, database):
            return _definitions(path, database), ""
        flaw = "its signals lack their multiplexer"
    except UnsupportedDatabaseFormatError as error:
        flaw = " ".join(str(error).split())[:200]
    saved = salvage(text if kind == "dbc" else "", attempt)
    if not (definitions := [one for part in saved.databases for one in _definitions(path, part)]):
        raise UserError(f"{path} is not a readable {kind.upper()} file: {flaw}.", "Check --dbc.")
    lost = sorted(set(saved.lost))
    first = ", ".join(map(str, lost[:10]))
    without = f", without {count(len(lost), 'line')}, such as {first}" if lost else ""
    return definitions, f"{path.name} is flawed, and was read message by message{without}."


def _layout(message: "Message") -> set[tuple[object, ...]]:
    return {
        (
            *(one.name, one.start, one.length, one.byte_order, one.is_signed, one.is_float),
            *(one.scale, one.offset, frozenset(one.multiplexer_ids or ())),
        )
        for part in (message, *(message.contained_messages or ()))
        for one in part.signals
    }


def _distinct(definitions: Sequence[Definition]) -> list[Definition]:
    """The first, and those that would decode a frame differently."""
    return [
        *definitions[:1],
        *(one for one in definitions[1:] if _layout(one.message) != _layout(definitions[0].message)),
    ]


class Database:
    def __init__(self, paths: Sequence[str]) -> None:
        self.definitions: list[Definition] = []
        self.notes: list[str] = []
        for path in map(Path, paths):
            with open_text(path) as file:
                definitions, note = _read(path, file.read())
            self.definitions += definitions
            self.notes += [note] if note else []
        self._by_id: dict[int, list[Definition]] = defaultdict(list)
        self._by_pgn: dict[int, list[Definition]] = defaultdict(list)
        self._found: dict[tuple[int, bool], list[Definition]] = {}
        for definition in self.definitions:
            self._by_id[definition.frame_id].append(definition)
            if definition.message.is_extended_frame:
                self._by_pgn[pgn_of(definition.frame_id)].append(definition)
        self.ids = {one.message.name: one.frame_id for one in reversed(self.definitions)}
        self.has_extended = bool(self._by_pgn)

    def _by_group(self, frame_id: int, is_j1939: bool) -> list[Definition]:
        """J1939 matches by parameter group, and where several messages have it, by their addresses."""
        group = [one for one in self._by_pgn.get(pgn_of(frame_id), []) if one.j1939 or is_j1939]
        if same := [one for one in group if one.frame_id & ~PRIORITY == frame_id & ~PRIORITY]:
            return same
        for sender in (frame_id & 0xFF, _ANY_SENDER):
            if sent := [one for one in group if one.frame_id & 0xFF == sender]:
                return sent if sent[0].frame_id == sent[-1].frame_id else sent[:1]
        # Each sender has its own meaning for a proprietary group.
        return [] if is_proprietary(frame_id) and len(_distinct(group)) > 1 else group[:1]

    def find(self, frame_id: int, is_j1939: bool = False) -> list[Definition]:
        """No definition, one, or several that contradict each other.

        What came by J1939's transport protocol `is_j1939`, whether or not the DBC says so.
        """
        if (key := (frame_id, is_j1939)) not in self._found:
            found = self._by_id.get(frame_id, [])
            if not found and frame_id & EXTENDED:
                found = self._by_group(frame_id, is_j1939)
            self._found[key] = _distinct(found)
        return self._found[key]

    def knows(self, frame_id: int) -> bool:
        return frame_id >= 0 and bool(self.find(frame_id))


def contradiction(first: Definition, other: Definition) -> UserError:
    where = f"{first.file} defines" if first.file == other.file else f"{first.file} and {other.file} define"
    return UserError(
        f"{where} frame {first.frame_id & ID_MASK:#x} differently "
        f"({first.message.name}, {other.message.name}).",
        f"Remove one of the two, or add --exclude '{first.message.name}.*'.",
    )
