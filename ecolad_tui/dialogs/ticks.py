"""A list of things to tick, whose state shows in shape and not by colour alone."""

from collections.abc import Collection, Mapping
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList

from ecolad_tui.theme import MUTED, plain

_NAME_CELLS = 36


class Ticks(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select"), Binding("a", "all")]

    class Changed(Message):
        pass

    def __init__(self, id: str) -> None:
        super().__init__(id=id, compact=True)
        self.remarks: Mapping[str, str] = {}
        self.unticked, self._listed, self._words, self._width = set[str](), list[str](), "", 0

    @property
    def ticked(self) -> list[str]:
        return [name for name in self.remarks if name not in self.unticked]

    def fill(self, remarks: Mapping[str, str], unticked: Collection[str]) -> None:
        self.remarks, self.unticked = remarks, set(unticked) & remarks.keys()
        self.search(self._words)

    def search(self, words: str) -> None:
        wanted, self._words = words.casefold().split(), words
        self._listed = [name for name in self.remarks if all(word in name.casefold() for word in wanted)]
        self._width = min(_NAME_CELLS, max(map(len, self._listed), default=0))
        self.set_options(map(self._line, self._listed))
        self.highlighted = 0 if self._listed else None

    def _line(self, name: str) -> Content:
        ticked = name not in self.unticked
        return plain(f"[{'x' if ticked else ' '}] {name:{self._width}}  ", "" if ticked else MUTED) + plain(
            self.remarks[name], MUTED
        )

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        name = self._listed[event.option_index]
        self.unticked ^= {name}
        self.replace_option_prompt_at_index(event.option_index, self._line(name))
        self.post_message(self.Changed())

    def action_all(self) -> None:
        """Ticks all that are listed, or unticks them if all are."""
        listed = set(self._listed)
        self.unticked = self.unticked - listed if self.unticked & listed else self.unticked | listed
        self.search(self._words)
        self.post_message(self.Changed())
