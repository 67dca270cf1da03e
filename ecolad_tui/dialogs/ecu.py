"""Chooses what the question is about: this host, a named part, or a profile, which can be made here."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from textual.widget import Widget

from ecolad_tui.background import warn
from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.dialogs.form import Form, FormField, Typed
from ecolad_tui.dialogs.saving import save_text, typed_path
from engine import text
from engine.mcu.targets import TARGETS
from engine.results.profiles import as_toml, is_part, load_ecu
from engine.selection.ecu import PARTS, Ecu
from store.errors import UserError

_FILE, _EDIT = "a file", "an edit"
_USUAL = PARTS["s32k144"]
_KEYS = {
    "name": ("Name", "as answers and reports call it"),
    "target": ("Core", "what the C is built and counted for"),
    "clock": ("Clock", "such as 80MHz"),
    "flash": ("Flash", "what the monitor may take, such as 128kB"),
    "memory": ("RAM", "what the monitor may take, such as 16kB"),
    "cpu_share": ("Share of time", "of the core's, that the monitor may take, such as 0.2"),
    "streams": ("Copies", "of the monitor, each on its own signals"),
    "cycles_per_instruction": ("Cycles per instr.", "as measured on the board; if empty, they are estimated"),
}


def ecu_choices(current: str) -> dict[str, str]:
    """By what the question's field `ecu` is set to."""
    parts = {
        name: f"{name}: {TARGETS[part.target or ''].core}, {text.hertz(part.clock_hz)}, "
        f"{part.flash} flash, {part.memory} RAM"
        for name, part in PARTS.items()
    }
    own = {current: Path(current).name} if current and not is_part(current) else {}
    return {"": "This host, as measured"} | parts | own


def choose_ecu(widget: Widget, current: str, done: Callable[[str], None]) -> None:
    """`done` is given a part's name, a profile's path, or nothing for this host."""

    def from_file(path: Path | None) -> None:
        try:
            if path:
                load_ecu(path)
                done(str(path))
        except UserError as error:
            warn(widget, error)

    def chosen(choice: str | None) -> None:
        if choice == _FILE:
            start = Path(current).parent if current and not is_part(current) else Path.cwd()
            widget.app.push_screen(FilePicker("ECU profile", start, ".toml"), from_file)
        elif choice == _EDIT:
            _edit(widget, current, done)
        elif choice is not None:
            done(choice)

    more = {_FILE: "A profile from a file…", _EDIT: "Edit a microcontroller's profile, or make one…"}
    widget.app.push_screen(
        Picker("ECU, with what the monitor may take", ecu_choices(current) | more, current), chosen
    )


def _edit(widget: Widget, current: str, done: Callable[[str], None]) -> None:
    ecu, path = msgspec.structs.replace(_USUAL, name="my ECU"), "ecu.toml"
    with suppress(UserError):
        if current and (found := load_ecu(current)).target:
            ecu, path = (
                (msgspec.structs.replace(found, name=f"my {found.name}"), path)
                if is_part(current)
                else (found, current)
            )
    cores = {name: target.core for name, target in TARGETS.items()}
    fields = [
        FormField(key, title, str(getattr(ecu, key) or ""), help, cores if key == "target" else None)
        for key, (title, help) in _KEYS.items()
    ]

    def edited(typed: Typed) -> Ecu:
        kept = {key: value for key, value in msgspec.to_builtins(ecu).items() if key not in _KEYS}
        try:
            made = msgspec.convert(kept | {key: typed[key] for key in _KEYS if typed[key]}, Ecu, strict=False)
        except msgspec.ValidationError as error:
            key = next(key for key in _KEYS if f"$.{key}`" in str(error))
            raise UserError(f"{_KEYS[key][0]} cannot be {typed[key]!r}: {_KEYS[key][1]}.") from error
        try:
            made.check()
        except UserError as error:
            raise UserError(f"This profile cannot be used: {error}") from error
        if not typed["path"]:
            raise UserError("Give a file to save it as.")
        return made

    def save(typed: Typed | None) -> None:
        if typed:
            target = typed_path(typed["path"])
            save_text(
                widget,
                target,
                lambda: as_toml(edited(typed), "An ECU profile for ecolad."),
                "utf-8",
                lambda: done(str(target)),
            )

    where = FormField("path", "Save as", path, "a TOML file, which the commands take too")
    widget.app.push_screen(Form("Microcontroller", [*fields, where], "Save", edited), save)
