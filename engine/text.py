"""Numbers and users' text as the CLI, the app and the report show them."""

import difflib
import math
import re
from collections.abc import Iterable

ABSENT = "–"
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a name cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def spreadsheet_safe(text: str) -> str:
    """The text with an apostrophe in front where a spreadsheet would take it for a formula."""
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] in ("\t", "\r") else text


def number(value: float | None) -> str:
    """Three significant digits, but every digit before the point."""
    if value is None:
        return ABSENT
    if abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    digits = 2 - math.floor(math.log10(abs(value)))
    return f"{value:.{digits}f}".rstrip("0").rstrip(".")


def _with_unit(value: float | None, *units: tuple[float, str]) -> str:
    if value is None:
        return ABSENT
    factor, unit = next((unit for unit in units if abs(value) >= unit[0]), units[-1])
    return f"{number(value / factor)}{unit}"


def rate(value: float | None) -> str:
    return _with_unit(value, (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""))


def hertz(value: float | None) -> str:
    return _with_unit(value, (1e9, " GHz"), (1e6, " MHz"), (1e3, " kHz"), (1, " Hz"))


def duration(seconds: float | None) -> str:
    if seconds == 0:
        return "0 s"
    return _with_unit(seconds, (3600, " h"), (60, " min"), (1, " s"), (1e-3, " ms"), (1e-6, " µs"))


def micros(microseconds: float | None) -> str:
    return duration(None if microseconds is None else microseconds / 1e6)


def size(count: float | None) -> str:
    return _with_unit(count, (1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " B"))


def quality(value: float | None, spread: float | None = None) -> str:
    if value is None:
        return ABSENT
    return f"{value:.3f}" if spread is None else f"{value:.3f} ±{spread:.3f}"


def percent(share: float | None) -> str:
    return ABSENT if share is None else f"{number(100 * share)}%"


def times(factor: float | None) -> str:
    return ABSENT if factor is None else f"{number(factor)}×"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A remedy for a word that is none of these."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    hint = f"Did you mean {by_lower[close[0]]}? " if close else ""
    return f"{hint}Choose from {', '.join(by_lower.values())}."


def split_quantity(written: str) -> tuple[float, str]:
    """The number and the unit of text such as `2.5 ms`. The number is NaN if there is none."""
    match = re.fullmatch(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)\s*", written)
    return (float(match[1]), match[2]) if match else (math.nan, "")


def roughly(seconds: float) -> str:
    """An estimate, with no more digits than it deserves."""
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def clock(seconds: float) -> str:
    """A time into a recording, as in 7.25 s, 13:32.4 or 1:02:07."""
    if abs(seconds) < 60:
        return f"{number(seconds)} s"
    minutes, rest = divmod(round(seconds, 1), 60)
    within = f"{rest:04.1f}".removesuffix(".0")
    return f"{minutes:.0f}:{within}" if minutes < 60 else f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{within}"
