"""How to read a recording, with a preview of what that gives."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Button, Checkbox, Input, Select, Static

from ecolad_tui import calls
from ecolad_tui.background import CALLS
from ecolad_tui.dialogs.basic import Dialog, entry, labelled
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.theme import MUTED, lines, plain
from engine import text
from engine.api.calls import Inspect
from engine.data.options import read_options, source_of
from engine.data.source import Fit, LabelOrigin, Source
from engine.data.summary import DatasetSummary
from engine.selection.quantities import parse_number
from store.errors import UserError

_FILES = {
    "dbc": ("DBC", "for a bus log"),
    "labels": ("Fault times", "start, end table"),
    "train": ("Train on", "a part of this"),
}
_WORDS = {
    "name": ("Name", "as the file"),
    "label": ("Label column", "found by name"),
    "time": ("Time column", "found by name"),
    "rate": ("Rate, Hz", "fastest signal"),
    "signals": ("Signals", "all; or WS_*,RPM"),
    "exclude": ("Exclude", "none"),
}
_FITS = {
    Fit.PER_ENTITY: "a model per entity",
    Fit.POOLED: "one model for all",
    Fit.FLEET: "a fleet: unseen drives",
}
_BUS_LOGS = (".blf", ".asc", ".trc", ".log", ".candump")


@dataclass(frozen=True)
class Addition:
    source: Source
    name: str


class Switchbox(Checkbox):
    """Textual's own shows its state by colour alone."""

    @property
    def _button(self) -> Content:
        return Content("[x]" if self.value else "[ ]")


class AddDataset(Dialog[Addition]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+r", "accept", "Evaluate")]
    AUTO_FOCUS = "#accept"

    def __init__(self, db: Path, path: Path, existing: list[str]) -> None:
        super().__init__()
        self._db, self._path, self._existing = db, path, existing
        self._read: tuple[Source, DatasetSummary] | None = None
        self._requested: Source | None = None
        self._timer: Timer | None = None

    def compose(self) -> ComposeResult:
        is_log = any(suffix.lower() in _BUS_LOGS for suffix in self._path.suffixes)
        beside = list(self._path.parent.glob("*.[dD][bB][cC]")) if is_log else []
        with self.frame(f"Add {self._path.name}", "tab next · ctrl+r evaluate · esc cancel"), Horizontal():
            with Vertical(id="form"):
                for flag, (name, hint) in _FILES.items():
                    value = str(beside[0]) if flag == "dbc" and len(beside) == 1 else ""
                    browse = Button("…", compact=True, action=f"screen.browse('{flag}')")
                    yield labelled(name, entry(value, hint, id=flag), browse)
                for flag, (name, hint) in _WORDS.items():
                    yield labelled(name, entry("", hint, id=flag))
                with Horizontal(classes="entry"):
                    yield Static("Fit", classes="name")
                    yield Select(
                        [(label, fit) for fit, label in _FITS.items()], allow_blank=False, compact=True
                    )
                yield Switchbox("Inject faults (it has no labels)", id="inject", compact=True)
                yield self.buttons("Evaluate")
            with VerticalScroll(id="preview"):
                yield Static()

    def on_mount(self) -> None:
        self.query_one("#dbc", Input).action_end()
        self._inspect()

    def on_unmount(self) -> None:
        calls.cancel(Inspect)

    def on_input_changed(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(0.6, self._inspect)

    def on_checkbox_changed(self) -> None:
        self._inspect()

    def on_select_changed(self) -> None:
        self._inspect()

    def action_browse(self, flag: str) -> None:
        def chosen(path: Path | None) -> None:
            if path:
                field = self.query_one(f"#{flag}", Input)
                field.value = f"{field.value},{path}" if flag == "dbc" and field.value else str(path)
                field.action_end()

        suffix = ".dbc" if flag == "dbc" else ""
        self.app.push_screen(FilePicker(_FILES[flag][0], self._path.parent, suffix, flag == "train"), chosen)

    def action_accept(self) -> None:
        if not self._read or self._read[0] != self._source():
            self.notify("The recording has not been read with these options. See the preview.", timeout=3)
            return
        source, summary = self._read
        self.dismiss(Addition(source, self._value("name") or summary.dataset))

    def _value(self, field: str) -> str:
        return self.query_one(f"#{field}", Input).value.strip()

    def _source(self) -> Source | UserError:
        typed: Any = {field: self._value(field) or None for field in _FILES | _WORDS if field != "name"}
        try:
            typed["rate"] = typed["rate"] and parse_number(typed["rate"], "The rate")
            typed |= {
                "inject": self.query_one("#inject", Checkbox).value,
                "fit": self.query_one(Select).value,
            }
            return source_of(self._path, read_options(**typed))
        except UserError as error:
            return error

    def _inspect(self) -> None:
        source = self._source()
        if isinstance(source, UserError):
            self._requested = self._read = None
            self._say(plain(source, "$error"))
        elif source != self._requested:
            self._requested, self._read = source, None
            self._say(plain("Reading…", MUTED))
            calls.cancel(Inspect)
            CALLS.submit(self, partial(_inspect, self._db, source), self._inspected)
        elif self._read:
            self._inspected(self._read)

    def _inspected(self, outcome: tuple[Source, DatasetSummary | UserError]) -> None:
        source, found = outcome
        if source != self._requested:
            return
        if isinstance(found, UserError):
            self._say(plain(found, "$error"))
            return
        self._read = source, found
        name = self._value("name") or found.dataset
        taken = f"The store has a dataset {name}: this replaces it, unless you give another name.\n"
        self._say(lines(*[plain(taken, "$warning")] * (name in self._existing), _preview(found)))

    def _say(self, content: Content) -> None:
        self.query_one("#preview Static", Static).update(content)


def _inspect(db: Path, source: Source) -> tuple[Source, DatasetSummary | UserError]:
    try:
        return source, calls.make(db, Inspect(source))
    except UserError as error:
        return source, error


def _preview(found: DatasetSummary) -> Content:
    entities, first = found.entities, found.entities[0]
    rows, faults = sum(entity.rows for entity in entities), sum(entity.events or 0 for entity in entities)
    size = f"{text.count(len(first.signals), 'signal')}, {text.count(rows, 'row')}"
    size += f" at {text.number(first.rate_hz)} Hz" if first.rate_hz else ""
    size += f", {len(entities)} entities" if len(entities) > 1 else ""
    if found.label_origin is LabelOrigin.NONE:
        labels = plain(
            "No labels, so only speed can be judged. Inject faults to rank by quality.", "$warning"
        )
    else:
        origin = "labelled" if found.label_origin is LabelOrigin.GIVEN else found.label_origin
        labels = plain(text.count(faults, f"{origin} fault"), "$success")
    of_first = f" of {first.name}" if len(entities) > 1 else ""
    return lines(
        plain(size, "bold"),
        labels,
        plain(f"\nNotes{of_first}", "bold $primary"),
        *(plain(f"· {note}") for note in first.notes),
        plain(f"\nSignals{of_first}", "bold $primary"),
        *(plain(signal.name) + plain(f" {signal.unit}".rstrip(), MUTED) for signal in first.signals),
    )
