"""Turns what `selftest.c` printed on a board into the cycles per instruction of an ECU profile."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from engine.data.files import open_text
from engine.selection.ecu import Ecu
from store.errors import UserError

_MARK = "ecolad selftest"
_LINE = re.compile(rf"{_MARK} \w+: run=\w+ rows=(\d+) wrong=(\d+) cycles=(\d+)((?: [\w-]+=[1-9]\d*)*) end")
_FEWEST_CYCLES, _MOST_CYCLES = 0.4, 100
"""Per instruction. A core that issues two at a time takes at least half a cycle."""


@dataclass(frozen=True)
class SelftestResult:
    """`instructions` are by each target that the board's compiler may have built for."""

    path: Path
    cycles: int
    instructions: dict[str, int]


def read_selftests(path: Path) -> list[SelftestResult]:
    """All in a terminal's log, whatever else it holds; none if it is another kind of file."""
    if not path.is_file():
        return []
    with open_text(path) as log:
        lines = [line for line in log if _MARK in line]
    found = [match.groups() for line in lines for match in _LINE.finditer(line)]
    if len(found) < len(lines):
        raise UserError(
            f"A self-test's line in {path} is cut short or garbled.", "Capture it again, up to `end`."
        )
    for rows, wrong, cycles, _ in found:
        if int(wrong):
            raise UserError(
                f"In {path}, {wrong} of {rows} test vectors gave another result.",
                "The monitor does not work as it was built for that board, so its timing is not used.",
            )
        if not int(cycles):
            raise UserError(
                f"The self-test in {path} was not timed.", "Supply its cycle counter, and start that."
            )
    return [
        SelftestResult(
            path, int(cycles), {name: int(count) for name, count in re.findall(r"(\S+)=(\d+)", counts)}
        )
        for _, _, cycles, counts in found
    ]


def calibrated(results: Sequence[SelftestResult], ecu: Ecu) -> Ecu:
    """With the worst ratio of any."""
    for result in results:
        if ecu.target not in result.instructions:
            raise UserError(
                f"The self-test in {result.path} has no count of instructions for {ecu.target}.",
                f"Export with --targets {ecu.target}, and run it on such a core.",
            )
    ratio = max(result.cycles / result.instructions[ecu.target or ""] for result in results)
    if not _FEWEST_CYCLES <= ratio <= _MOST_CYCLES:
        raise UserError(
            f"No core runs at {ratio:.2g} cycles per instruction.",
            "The counter has to count the core's own clock, upwards.",
        )
    return msgspec.structs.replace(ecu, cycles_per_instruction=math.ceil(100 * ratio) / 100)
