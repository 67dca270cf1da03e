"""Draws a figure as SVG that needs no script, style sheet or font."""

from collections.abc import Iterator
from html import escape

from engine.display.figure import ON_PAPER, Figure, Mark
from engine.text import printable

_WIDTH, _LEFT, _RIGHT, _TOP = 520, 56, 504, 14
_CHARACTER_WIDTH, _LINE_HEIGHT = 5.9, 11


def svg(figure: Figure, height: int = 330) -> str:
    body = "\n".join(_Page(figure, height).elements())
    label = escape(printable(figure.title))
    return f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{label}" font-size="11">{body}</svg>'


def colour(tone: str) -> str:
    return "#{:02x}{:02x}{:02x}".format(*ON_PAPER[tone])


class _Page:
    def __init__(self, figure: Figure, height: int) -> None:
        self.figure, self.height, self.bottom = figure, height, height - (40 if figure.x_title else 22)
        self._labels: list[tuple[float, float, float]] = []

    def x(self, value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * self.figure.x.share(value), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - (self.bottom - _TOP) * self.figure.y.share(value), 1)

    def elements(self) -> Iterator[str]:
        figure, bottom = self.figure, self.bottom
        for first, last in ((self.x(first), self.x(last)) for first, last in figure.bands):
            size = f'width="{max(2, last - first):.1f}" height="{bottom - _TOP}"'
            yield f'<rect x="{first}" y="{_TOP}" {size} fill="{colour("band")}"/>'
        for tick in figure.y.ticks(max(3, self.height // 50)):
            yield f'<path d="M{_LEFT} {self.y(tick)}H{_RIGHT}" stroke="#e6eaf0"/>'
            yield _text(_LEFT - 6, self.y(tick) + 4, figure.y.show(tick), "end")
        for tick in figure.x.ticks(8):
            yield f'<path d="M{self.x(tick)} {_TOP}V{bottom}" stroke="#e6eaf0"/>'
            yield _text(self.x(tick), bottom + 16, figure.x.show(tick), "middle")
        yield _text((_LEFT + _RIGHT) / 2, self.height - 6, figure.x_title, "middle")
        for rule in figure.rules:
            at = self.x(rule.at) if rule.upright else self.y(rule.at)
            path = f"M{at} {_TOP}V{bottom}" if rule.upright else f"M{_LEFT} {at}H{_RIGHT}"
            yield f'<path d="{path}" stroke="{colour(rule.tone)}" stroke-dasharray="4 3"/>'
            x, y = (at, _TOP - 3) if rule.upright else (_RIGHT - 3, at - 4)
            yield _text(x, y, rule.name, "middle" if rule.upright else "end", rule.tone)
        for curve in figure.curves:
            points = " ".join(f"{self.x(x)},{self.y(y)}" for x, y in zip(curve.xs, curve.ys, strict=True))
            style = f'fill="none" stroke="{colour(curve.tone)}" stroke-width="1.6"'
            dashes = ' stroke-dasharray="2 3"' * curve.dotted
            yield f'<polyline points="{points}" {style}{dashes}>{_title(curve.name)}</polyline>'
        # The first marks get the best places for their names, and are drawn on top.
        yield from reversed([self._mark(mark) for mark in figure.marks])

    def _mark(self, mark: Mark) -> str:
        x, y, ink, hollow = self.x(mark.x), self.y(mark.y), colour(mark.tone), mark.symbol in "○·"
        paint = (
            f'r="3" fill="#fff" stroke="{ink}"'
            if hollow
            else f'r="{6 if mark.symbol in "◆★" else 4}" fill="{ink}"'
        )
        dot = f'<circle cx="{x}" cy="{y}" {paint}>{_title(mark.note or mark.name)}</circle>'
        place = None if hollow or not mark.name else self._place(x, y, _CHARACTER_WIDTH * len(mark.name))
        return dot + (_text(*place, mark.name, "start", mark.tone) if place else "")

    def _place(self, x: float, y: float, width: float) -> tuple[float, float] | None:
        """The first spot near a point where a name stays in the plot and clear of the others."""
        for left, base in ((x + 7, y - 5), (x - 7 - width, y - 5), (x + 7, y + 13), (x - 7 - width, y + 13)):
            clashes = (
                abs(base - at) < _LINE_HEIGHT and -width < left - other < own
                for other, at, own in self._labels
            )
            if _LEFT <= left <= _WIDTH - width and not any(clashes):
                self._labels.append((left, base, width))
                return round(left, 1), round(base, 1)
        return None


def _text(x: float, y: float, words: str, anchor: str, tone: str = "muted") -> str:
    return (
        f'<text x="{x}" y="{y}" text-anchor="{anchor}" '
        f'fill="{colour(tone)}">{escape(printable(words))}</text>'
    )


def _title(words: str) -> str:
    return f"<title>{escape(printable(words))}</title>" if words else ""
