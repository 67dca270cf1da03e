"""Shows a figure, which is drawn off the interface's thread whenever it, the size or the theme changes."""

from functools import partial

from rich.text import Text
from textual.app import RenderResult
from textual.color import Color
from textual.widget import Widget

from ecolad_tui.background import COMPUTE
from ecolad_tui.theme import MUTED, plain
from engine.display.figure import Figure, Rgb


class ChartView(Widget):
    DEFAULT_CLASSES = "pane"
    ALLOW_SELECT = False
    figure: Figure | str = ""
    titled = True
    """Whether its border has the figure's title."""
    _drawn: Text | None = None

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())

    def on_resize(self) -> None:
        self._redraw()

    def show(self, figure: Figure | str) -> None:
        """A string is shown in place of a figure."""
        if figure != self.figure:
            self.figure = figure
            if self.titled:
                self.border_title = plain("" if isinstance(figure, str) else figure.title)
            self._redraw()

    def render(self) -> RenderResult:
        return plain(self.figure, MUTED) if isinstance(self.figure, str) else self._drawn or ""

    def _redraw(self) -> None:
        if isinstance(self.figure, str) or not self.size:
            self._drawn = None
            self.refresh()
        else:
            COMPUTE.submit(self, partial(_drawn, self.figure, *self.size, self._colours()), self._paint)

    def _paint(self, rows: list[Text]) -> None:
        self._drawn = Text("\n", no_wrap=True, overflow="crop").join(rows)
        self.refresh()

    def _colours(self) -> dict[str, Rgb]:
        def colour(name: str) -> Color:
            return Color.parse(self.app.theme_variables[name])

        paper, ink = colour("background"), colour("foreground")
        names = {
            "main": "primary",
            "other": "secondary",
            "accent": "accent",
            "good": "success",
            "bad": "error",
        }
        return {tone: colour(name).rgb for tone, name in names.items()} | {
            "muted": paper.blend(ink, 0.6).rgb,
            "faint": paper.blend(ink, 0.28).rgb,
            "band": paper.blend(colour("error"), 0.17).rgb,
        }


def _drawn(figure: Figure, width: int, height: int, colours: dict[str, Rgb]) -> list[Text]:
    # The first answer does not wait for plotext to load.
    from engine.display.plot import draw

    return draw(figure, width, height, colours)
