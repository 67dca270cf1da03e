"""Chooses what the question is about: this host, or an ECU profile."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from textual.widget import Widget

from ecolad_tui.asked import Asked
from ecolad_tui.background import warn
from ecolad_tui.dialogs.asking import Picker
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.posing import with_ecu
from store.errors import UserError

_CHOICES = {"host": "This host: timings as measured", "file": "A profile file: timings projected…"}


def choose_ecu(widget: Widget, asked: Asked, done: Callable[[Asked], None]) -> None:
    def from_file(path: Path | None) -> None:
        try:
            if path:
                done(with_ecu(asked, str(path)))
        except UserError as error:
            warn(widget, error)

    def chosen(choice: str | None) -> None:
        if choice == "file":
            start = Path(asked.ecu).parent if asked.ecu else Path.cwd()
            widget.app.push_screen(FilePicker("ECU profile", start, ".toml"), from_file)
        elif choice:
            done(replace(asked, ecu=""))

    widget.app.push_screen(Picker("ECU", _CHOICES, "host" if asked.ecu else "file"), chosen)
