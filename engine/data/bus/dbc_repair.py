"""Saves what can be saved from a DBC file that cantools refuses as a whole: one message at a time."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from engine.data.bus.frames import EXTENDED, LARGEST_STANDARD_ID

if TYPE_CHECKING:
    from cantools.database.can import Database

Parse = Callable[[str], "Database | None"]
_COMMENT = re.compile(r'^[ \t]*CM_ [^"\n]*"(?:\\"|[^"])*+"\s*;', re.MULTILINE)
_STATEMENT = re.compile(r"^[ \t]*(?=(?:[A-Z]+_)+(?:\s|:)|VERSION\b)", re.MULTILINE)
_MESSAGE = re.compile(r"BO_\s+(\d+)\s+([^\s:]+)\s*:\s*(\d+)")
_SIGNAL = re.compile(r'SG_\s+([^\s:]+)\s*([^\s:]*)\s*:([^"\n]*"[^"\n]*")')
# The other statements that bear on decoding. Comments, nodes and the like do not.
_ATTRIBUTES = '"(?:ProtocolType|VFrameFormat|SystemSignalLongSymbol|SystemMessageLongSymbol)"'
_SHARED = re.compile(rf'BA_DEF_(?:DEF_)?\s+(?:\w+\s+)?{_ATTRIBUTES}|BA_\s+"ProtocolType"')
_DETAIL = re.compile(
    rf"(VAL_|SIG_VALTYPE_|SG_MUL_VAL_|BA_\s+{_ATTRIBUTES}\s+(?:BO|SG)_)\s+(\d+)\s+(.*)", re.DOTALL
)
_BARE_POINT = re.compile(r"(?<![\d.])(?=\.\d)")


@dataclass(frozen=True)
class _Part:
    """A statement as cantools is given it. `subject` is the signal that it defines or describes."""

    line: int
    subject: str
    text: str
    is_multiplexed: bool = False


@dataclass
class _Message:
    """`signals` holds each one's line number, name and statement."""

    line: int
    frame_id: int
    name: str
    length: int
    signals: list[tuple[int, str, str]] = field(default_factory=list)


@dataclass
class Salvage:
    """`lost` are the numbers of the flawed lines that were left out."""

    databases: list["Database"] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)


def lacks_a_multiplexer(text: str, database: "Database") -> bool:
    """cantools takes a multiplexed signal for an ordinary one if it finds nothing that selects it."""
    marked = re.findall(r"^[ \t]*SG_\s+\S+\s+m\d+\s*:", text, re.MULTILINE)
    return len(marked) > sum(
        bool(one.multiplexer_ids) for message in database.messages for one in message.signals
    )


def _statements(text: str) -> list[tuple[int, str]]:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    found, line = [], 1
    for statement in _STATEMENT.split(text):
        found.append((line, statement.strip()))
        line += statement.count("\n")
    return found


def _ended(statement: str) -> str:
    return statement.rpartition(";")[0] + ";" if ";" in statement.rpartition('"')[2] else f"{statement};"


class _Names:
    """Stand-ins for names that cantools does not take, such as 4WD or Öl."""

    def __init__(self) -> None:
        self.real: dict[str, str] = {}

    def legal(self, name: str) -> str:
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            return name
        self.real[stand_in := f"_{name.encode().hex()}"] = name
        return stand_in

    def restore(self, database: "Database") -> "Database":
        for message in database.messages:
            message.name = self.real.get(message.name, message.name)
            for signal in message.signals:
                signal.name = self.real.get(signal.name, signal.name)
                if signal.multiplexer_signal in self.real:
                    signal.multiplexer_signal = self.real[signal.multiplexer_signal]
        return database


def _signal_parts(message: _Message, names: _Names) -> list[_Part]:
    parts = []
    for line, name, statement in message.signals:
        found = _SIGNAL.match(statement)
        role, layout = (found[2], _BARE_POINT.sub("0", found[3])) if found else ("", "")
        written = f" SG_ {names.legal(name)} {'M' if role == 'm' else role} :{layout} Node\n"
        parts.append(_Part(line, name, written, bool(re.fullmatch(r"m\d+", role))))
    return parts


