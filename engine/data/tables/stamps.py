"""Dates and times of day, in the spellings that loggers and spreadsheets use."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np
from dateutil import parser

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
# The day of the month and the time, as CL1000 and CL2000 loggers write them.
_DAY_AND_TIME = re.compile(r"(\d\d)T(\d\d)(\d\d)(\d\d)(\d{3})")
_ISO = re.compile(r"(?:(?:19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?\n)*+")
_NUMERIC_DATE = re.compile(r"(?:[a-z]{2,9}[.,]* )?(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?")
_EPOCH = datetime(1970, 1, 1)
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


def _midnight(fields: str, day_first: bool, month: int) -> float:
    """NaN unless the date has this month: dateutil would rather swap the day and the month than fail."""
    try:
        found = parser.parse(fields, dayfirst=day_first)
    except ValueError, OverflowError:
        return np.nan
    return (found - _EPOCH).days * DAY_S if found.month == month else np.nan


@lru_cache(maxsize=1024)
def _date(text: str) -> _Days | None:
    """Midnight of the date, read day first and month first."""
    plain = unicodedata.normalize("NFKD", text.lower()).encode("ascii", "ignore").decode()
    if numeric := _NUMERIC_DATE.fullmatch(plain):
        first, mark, second, third = numeric.groups()
        fields = f"{first}/{second}/{third}"
        if len(first) == 4:
            return (_midnight(fields, False, int(second)),) * 2
        if len(third) not in (2, 4):
            return None
        day_first = _midnight(fields, True, int(second))
        # No locale writes the month first with dots.
        return day_first, day_first if mark == "." else _midnight(fields, False, int(first))
    digits, names = re.findall(r"\d+", plain), re.findall("[a-z]+", plain)
    months = [month for word in names if (month := _MONTHS.get(word[:4]) or _MONTHS.get(word[:3]))]
    if not months or len(digits) != 2 or len(plain) >= 40:
        return None
    year, day = digits if len(digits[0]) == 4 else digits[::-1]
    return (_midnight(f"{day}/{months[-1]}/{year}", True, months[-1]),) * 2


def _stamp(text: str) -> tuple[_Days | None, float] | None:
    """The date, if there is one, and the seconds since its midnight in UTC."""
    if compact := _COMPACT.fullmatch(text):
        text = "{}-{}-{} {}:{}:{}.{:0<1}{}".format(*compact.groups())
    elif compact := _DAY_AND_TIME.fullmatch(text):
        text = "{} days {}:{}:{}.{}".format(*compact.groups())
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


def _iso_stamps(texts: Sequence[str]) -> Stamps | None:
    """NumPy reads ISO 8601 without a zone, which is most stamps, ten times as fast."""
    dated = ":" not in texts[0][:3]
    written = texts if dated else [f"1970-01-01T{text}" for text in texts]
    if not _ISO.fullmatch("\n".join(written) + "\n"):
        return None
    try:
        days, rest = np.divmod(np.array(written, "datetime64[ns]").view(np.int64), 86_400 * 10**9)
    except ValueError:
        return None
    seconds = rest // 10**9 + rest % 10**9 / 1e9 + days * DAY_S
    return Stamps(seconds, seconds, dated)


def read_stamps(texts: Sequence[str]) -> Stamps:
    if texts and (stamps := _iso_stamps(texts)):
        return stamps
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
