"""Draws a figure in a terminal's cells, with plotext."""

import threading
from collections.abc import Mapping, Sequence

import plotext
from rich.cells import cell_len
from rich.color import Color
from rich.style import Style
from rich.text import Text

from engine import text
from engine.display.figure import Figure, Rgb

_MOST_LABELS = 60
_ONE_FIGURE = threading.Lock()
"""plotext has a single one."""


class _Canvas:
    """The cells within the axes, counted from the bottom left, and which of them hold text."""

    def __init__(self, width: int, height: int, colours: Mapping[str, Rgb]) -> None:
        self.width, self.height, self.colours = width, height, colours
        self.taken: set[tuple[int, int]] = set()

    def cell(self, x: float, y: float) -> tuple[int, int]:
        return round(x * (self.width - 1)), round(y * (self.height - 1))

    def ink(self, tone: str) -> plotext.pixel:
        return plotext.pixel(foreground=self.colours[tone])

    def line(self, xs: Sequence[float], ys: Sequence[float], symbol: str, tone: str) -> None:
        marker = plotext.marker(symbol, self.ink(tone))
        plotext.figure.draw(plotext.figure.signal(xs, ys, marker=marker).lines())

    def write(self, words: str, tone: str, *places: tuple[int, int], gap: int = 0) -> bool:
        """Writes at the first place that is free."""
        length = cell_len(words)
        for column, row in places:
            cells = {(at, row) for at in range(column - gap, column + length + gap)}
            if 0 <= column <= self.width - length and 0 <= row < self.height and not cells & self.taken:
                self.taken |= {(at, row) for at in range(column, column + length)}
                x, y = column / (self.width - 1), row / (self.height - 1)
                label = plotext.colorize(words, self.ink(tone))
                plotext.figure.draw(plotext.figure.text(x, y, label, alignment="left"))
                return True
        return False


def draw(figure: Figure, width: int, height: int, colours: Mapping[str, Rgb]) -> list[Text]:
    with _ONE_FIGURE:
        return _draw(figure, width, height, colours)


def _draw(figure: Figure, width: int, height: int, colours: Mapping[str, Rgb]) -> list[Text]:
    x, y = figure.x, figure.y
    y_ticks = y.ticks(max(2, (height - 2) // 2 if height < 14 else height // 3))
    margin = max((cell_len(y.show(tick)) for tick in y_ticks), default=0) + 1
    if width - margin < 10 or height < 5:
        return [Text("Too small to draw.")]
    # Otherwise the terminal caps the size.
    plotext.terminal.limit(False, False)
    plot = plotext.figure.clear().plot_size(width, height).theme("colorless")
    canvas = _Canvas(width - margin, height - 2, colours)
    plot.axes(False, axis="x", side="upper").axes(False, axis="y", side="right")
    for axis, scale, ticks in (("x", x, x.ticks(max(2, width // 11))), ("y", y, y_ticks)):
        plot.ruler(axis).lim(0, 1).ticks(list(map(scale.share, ticks)), list(map(scale.show, ticks)))
    for rule in figure.rules:
        at = [(x if rule.upright else y).share(rule.at)] * 2
        xs, ys, symbol = (at, [0.0, 1.0], "┊") if rule.upright else ([0.0, 1.0], at, "┈")
        canvas.line(xs, ys, symbol, rule.tone)
    for line in figure.curves:
        xs, ys = list(map(x.share, line.xs)), list(map(y.share, line.ys))
        canvas.line(xs, ys, "•" if line.dotted else "braille", line.tone)
    _annotate(figure, canvas)
    # plotext would put white behind axes that it is given a colour for.
    muted = Style(color=Color.from_rgb(*colours["muted"]))
    rows = list(Text.from_ansi(plot.build().string(), style=muted).split("\n"))[:height]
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
            places = [(at, row) for row in rows for at in (column + 1, column - cell_len(name))]
        else:
            _, row = canvas.cell(0, figure.y.share(rule.at))
            places = [(canvas.width - cell_len(name), row), (1, row)]
        canvas.write(name, rule.tone, *places)
    for mark, (column, row) in [each for each in visible if each[0].name][:_MOST_LABELS]:
        name = text.printable(mark.name)
        places = [(column + 2, row), (column - cell_len(name) - 1, row)]
        if mark.tone != "muted":
            places += [(at, row + up) for up in (1, -1) for at in (column, column - cell_len(name) + 1)]
        canvas.write(name, mark.tone, *places, gap=1)