def _detail_part(line: int, keyword: str, rest: str, frame_id: int, names: _Names) -> _Part:
    named = 2 if keyword == "SG_MUL_VAL_" else 0 if keyword.endswith("BO_") else 1
    *subjects, tail = re.split(r"\s+|(?=:)", rest, maxsplit=named) if named else [rest]
    if keyword == "SIG_VALTYPE_" and ":" not in tail:
        tail = f": {tail}"
    written = _ended(" ".join([keyword, str(frame_id), *map(names.legal, subjects), tail]))
    return _Part(line, subjects[0] if subjects else "", f"{written}\n")


def _salvage_message(
    message: _Message, details: Sequence[tuple[int, str, str]], shared: str, parse: Parse, found: Salvage
) -> None:
    names = _Names()
    # Some tools leave the flag off a 29-bit id.
    frame_id = message.frame_id | (EXTENDED if message.frame_id > LARGEST_STANDARD_ID else 0)
    head = f"{shared}\nBO_ {frame_id} {names.legal(message.name)}: {message.length} Node\n"

    def about(signals: list[_Part], extras: list[_Part]) -> list[_Part]:
        known = {"", *(signal.subject for signal in signals)}
        return [extra for extra in extras if extra.subject in known]

    def parsed(signals: list[_Part], extras: list[_Part]) -> "Database | None":
        return parse(head + "".join(part.text for part in (*signals, *about(signals, extras))))

    signals = _signal_parts(message, names)
    extras = [_detail_part(*detail, frame_id, names) for detail in details]
    lines = {part.line for part in (*signals, *extras)}
    if (database := parsed(signals, extras)) is None:
        signals = [signal for signal in signals if parsed([signal], [])]
        flawed = [extra for extra in about(signals, extras) if not parsed(signals, [extra])]
        # Without its type or its multiplexer's values, a signal would be decoded wrongly.
        doubtful = {extra.subject for extra in flawed if extra.text.startswith(("SIG_", "SG_"))}
        signals = [signal for signal in signals if signal.subject not in doubtful]
        database = parsed(signals, extras := [extra for extra in extras if extra not in flawed])
    if database and database.messages:
        pairs = zip(signals, database.messages[0].signals, strict=True)
        selected = [part for part, signal in pairs if signal.multiplexer_ids or not part.is_multiplexed]
        if len(selected) < len(signals):
            database = parsed(signals := selected, extras)
    if database is None:
        found.lost.append(message.line)
        return
    found.lost += lines - {part.line for part in (*signals, *about(signals, extras))}
    found.databases.append(names.restore(database))


def salvage(text: str, parse: Parse) -> Salvage:
    """`parse` gives None for a text that cantools refuses."""
    found, shared = Salvage(), 'VERSION ""'
    messages: list[_Message] = []
    details: dict[int, list[tuple[int, str, str]]] = defaultdict(list)
    current: _Message | None = None
    for line, statement in _statements(text):
        if head := _MESSAGE.match(statement):
            messages.append(current := _Message(line, int(head[1]), head[2], int(head[3])))
        elif (name := re.match(r"SG_\s+([^\s:]+)", statement)) and current:
            current.signals.append((line, name[1], statement))
        elif re.match(r"(BO|SG)_[ \t]+\S", statement):
            found.lost.append(line)
            current = None
        elif detail := _DETAIL.match(statement):
            details[int(detail[2]) & ~EXTENDED].append((line, detail[1], detail[3]))
        elif _SHARED.match(statement):
            if parse(longer := f"{shared}\n{_ended(statement)}"):
                shared = longer
            else:
                found.lost.append(line)
        # A message whose first line is too damaged to be seen must not give its signals to the one before.
        if re.search(r"\n\s*(?!//)\S.*:\s*\d+\s+\w+\s*$", statement):
            current = None
    for message in messages:
        if message.name != "VECTOR__INDEPENDENT_SIG_MSG":
            _salvage_message(message, details[message.frame_id & ~EXTENDED], shared, parse, found)
    return found
