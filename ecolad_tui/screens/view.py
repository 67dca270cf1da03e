"""What the screens share."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static

from ecolad_tui.dialogs.basic import entry
from ecolad_tui.messages import Shared
from ecolad_tui.state import AppState
from ecolad_tui.widgets.table import TableView

PAGE = 500
"""The rows of a long table that are fetched at a time."""
NO_RUNS = "No run within this thread budget yet. Press r to run what is missing."


class View(Vertical):
    """A screen. It is told of a new state only while it is in front."""

    table: TableView
    """The table that has the focus when the screen comes to the front."""

    def __init__(self, state: AppState, shared: Shared) -> None:
        super().__init__()
        self.state, self.shared = state, shared

    def follow(self, state: AppState) -> None:
        self.state = state
        self.reload()

    def reload(self) -> None:
        raise NotImplementedError


class FilterLine(Horizontal):
    """A line for search words, which is there only while it is in use."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,down", "leave", "done", priority=True),
        Binding("escape", "clear", "clear", priority=True),
    ]

    def __init__(self, hint: str, table: TableView) -> None:
        super().__init__()
        self.field, self._table = entry("", hint, id="search"), table

    def compose(self) -> ComposeResult:
        yield Static("/")
        yield self.field

    def begin(self) -> None:
        self.display = True
        self.screen.set_focus(self.field)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.display = bool(event.value) or self.field.has_focus

    def action_leave(self) -> None:
        self.screen.set_focus(self._table)
        self.display = bool(self.field.value)

    def action_clear(self) -> None:
        self.field.value = ""
        self.action_leave()


def page_caption(offset: int, shown: int, total: int) -> str:
    return f"{offset + 1:,} to {offset + shown:,} of {total:,} · , . turn the page" if total > shown else ""


def turned(offset: int, pages: int, total: int) -> int:
    return max(0, min(offset + pages * PAGE, (total - 1) // PAGE * PAGE))
