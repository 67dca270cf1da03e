"""A chart as data, and how plotext draws it into a given number of cells."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.color import Color
from rich.style import Style
from rich.text import Text
from textual_plotext import Plot

from engine import text

Rgb = tuple[int, int, int]
_MOST_LABELS = 60


@dataclass(frozen=True)
class Scale:
    """One axis. plotext's own log axes break on a redraw, so it is only ever given shares from 0 to 1."""

    low: float
    high: float
    show: Callable[[float], str] = text.number
    log: bool = False
    steps: tuple[float, ...] = ()

    @classmethod
    def around(
        cls, values: Iterable[float], show: Callable[[float], str] = text.number, log: bool = False
    ) -> "Scale":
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


@dataclass(frozen=True)
class Mark:
    """A named point. Earlier marks get their names placed first, and hide later ones in the same cell."""

    x: float
    y: float
    symbol: str
    name: str
    tone: str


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


class _Canvas:
    """The cells within the axes, counted from the bottom left, and which of them hold text."""

    def __init__(self, plot: Plot, width: int, height: int, colours: Mapping[str, Rgb]) -> None:
        self.plot, self.width, self.height, self.colours = plot, width, height, colours
        self.taken: set[tuple[int, int]] = set()

    def cell(self, x: float, y: float) -> tuple[int, int]:
        return round(x * (self.width - 1)), round(y * (self.height - 1))

    def write(self, words: str, tone: str, *places: tuple[int, int], gap: int = 0) -> bool:
        """Writes at the first place that is free."""
        for column, row in places:
            cells = {(at, row) for at in range(column - gap, column + len(words) + gap)}
            if 0 <= column <= self.width - len(words) and 0 <= row < self.height and not cells & self.taken:
                self.taken |= {(at, row) for at in range(column, column + len(words))}
                x, y = column / (self.width - 1), row / (self.height - 1)
                self.plot.text(words, x, y, color=self.colours[tone], background="default", alignment="left")
                return True
        return False


def draw(figure: Figure, width: int, height: int, colours: Mapping[str, Rgb]) -> list[Text]:
    x, y = figure.x, figure.y
    y_ticks = y.ticks(max(2, (height - 2) // 2 if height < 14 else height // 3))
    y_names = [y.show(tick) for tick in y_ticks]
    margin = max(map(cell_len, y_names), default=0) + 1
    if width - margin < 10 or height < 5:
        return [Text("Too small to draw.")]
    plot = Plot()
    # As textual-plotext does; otherwise the terminal caps the size.
    plot._limit_size(False, False)  # type: ignore[attr-defined]
    plot.plot_size(width, height)
    plot.theme("clear")
    plot.ticks_color(colours["muted"])
    plot.xaxes(True, False)
    plot.yaxes(True, False)
    plot.xlim(0, 1)
    plot.ylim(0, 1)
    x_ticks = x.ticks(max(2, width // 11))
    plot.xticks([x.share(tick) for tick in x_ticks], [x.show(tick) for tick in x_ticks])
    plot.yticks([y.share(tick) for tick in y_ticks], y_names)
    canvas = _Canvas(plot, width - margin, height - 2, colours)
    # plotext draws no axes around an empty plot.
    plot.scatter([0], [0], marker=" ")
    for rule in figure.rules:
        at = [(x if rule.upright else y).share(rule.at)] * 2
        ends, symbol = ((at, [0, 1]), "┊") if rule.upright else (([0, 1], at), "┈")
        plot.plot(*ends, marker=symbol, color=colours[rule.tone])
    for line in figure.curves:
        xs, ys = list(map(x.share, line.xs)), list(map(y.share, line.ys))
        plot.plot(xs, ys, marker="•" if line.dotted else "braille", color=colours[line.tone])
    _annotate(figure, canvas)
    rows = list(Text.from_ansi(plot.build()).split("\n"))[:height]
    shade, ink = Style(bgcolor=Color.from_rgb(*colours["band"])), Style(color=Color.from_rgb(*colours["bad"]))
    spans = ([margin + canvas.cell(x.share(end), 0)[0] for end in band] for band in figure.bands)
    for column in {column for first, last in spans for column in range(first, last + 1)}:
        for row in rows[:-2]:
            row.stylize(shade, column, column + 1)
        rows[-2].plain = f"{rows[-2].plain[:column]}▲{rows[-2].plain[column + 1 :]}"
        rows[-2].stylize(ink, column, column + 1)
    return rows


def _annotate(figure: Figure, canvas: _Canvas) -> None:
    cells = ((mark, canvas.cell(figure.x.share(mark.x), figure.y.share(mark.y))) for mark in figure.marks)
    visible = [(mark, cell) for mark, cell in cells if canvas.write(mark.symbol, mark.tone, cell)]
    for rule in figure.rules:
        name = f" {rule.name} "
        if rule.upright:
            column, _ = canvas.cell(figure.x.share(rule.at), 0)
            rows = (canvas.height // 2, canvas.height // 2 - 1, 0)
            places = [(at, row) for row in rows for at in (column + 1, column - len(name))]
        else:
            _, row = canvas.cell(0, figure.y.share(rule.at))
            places = [(canvas.width - len(name), row), (1, row)]
        canvas.write(name, rule.tone, *places)
    for mark, (column, row) in visible[:_MOST_LABELS]:
        name = text.printable(mark.name)
        places = [(column + 2, row), (column - len(name) - 1, row)]
        if mark.tone != "muted":
            places += [(at, row + up) for up in (1, -1) for at in (column, column - len(name) + 1)]
        canvas.write(name, mark.tone, *places, gap=1)
