"""A figure that prints itself, in a terminal and in a notebook."""

from dataclasses import dataclass
from html import escape

from engine.display.figure import ON_PAPER, Figure
from engine.display.svg import colour, svg
from engine.text import printable


@dataclass(frozen=True, repr=False)
class Chart:
    """`height` is on a page, where the width is 520."""

    figure: Figure
    height: int = 330

    def __str__(self) -> str:
        from engine.display.plot import draw

        rows = draw(self.figure, 80, self.height // 18, ON_PAPER)
        return "\n".join([printable(self.figure.title), *(row.plain.rstrip() for row in rows)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        named = {curve.name: curve.tone for curve in self.figure.curves if curve.name}
        keys = (
            f'<span style="color:{colour(tone)}">● {escape(printable(name))}</span>'
            for name, tone in named.items()
        )
        caption = f"<figcaption>{escape(printable(self.figure.title))}</figcaption>"
        legend = f"<small>{' '.join(keys)}</small>"
        return (
            "<figure "
            f'style="max-width:40em;margin:0">{caption}{svg(self.figure, self.height)}{legend}</figure>'
        )
