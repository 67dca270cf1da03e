"""Each limit that a configuration can break, declared once: its figure, unit, flag and wording.

The flags, the app's dialog, the verdicts and the report are all made from these.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from engine import text
from engine.selection.quantities import parse_bytes, parse_delay, parse_number


@dataclass(frozen=True)
class Option:
    """A part of the question: a keyword in Python, a flag on the command line, and a field in the app."""

    key: str
    title: str
    metavar: str
    help: str

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-')}"


@dataclass(frozen=True)
class Limit:
    """`figure` names what is limited, in `Capacity` and in a candidate.

    `per` in a wording is the alarms' unit.
    """

    name: str
    figure: str
    show: Callable[[float], str]
    broken: str
    projected: bool = True

    def reason(self, figure: float, bound: float, projected: bool = False, per: str = "") -> str:
        mark = "projected " if projected and self.projected else ""
        # Rounded up, since "1× the limit" would not be over it.
        times = text.times(math.ceil(100 * figure / bound) / 100) if bound else ""
        return mark + self.broken.format(
            figure=self.show(figure), bound=self.show(bound), per=per, times=times
        )


@dataclass(frozen=True, kw_only=True)
class Ceiling(Limit):
    """A limit that the user may set. `parse` gets the text and τ; `profile` is its attribute in an ECU's."""

    option: Option
    parse: Callable[[str, float], float]
    unmeasured: str
    unit: str = ""
    profile: str | None = None

    def describe(self, bound: float, per: str) -> str:
        return f"{self.show(bound)} {self.unit.format(per=per)}".strip()


RATE = Limit("rate", "wps", text.rate, "{figure} windows/s is below τ = {bound}")
DEADLINE = Limit("deadline", "latency_p99_us", text.micros, "p99 {figure} misses the {bound} deadline")
RETRAINING = Limit(
    "retraining",
    "retraining",
    text.percent,
    "retraining takes {figure} of the CPU, above the cpu_share of {bound}",
)
CYCLES = Limit(
    "deadline", "cycles", text.rate, "time: about {figure} cycles is {times} the {bound} of a sample"
)
MEMORY = Ceiling(
    "memory", "memory_bytes", text.size, "memory {figure} is above the limit of {bound}",
    option=Option("max_memory", "Most memory", "SIZE",
           "bytes, or such as 512kB or 8MB; on a microcontroller, RAM"),
    parse=lambda written, tau: parse_bytes(written),
    unmeasured="memory not measured, so not shown to be within the limit",
    profile="memory_bytes",
)  # fmt: skip
RAM = replace(MEMORY, broken="RAM {figure} is {times} the limit of {bound}")
FLASH = Ceiling(
    "flash", "flash_bytes", text.size, "flash {figure} is {times} the limit of {bound}",
    option=Option("max_flash", "Most flash", "SIZE", "for an ECU with a target: bytes, or such as 128kB"),
    parse=lambda written, tau: parse_bytes(written),
    unmeasured="flash not measured",
    profile="flash_bytes",
)  # fmt: skip
WEIGHTS = replace(FLASH, broken="flash: its weights alone, {figure}, are {times} the limit of {bound}")
CEILINGS = (
    MEMORY,
    FLASH,
    Ceiling(
        "delay", "delay", text.number, "delay of {figure} rows is above the limit of {bound}",
        projected=False,
        option=Option("max_delay", "Longest delay", "ROWS", "rows, or a time at τ such as 50ms"),
        parse=parse_delay,
        unmeasured="delay not measured",
        unit="rows",
    ),
    Ceiling(
        "false-alarms", "false_alarms", text.number,
        "{figure} false alarms per {per} is above the limit of {bound}", projected=False,
        option=Option(
            "max_false_alarms", "False-alarm budget", "N",
            "per hour, or per 1,000 rows without a clock; it sets the threshold, and ranks by faults caught",
        ),
        parse=lambda written, tau: parse_number(written, "--max-false-alarms"),
        unmeasured="false alarms not measured: it has no threshold",
        unit="per {per}",
        profile="max_false_alarms",
    ),
)  # fmt: skip
