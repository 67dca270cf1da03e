"""How the numbers of a question may be written."""

import math
import re

from engine import text
from store.errors import UserError

_PERIODS = {"ns": 1e9, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e3, "s": 1.0, "min": 1 / 60}
_RATE = re.compile(r"([kKMG]?)(?i:hz|/s)?")
_MULTIPLES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_BYTES = {"": 1, "b": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmg", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_HERTZ = {"": 1, "hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}
_SECONDS = {"": 1, "s": 1, "min": 60, "h": 3600, "d": 86_400}


def parse_tau(written: str) -> float:
    """Windows per second, from a rate (`500`, `50k`, `1kHz`) or a period (`2ms`)."""
    value, unit = text.split_quantity(written)
    if rate := _RATE.fullmatch(unit):
        tau = value * _MULTIPLES[rate[1]]
    else:
        tau = _PERIODS.get(unit.lower(), math.nan) / value if value else 0
    if not 1e-9 <= tau <= 1e15:
        raise UserError(
            f"τ must be a rate or a period above 0, not {written!r}.", "Write it as 500, 50k, 1kHz or 2ms."
        )
    return tau


def parse_delay(written: str, tau: float) -> float:
    """Rows, from a number of rows or from a time at the rate `tau`."""
    value, unit = text.split_quantity(written)
    rows = value if unit in ("", "rows") else round(value / _PERIODS.get(unit.lower(), math.nan) * tau, 9)
    if not 0 <= rows < math.inf:
        raise UserError(
            f"Cannot read the delay {written!r}.", "Give rows, such as 10, or a time, such as 50ms."
        )
    return rows


def parse_number(written: str, flag: str, share: bool = False) -> float:
    """A `share` may be written in per cent."""
    value, unit = text.split_quantity(written)
    if not math.isfinite(value) or unit not in (("", "%") if share else ("",)):
        raise UserError(f"{flag} must be a number, not {written!r}.")
    return round(value / 100, 12) if unit else value


def parse_whole(written: str, what: str) -> int:
    if not (written.removeprefix("-").isdecimal() and len(written) < 12):
        raise UserError(f"{what} must be a whole number, not {written!r}.")
    return int(written)


def parse_bytes(written: str) -> float:
    return _quantity(written, _BYTES, "a size, such as 512kB, 8MB or 64MiB")


def parse_clock(written: str) -> float:
    hertz = _quantity(written, _HERTZ, "a clock rate, such as 80MHz")
    if hertz < 1e4:
        raise UserError(f"A clock of {written!r} is too slow to be meant.", "Give its unit, as in 80MHz.")
    return hertz


def parse_period(written: str) -> float:
    return _quantity(written, _SECONDS, "a period, such as 90min, 12h or 7d")


def _quantity(written: str, units: dict[str, int], example: str) -> float:
    value, unit = text.split_quantity(written)
    amount = value * units.get(unit.lower(), math.nan)
    if not 0 < amount < math.inf:
        raise UserError(f"{written!r} is not {example}.")
    return amount
