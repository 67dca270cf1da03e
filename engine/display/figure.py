"""A chart as data. `plot` draws it in a terminal or in the app, and `svg` on a page."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from engine import text

Rgb = tuple[int, int, int]
_SERIES = "0072b2 e69f00 009e73 d55e00 cc79a7 56b4e9 7b3294 8c6d31 b2182b 84a800 1b3a6b 777777 000000"
_TONES = {
    "main": "0b63b0", "other": "6f42c1", "accent": "9a5b00", "good": "1a7535", "bad": "bf2635",
    "muted": "5a6577", "faint": "b8c0cc", "band": "f8e0e2",
}  # fmt: skip
ON_PAPER: dict[str, Rgb] = {
    tone: (int(code[:2], 16), int(code[2:4], 16), int(code[4:], 16))
    for tone, code in (_TONES | {f"series {at}": code for at, code in enumerate(_SERIES.split())}).items()
}
"""The colour of each tone on a light ground."""


def series_tone(at: int) -> str:
    return f"series {at % len(_SERIES.split())}"


@dataclass(frozen=True)
class Scale:
    """One axis. It gives shares from 0 to 1, so that the terminal and the page draw alike."""

    low: float
    high: float
    show: Callable[[float], str] = text.number
    log: bool = False
    steps: tuple[float, ...] = ()

    @classmethod
    def around(
        cls, values: Iterable[float], show: Callable[[float], str] = text.number, log: bool = False
    ) -> Scale:
        ends = [math.log10(value) if log else value for value in values]
        low, high = min(ends), max(ends)
        margin = 0.07 * (high - low) or 0.1 * abs(high) or 1
        low, high = low - margin if log or low < 0 else max(0, low - margin), high + margin
        return cls(10**low, 10**high, show, log) if log else cls(low, high, show)

    def share(self, value: float) -> float:
        if self.log:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[float]:
        """The `steps`, or else round values, as many as there is room for."""
        if self.steps:
            return list(self.steps)
        if self.log and self.high / self.low > 10:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            for steps in ((1, 2, 5), (1, 3), (1,)):
                found = [t for p in powers for s in steps if self.low <= (t := s * 10.0**p) <= self.high]
                if len(found) <= most:
                    break
            return found[:: math.ceil(len(found) / most)]
        rough = (self.high - self.low) / most
        step = next(
            s for f in (1, 2, 2.5, 5, 10) if (s := f * 10.0 ** math.floor(math.log10(rough))) >= rough
        )
        return [
            at * step for at in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        ]


@dataclass(frozen=True)
class Curve:
    xs: Sequence[float]
    ys: Sequence[float]
    tone: str
    dotted: bool = False
    name: str = ""


@dataclass(frozen=True)
class Mark:
    """A named point. Earlier marks get their names placed first, and hide later ones in the same cell.

    `note` is for a page, where pointing at the mark shows it.
    """

    x: float
    y: float
    symbol: str
    name: str
    tone: str
    note: str = ""


@dataclass(frozen=True)
class Rule:
    at: float
    name: str
    tone: str
    upright: bool = False


@dataclass(frozen=True)
class Figure:
    """`bands` are stretches of x that are shaded, and marked on the axis."""

    x: Scale
    y: Scale
    curves: Sequence[Curve] = ()
    marks: Sequence[Mark] = ()
    rules: Sequence[Rule] = ()
    bands: Sequence[tuple[float, float]] = ()
    title: str = ""
    x_title: str = ""
