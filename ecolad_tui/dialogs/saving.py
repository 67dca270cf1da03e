"""Asks where to write, and never replaces anything without asking again."""

import os
from collections.abc import Callable
from pathlib import Path

from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Input, Static

from ecolad_tui.background import FILES
from ecolad_tui.dialogs.basic import Confirm, Dialog, entry
from ecolad_tui.theme import plain
from engine.text import printable
from store.errors import UserError


def typed_path(written: str) -> Path:
    return Path(os.path.expanduser(written.strip())).absolute()  # noqa: PTH111


class PathPrompt(Dialog[Path]):
    def __init__(self, title: str, explanation: str, suggestion: str) -> None:
        super().__init__()
        self._heading, self._explanation, self._suggestion = title, explanation, suggestion

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, "enter write · esc cancel"):
            yield Static(plain(self._explanation), classes="lead")
            yield entry(self._suggestion, id="path")
            yield self.buttons("Write")

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        if written := self.query_one(Input).value.strip():
            self.dismiss(typed_path(written))


def save_text(
    widget: Widget,
    path: Path,
    content: Callable[[], str],
    encoding: str,
    then: Callable[[], None] = lambda: None,
) -> None:
    def write(mode: str) -> None:
        written = content()
        try:
            with path.open(mode, encoding=encoding, newline="") as file:
                file.write(written)
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}.", "Choose another place.") from error

    def done(_: None) -> None:
        widget.notify(printable(f"Wrote {path}"), markup=False)
        then()

    if os.path.lexists(path):
        question = Confirm("Replace the file?", f"{path} exists already.", "Replace")
        widget.app.push_screen(
            question, lambda sure: FILES.submit(widget, lambda: write("w"), done) if sure else None
        )
    else:
        FILES.submit(widget, lambda: write("x"), done)


def save_csv(widget: Widget, name: str, content: Callable[[], str]) -> None:
    prompt = PathPrompt("Export as CSV", "Every row and column of this table, unrounded, to:", f"{name}.csv")
    # The byte order mark is how spreadsheets tell UTF-8, which τ and µ need.
    widget.app.push_screen(
        prompt, lambda path: save_text(widget, path, content, "utf-8-sig") if path else None
    )
