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
_NUMBER = r"(?<![\d.])(?=\.\d)"


@dataclass
class _Message:
    """`signals` and `details` hold line numbers, the signals' names and the statements."""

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


def _salvage_message(
    message: _Message, details: Sequence[tuple[int, str, str]], shared: str, parse: Parse, found: Salvage
) -> None:
    names = _Names()
    # Some tools leave the flag off a 29-bit id.
    frame_id = message.frame_id | (EXTENDED if message.frame_id > LARGEST_STANDARD_ID else 0)
    head = f"{shared}\nBO_ {frame_id} {names.legal(message.name)}: {message.length} Node\n"
    signals: dict[int, tuple[str, str, str]] = {}
    for line, name, statement in message.signals:
        parts = _SIGNAL.match(statement)
        role = "M" if parts and parts[2] == "m" else parts[2] if parts else ""
        layout = re.sub(_NUMBER, "0", parts[3]) if parts else ""
        signals[line] = name, role, f" SG_ {names.legal(name)} {role} :{layout} Node\n"
    defined = {name for name, _, _ in signals.values()}
    extras: dict[int, tuple[str, str]] = {}
    for line, keyword, rest in details:
        named = 2 if keyword == "SG_MUL_VAL_" else 0 if keyword.endswith("BO_") else 1
        parts_of = re.split(r"\s+|(?=:)", rest, maxsplit=named) if named else [rest]
        subject = parts_of[0] if named else ""
        if subject and subject not in defined:
            found.lost.append(line)
            continue
        written = " ".join([*map(names.legal, parts_of[:-1]), parts_of[-1]])
        if keyword == "SIG_VALTYPE_" and ":" not in written:
            written = written.replace(" ", " : ", 1)
        extras[line] = subject, _ended(f"{keyword} {frame_id} {written}") + "\n"

    def parsed(signal_lines: Sequence[int], extra_lines: Sequence[int]) -> "Database | None":
        body = [signals[line][2] for line in signal_lines] + [extras[line][1] for line in extra_lines]
        return parse(head + "".join(body))

    if (database := parsed(list(signals), list(extras))) is None:
        good = [line for line in signals if parsed([line], [])]
        usable = [line for line in extras if parsed(good, [line])]
        found.lost += sorted((signals.keys() - good) | (extras.keys() - usable))
        # Without its type or its multiplexer, a signal would be decoded wrongly.
        doubtful = {
            name
            for line, (name, text) in extras.items()
            if line not in usable and text.startswith(("SIG", "SG"))
        }
        unswitched = any(
            re.match(r"SG_\s+\S+\s+\w*M\b", text) and (line not in good or name in doubtful)
            for line, name, text in message.signals
        )
        good = [
            line
            for line in good
            if signals[line][0] not in doubtful and not (unswitched and signals[line][1])
        ]
        kept = {"", *(signals[line][0] for line in good)}
        database = parsed(good, [line for line in usable if extras[line][0] in kept])
    if database is None:
        found.lost.append(message.line)
    else:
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
