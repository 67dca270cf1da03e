"""The plain dialogs: pick one, confirm, read."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, OptionList, Static

from ecolad_tui.theme import plain


class Dialog[T](ModalScreen[T | None]):
    """Gives None if it is left with escape or its Cancel button."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close")]

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        # A second enter may already be on its way, and would close whatever is beneath.
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def frame(self, title: str, keys: str) -> Vertical:
        frame = Vertical(classes="frame")
        frame.border_title, frame.border_subtitle = plain(title), plain(keys)
        return frame

    def buttons(self, verb: str) -> Horizontal:
        return Horizontal(
            Button(verb, id="accept", compact=True, action="screen.accept"),
            Button("Cancel", compact=True, action="screen.dismiss"),
            classes="buttons",
        )


def entry(value: str = "", placeholder: str = "", *, id: str) -> Input:
    field = Input(value, placeholder, id=id, compact=True)
    field.cursor_blink = False
    return field


def labelled(name: str, *widgets: Widget) -> Horizontal:
    return Horizontal(Static(name, classes="name"), *widgets, classes="entry")


class Picker(Dialog[str]):
    """`choices` maps each value to its text."""

    def __init__(self, title: str, choices: Mapping[str, str], current: str = "") -> None:
        super().__init__()
        self._heading, self._choices, self._current = title, choices, current

    def compose(self) -> ComposeResult:
        options = OptionList(*map(plain, self._choices.values()), compact=True)
        options.highlighted = (
            list(self._choices).index(self._current) if self._current in self._choices else 0
        )
        with self.frame(self._heading, "enter choose · esc close"):
            yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self._choices)[event.option_index])


class Confirm(Dialog[bool]):
    def __init__(self, title: str, question: str, verb: str) -> None:
        super().__init__()
        self._heading, self._question, self._verb = title, question, verb

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, f"enter {self._verb.lower()} · esc cancel"):
            yield Static(plain(self._question))
            yield self.buttons(self._verb)

    def action_accept(self) -> None:
        self.dismiss(True)


class Reader(Dialog[None]):
    """`copied` is what y puts on the clipboard, if that is not all of the text."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,enter,question_mark", "dismiss", "Close"),
        Binding("y", "copy", "Copy"),
    ]

    def __init__(self, title: str, content: Content, copied: str = "") -> None:
        super().__init__()
        self._heading, self._content, self._copied = title, content, copied

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, "↑↓ scroll · y copy · esc close"), VerticalScroll():
            yield Static(self._content)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._copied or self._content.plain)
        self.notify("Copied.", timeout=2)
