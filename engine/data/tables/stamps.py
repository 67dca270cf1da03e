"""Dates and times of day, in the spellings that loggers and spreadsheets use."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np

from engine.data.samples import DAY_S, Seconds

_MONTH_NAMES = (
    "jan ene gen|feb fev|mar mrz maa mrt|apr avr abr|may mai mei mag|jun juin giu|jul juil lug|aug aou ago"
    "|sep set|oct okt ott out|nov|dec dez dic"
)
_MONTHS = {name: month + 1 for month, names in enumerate(_MONTH_NAMES.split("|")) for name in names.split()}
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_TIME = re.compile(
    r"(?<![\d:])(\d{1,4}):(\d\d?)(?::(\d\d?))?(?:[.,:](\d+))?(?:\s*([ap])\.?m\b\.?)?"
    rf"\s*({'|'.join(_ZONE_HOURS)})?(?:([-+])(\d\d?):?(\d\d)?)?(?![\d:])",
    re.IGNORECASE,
)
# ISO 8601 without separators, as CANedge writes it.
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[T _](\d\d)(\d\d)(\d\d)[.,]?(\d*)(Z?)")
_UNIX_DAY = date(1970, 1, 1).toordinal()
_Days = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Stamps:
    """Seconds since 1970 if `dated`, else since midnight; NaN where a text is no stamp.

    The two readings differ only for dates such as 01/02/2024.
    """

    day_first: Seconds
    month_first: Seconds
    dated: bool

    @property
    def readings(self) -> list[Seconds]:
        """The different readings under which every text is a stamp."""
        whole = [reading for reading in (self.day_first, self.month_first) if not np.isnan(reading).any()]
        return whole[:1] if np.array_equal(self.day_first, self.month_first) else whole


def _midnight(year: int, month: int, day: int) -> float:
    try:
        return (date(year + 2000 if year < 100 else year, month, day).toordinal() - _UNIX_DAY) * DAY_S
    except (ValueError, OverflowError):
        return np.nan


@lru_cache(maxsize=1024)
def _date(text: str) -> _Days | None:
    """Midnight of the date, read day first and month first."""
    plain = unicodedata.normalize("NFKD", text.lower()).encode("ascii", "ignore").decode()
    digits = re.findall(r"\d+", plain)
    numbers = [int(number[:9]) for number in digits]
    months = [
        month
        for word in re.findall("[a-z]+", plain)
        if (month := _MONTHS.get(word[:4]) or _MONTHS.get(word[:3]))
    ]
    if months and len(numbers) == 2 and len(plain) < 40:
        year, day = numbers if len(digits[0]) == 4 else numbers[::-1]
        return (_midnight(year, months[-1], day),) * 2
    if len(numbers) != 3 or not re.fullmatch(r"(?:[a-z]{2,9}[.,]* )?\d+([-/.]) ?\d+\1 ?\d+\.?", plain):
        return None
    first, second, third = numbers
    if len(digits[0]) == 4:
        return (_midnight(first, second, third),) * 2
    if len(digits[2]) not in (2, 4):
        return None
    day_first = _midnight(third, second, first)
    # No locale writes the month first with dots.
    return day_first, day_first if "." in plain else _midnight(third, first, second)


def _stamp(text: str) -> tuple[_Days | None, float] | None:
    """The date, if there is one, and the seconds since its midnight in UTC."""
    if compact := _COMPACT.fullmatch(text):
        text = "{}-{}-{} {}:{}:{}.{:0<1}{}".format(*compact.groups())
    match = _TIME.search(text)
    if not match:
        return (days, 0.0) if (days := _date(text)) else None
    first, second, third, fraction, half, zone, sign, zone_hours, zone_minutes = match.groups()
    rest = f"{text[: match.start()].rstrip('Tt_- ')} {text[match.end() :]}".strip(" ,")
    elapsed_days = re.fullmatch(r"(\d+) days?", rest) if rest.endswith(("day", "days")) else None
    days = _date(rest) if rest and not elapsed_days else None
    # Spreadsheets show a time with tenths as mm:ss.0.
    hours, minutes, seconds = (
        (0, first, second) if third is None and fraction else (int(first), second, third or 0)
    )
    if (rest and not days and not elapsed_days) or int(seconds) > 60 or int(second) > 60:
        return None
    if half:
        hours = hours % 12 + 12 * (half in "pP")
    if sign:
        hours -= int(sign + zone_hours)
        minutes = int(minutes) - int(sign + (zone_minutes or "0"))
    elif zone:
        hours -= _ZONE_HOURS[zone.upper()]
    hours += 24 * int(elapsed_days[1]) if elapsed_days else 0
    return days, hours * 3600 + int(minutes) * 60 + int(seconds) + float(f"0.{fraction or 0}")


def is_stamp(text: str) -> bool:
    return _stamp(text) is not None


def read_stamps(texts: Sequence[str]) -> Stamps:
    seconds, days = np.full(len(texts), np.nan), np.full((len(texts), 2), np.nan)
    dated = False
    for row, stamp in enumerate(map(_stamp, texts)):
        if stamp:
            seconds[row] = stamp[1]
            if stamp[0]:
                days[row], dated = stamp[0], True
    return (
        Stamps(seconds + days[:, 0], seconds + days[:, 1], True) if dated else Stamps(seconds, seconds, False)
    )
