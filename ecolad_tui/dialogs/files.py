"""Picks a file or a folder by walking the folders, or by typing its path."""

import os
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList

from ecolad_tui.dialogs.basic import Dialog, entry
from ecolad_tui.dialogs.saving import typed_path
from ecolad_tui.theme import MUTED, plain

_MOST_ENTRIES = 500


class FilePicker(Dialog[Path]):
    """The list holds what starts with the typed path. With `folders`, its first line is the folder itself."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", "Previous"),
        Binding("down", "move(1)", "Next"),
    ]

    def __init__(self, title: str, start: Path, suffix: str = "", folders: bool = False) -> None:
        super().__init__()
        self._heading, self._start, self._suffix, self._folders = title, start, suffix, folders
        self._listed: list[tuple[Path, bool]] = []

    def compose(self) -> ComposeResult:
        field, options = entry(os.path.join(self._start, ""), id="path"), OptionList(compact=True)  # noqa: PTH118
        field.select_on_focus = options.can_focus = False
        with self.frame(self._heading, "type to narrow · ↑↓ enter choose · esc cancel"):
            yield field
            yield options

    def on_input_changed(self, event: Input.Changed) -> None:
        # A second absolute path, typed or pasted after the first, starts afresh, as in Emacs.
        for marker in ("//", "/~"):
            if marker in event.input.value:
                event.input.value = marker[1] + event.input.value.rpartition(marker)[2]
        self._list()

    def _list(self) -> None:
        head, slash, start = self.query_one(Input).value.rpartition("/")
        folder = typed_path(head + slash)
        try:
            found = [(not item.is_dir(), item.name) for item in os.scandir(folder)]
        except OSError, ValueError:
            found = []
        shown = [] if start else [(folder.parent, True, plain("../", MUTED))]
        if self._folders and found and not start:
            shown.insert(0, (folder, False, plain("this whole folder, each file a recording", MUTED)))
        for is_file, name in sorted(found, key=lambda item: (item[1] != start, item[0], item[1].casefold())):
            hidden = (name[0] == "." and not start) or (is_file and not name.lower().endswith(self._suffix))
            if name == start or (name.casefold().startswith(start.casefold()) and not hidden):
                shown.append(
                    (folder / name, not is_file, plain(name) if is_file else plain(f"{name}/", "$primary"))
                )
        del shown[_MOST_ENTRIES:]
        self._listed = [(path, opens) for path, opens, _ in shown]
        options = self.query_one(OptionList).set_options([prompt for *_, prompt in shown])
        options.highlighted = 0 if shown else None

    def action_move(self, step: int) -> None:
        options = self.query_one(OptionList)
        (options.action_cursor_down if step > 0 else options.action_cursor_up)()

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        path, opens = self._listed[event.option_index]
        if opens:
            field = self.query_one(Input)
            field.value = os.path.join(path, "")  # noqa: PTH118
            field.action_end()
        else:
            self.dismiss(path)
