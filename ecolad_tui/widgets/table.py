"""A table that formats only the rows in view, so that it takes ten thousand as fast as ten."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.dialogs.saving import save_csv
from ecolad_tui.theme import key
from engine.display.table import EXPORT_ONLY, Table

_GUTTER, _GAP, _WIDEST_NAME = 2, 2, 34


class TableView(ScrollView, can_focus=True):
    DEFAULT_CLASSES = "pane"
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {
        f"table--{part}" for part in ("header", "cursor", "dim", "good", "warn", "bad", "main")
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "Previous row", show=False),
        Binding("down,j", "step(1)", "Next row", show=False),
        Binding("pageup", "leap(-1)", "Page up", show=False),
        Binding("pagedown", "leap(1)", "Page down", show=False),
        Binding("home", "step(-1000000000)", "First row", show=False),
        Binding("end", "step(1000000000)", "Last row", show=False),
        key("s", "sort", "Sort by a column (or click its heading)", "sort", extra=True),
        key("y", "copy", "Copy the row", "copy", extra=True),
        key("x", "export", "Export the table as CSV", "csv", extra=True),
    ]

    @dataclass
    class Highlighted(Message):
        """The cursor moved, or the rows were replaced."""

        table: TableView

        @property
        def control(self) -> TableView:
            return self.table

    def __init__(self, title: str = "", *, id: str) -> None:
        super().__init__(id=id)
        self.border_title = title
        self.content: Table[Any] = Table("", (), (), key=str)
        self.rows: Sequence[Any] = ()
        self.cursor = 0
        self.marked: set[Hashable] = set()
        self._order = ("", False)
        self._texts: dict[int, list[str]] = {}
        self._needed: list[int] = []
        self._widths: dict[int, int] = {}
        self._tones = {"": Style()}

    @property
    def row(self) -> Any:
        return self.rows[self.cursor] if self.rows else None

    def show(self, content: Table[Any]) -> None:
        """The cursor stays on its row, except at the top, where it follows whatever leads."""
        same = content.name == self.content.name
        held = self.content.key(self.row) if same and self.cursor else None
        self._order = self._order if same else ("", False)
        self.content, self.rows = content, content.ordered(*self._order)
        self._texts.clear()
        self._needed = [cell_len(self._heading(at)) for at in range(len(content.columns))]
        self.virtual_size = Size(0, len(self.rows) + 1)
        keys = map(content.key, self.rows) if held is not None else ()
        self.go_to(next((at for at, own in enumerate(keys) if own == held), 0))

    def go_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self._reveal()
        self.refresh()
        self.post_message(self.Highlighted(self))

    def action_step(self, rows: int) -> None:
        self.go_to(self.cursor + rows)

    def action_leap(self, pages: int) -> None:
        self.go_to(self.cursor + pages * (self.size.height - 1))

    def action_sort(self) -> None:
        titles = {
            column.title: column.title for column in self.content.columns if column.optional != EXPORT_ONLY
        }
        self.app.push_screen(Picker("Sort by", {"": "the ranking"} | titles, self._order[0]), self.sort_by)

    def sort_by(self, title: str | None) -> None:
        """Numbers start with the highest and text with A; asking again turns the order round."""
        if title is None:
            return
        if self.content.paged:
            self.notify("This table comes in pages and has one order. Export it with x to sort it.")
            return
        numeric = any(column.title == title and not column.left for column in self.content.columns)
        self._order = title, (not self._order[1] if title == self._order[0] else numeric)
        self.cursor = 0
        self.show(self.content)

    def action_copy(self) -> None:
        if self.rows:
            self.app.copy_to_clipboard(self.content.as_csv([self.row], delimiter="\t"))
            self.notify("Copied the row with its headings.", timeout=2)

    def action_export(self) -> None:
        content, rows = self.content, self.rows
        save_csv(
            self, content.name, lambda: content.as_csv(content.everything() if content.everything else rows)
        )

    def on_resize(self) -> None:
        self._reveal()

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if offset.y:
            self.go_to(self.scroll_offset.y + offset.y - 1)
            if event.chain == 2:
                self.app.simulate_key("enter")
            return
        edge = _GUTTER
        for at, width in self._widths.items():
            if offset.x < (edge := edge + width + _GAP):
                self.sort_by(self.content.columns[at].title)
                return

    def render_lines(self, crop: Region) -> list[Strip]:
        top, columns = self.scroll_offset.y, self.content.columns
        for index in range(top, min(top + self.size.height, len(self.rows))):
            if index not in self._texts:
                texts = self._texts[index] = [column.text(self.rows[index]) for column in columns]
                self._needed = list(map(max, self._needed, map(cell_len, texts), strict=True))
        self._widths = self._fit(self.scrollable_content_region.width - _GUTTER - 1 + _GAP)
        self._tones = {"": Style()}
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index, style, columns = self.scroll_offset.y + y - 1, self.rich_style, self.content.columns
        if not self.rows or index >= len(self.rows):
            segments = [
                Segment(f"  {self.content.empty}" * (y == index + 1 == 0), style + self._style("dim"))
            ]
        elif y == 0:
            style += self._style("header")
            segments = [Segment(" " * _GUTTER, style)]
            segments += [Segment(self._cell(at, self._heading(at)), style) for at in self._widths]
        else:
            row, here = self.rows[index], index == self.cursor
            if here:
                style += self.get_component_rich_style("table--cursor")
            elif self.content.dim and self.content.dim(row):
                style += self._style("dim")
            gutter = ("▸" if here else " ") + ("•" if self.content.key(row) in self.marked else " ")
            segments = [Segment(gutter, style + self._style("main"))]
            for at in self._widths:
                tone = tone_of(row) if (tone_of := columns[at].tone) else ""
                segments.append(Segment(self._cell(at, self._texts[index][at]), style + self._style(tone)))
        return Strip(segments).crop_extend(0, self.size.width, style)

    def _style(self, part: str) -> Style:
        if part not in self._tones:
            full = self.get_component_rich_style(f"table--{part}")
            self._tones[part] = Style(color=full.color, bold=full.bold)
        return self._tones[part]

    def _heading(self, at: int) -> str:
        title = self.content.columns[at].title
        return title + "↑↓"[self._order[1]] if title and title == self._order[0] else title

    def _cell(self, at: int, shown: str) -> str:
        width = self._widths[at]
        if cell_len(shown) > width:
            shown = set_cell_size(shown, width - 1) + "…"
        padding = " " * (width - cell_len(shown))
        return (shown + padding if self.content.columns[at].left else padding + shown) + " " * _GAP

    def _fit(self, room: int) -> dict[int, int]:
        """The width of each column that is drawn. Text may be cut short; a number never is."""
        columns = self.content.columns
        drawn = [at for at, column in enumerate(columns) if column.optional != EXPORT_ONLY]
        least = {at: min(self._needed[at], columns[at].least) for at in drawn if columns[at].left}
        widths: dict[int, int] = {}
        for at in sorted(drawn, key=lambda at: columns[at].optional):
            width = least.get(at, self._needed[at])
            if not columns[at].optional or width + _GAP <= room:
                widths[at], room = width, room - width - _GAP
        for at in (at for at in least if at in widths):
            wanted = self._needed[at] if at == max(widths) else min(self._needed[at], _WIDEST_NAME)
            change = max(min(wanted - widths[at], room), min(0, 8 - widths[at]))
            widths[at], room = widths[at] + change, room - change
        return dict(sorted(widths.items()))

    def _reveal(self) -> None:
        top = min(self.cursor, max(self.scroll_offset.y, self.cursor + 2 - max(2, self.size.height)))
        self.scroll_to(y=top, animate=False, immediate=True, force=True)
