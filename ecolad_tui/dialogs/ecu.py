"""Chooses what the question is about: this host, or an ECU profile."""

from collections.abc import Callable
from pathlib import Path

from textual.widget import Widget

from ecolad_tui.background import warn
from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.dialogs.files import FilePicker
from engine.results.profiles import load_ecu
from store.errors import UserError

_CHOICES = {"host": "This host: timings as measured", "file": "A profile file: timings projected…"}


def choose_ecu(widget: Widget, current: str, done: Callable[[str], None]) -> None:
    """`done` is given the profile's path, or nothing for this host."""

    def from_file(path: Path | None) -> None:
        try:
            if path:
                load_ecu(path)
                done(str(path))
        except UserError as error:
            warn(widget, error)

    def chosen(choice: str | None) -> None:
        if choice == "file":
            start = Path(current).parent if current else Path.cwd()
            widget.app.push_screen(FilePicker("ECU profile", start, ".toml"), from_file)
        elif choice:
            done("")

    widget.app.push_screen(Picker("ECU", _CHOICES, "host" if current else "file"), chosen)
