"""Adds a recording in three steps: how to read it, which signals to watch, and what to evaluate."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Button, ContentSwitcher, Input, Select, Static

from ecolad_tui import calls
from ecolad_tui.background import CALLS
from ecolad_tui.dialogs import reading
from ecolad_tui.dialogs.basic import Dialog, entry, labelled
from ecolad_tui.dialogs.ecu import ecu_choices
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.dialogs.form import FormField, typed_in
from ecolad_tui.dialogs.ticks import Ticks
from ecolad_tui.fields import READING, in_fields
from ecolad_tui.theme import MUTED, lines, plain
from engine import text
from engine.api.calls import Inspect
from engine.data.source import FEWEST_RECORDINGS, Fit, LabelOrigin, Source
from engine.data.summary import DatasetSummary
from engine.detectors import registry
from engine.ladder.estimate import COUNTING_S, Estimator
from engine.ladder.request import CellChoice, Request, configs
from engine.ladder.tiers import LADDER_SCALES
from engine.measure.host import this_host
from engine.results.profiles import ecu_of
from store.errors import UserError

_STEPS = {"read": "Reading", "watch": "Signals", "evaluate": "Evaluation"}


@dataclass(frozen=True)
class Addition:
    source: Source
    name: str
    detectors: tuple[str, ...]
    ecu: str

    @property
    def request(self) -> Request:
        """A microcontroller has one thread, so for it every scale is run on one."""
        ecu, named = ecu_of({"ecu": self.ecu}), ((self.source,), self.name)
        if not (ecu and ecu.target):
            return Request(*named, choice=CellChoice(self.detectors))
        choice = CellChoice(self.detectors, scales=LADDER_SCALES)
        return Request(*named, choice=choice, targets=(ecu.target,), most_flash=ecu.flash_bytes)


class AddDataset(Dialog[Addition]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+n", "accept"), Binding("ctrl+b", "back")]
    AUTO_FOCUS = "#accept"

    def __init__(
        self, db: Path, path: Path, existing: list[str], detectors: Collection[str], ecu: str
    ) -> None:
        super().__init__()
        self._db, self._path, self._existing, self._ecu = db, path, existing, ecu
        self._signals, self._detectors, self._wanted = Ticks("signals-ticked"), Ticks("detectors"), detectors
        self._step, self._advised = 0, False
        self._requested: Inspect | None = None
        self._read: tuple[Source, DatasetSummary] | None = None
        self._estimated: Request | None = None
        self._timer: Timer | None = None

    def compose(self) -> ComposeResult:
        with self.frame(
            f"Add {self._path.name}", "tab next field · ctrl+n next step · ctrl+b back · esc cancel"
        ):
            yield Static(id="steps")
            with ContentSwitcher(initial="read"):
                with Horizontal(id="read"):
                    yield VerticalScroll(*reading.rows(), id="form", can_focus=False)
                    yield VerticalScroll(Static(), id="preview")
                with Vertical(id="watch"):
                    yield labelled("Search", entry("", "part of a name", id="words"))
                    yield self._signals
                    yield Static(id="count")
                with Vertical(id="evaluate"):
                    yield FormField("ecu", "ECU", self._ecu, choices=ecu_choices(self._ecu)).row()
                    yield self._detectors
                    yield Static(id="estimate")
            yield self.buttons("Next")

    def on_mount(self) -> None:
        summaries = {
            name: registry.BUILT_IN[name].summary if name in registry.BUILT_IN else ""
            for name in registry.names()
        }
        self._detectors.fill(summaries, summaries.keys() - set(self._wanted or registry.DEFAULTS))
        self._show_step(0)

    def on_unmount(self) -> None:
        calls.cancel(Inspect)

    @on(Input.Changed)
    @on(Select.Changed)
    @on(Ticks.Changed)
    def _changed(self, event: Input.Changed | Select.Changed | Ticks.Changed) -> None:
        if isinstance(event, Input.Changed) and event.input.id == "words":
            self._signals.search(event.value)
        self._count()
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(0.6 if isinstance(event, Input.Changed) else 0.2, self._ask)

    def action_browse(self, key: str) -> None:
        def chosen(path: Path | None) -> None:
            if path:
                field, name = self.query_one(f"#{key}", Input), relpath(path)
                field.value = f"{field.value},{name}" if key == "dbc" and field.value else name
                field.action_end()

        self.app.push_screen(
            FilePicker(READING[key][0], self._path.parent, ".dbc" * (key == "dbc"), key == "train"), chosen
        )

    def action_back(self) -> None:
        self._show_step(max(0, self._step - 1))

    def action_accept(self) -> None:
        try:
            if not self._read or self._read[0] != self._source():
                raise UserError("The recording has not been read this way yet. See the preview.")
            if self._step and not self._signals.ticked:
                raise UserError("Tick at least one signal.")
            if self._step < len(_STEPS) - 1:
                self._show_step(self._step + 1)
            elif (addition := self._addition()).request == self._estimated:
                self.dismiss(addition)
            else:
                raise UserError("Nothing starts before its estimate is there.")
        except UserError as error:
            self.notify(in_fields(error), timeout=3, markup=False)

    def _show_step(self, step: int) -> None:
        self._step, button = step, self.query_one("#accept", Button)
        self.query_one(ContentSwitcher).current = list(_STEPS)[step]
        titles = (
            plain(f" {at + 1} {title} ", "bold reverse $primary" if at == step else MUTED)
            for at, title in enumerate(_STEPS.values())
        )
        self.query_one("#steps", Static).update(Content(" ").join(titles))
        button.label = "Evaluate" if step == len(_STEPS) - 1 else "Next"
        button.focus()
        self._count()
        self._ask()

    def _count(self) -> None:
        count = f"{len(self._signals.ticked):,} of {len(self._signals.remarks):,} ticked"
        self.query_one("#count", Static).update(
            plain(f"{count} · in the list: space ticks one, a all that are listed", MUTED)
        )

    def _source(self, without: Collection[str] = ()) -> Source:
        return reading.source_from(self._path, typed_in(self), without)

    def _addition(self) -> Addition:
        assert self._read
        if not self._detectors.ticked:
            raise UserError("Tick at least one detector.")
        typed, source = typed_in(self), self._source(self._signals.unticked)
        return Addition(
            source, typed["name"] or self._read[1].dataset, tuple(self._detectors.ticked), typed["ecu"]
        )

    def _ask(self) -> None:
        """Reads the recording or estimates the work, whichever this step shows."""
        try:
            if not self._step:
                self._inspect(Inspect(self._source()))
            elif self._read and self._step == len(_STEPS) - 1:
                self._estimated = self._addition().request
                estimate = _estimate(self._estimated, self._read[1])
                self._say(plain(f"{estimate} Results come in as they finish.", "bold"))
        except UserError as error:
            self._requested = None
            self._say(plain(in_fields(error), "$error"))

    def _inspect(self, call: Inspect) -> None:
        if self._read and self._read[0] == call.source:
            self._requested = call
            self._preview(self._read[1])
        elif call != self._requested:
            calls.cancel(Inspect)
            self._requested = call
            self._say(plain("Reading…", MUTED))
            CALLS.submit(self, partial(_read, self._db, call), self._take)

    def _take(self, outcome: tuple[Inspect, DatasetSummary | UserError, dict[str, str]]) -> None:
        (call, found, ranges), dbc = outcome, self.query_one("#dbc", Input)
        if call != self._requested:
            return
        if not isinstance(found, UserError):
            if not self._advise(found):
                self._read = call.source, found
                self._signals.fill(ranges, self._signals.unticked)
                self._preview(found)
        elif not dbc.value and (beside := reading.dbc_for(self._path, found)):
            dbc.value = beside
            dbc.action_end()
        else:
            self._say(plain(in_fields(found), "$error"))

    def _preview(self, found: DatasetSummary) -> None:
        name = typed_in(self)["name"] or found.dataset
        taken = f"The store has a dataset {name}: this replaces it, unless you give another name.\n"
        self._say(lines(*[plain(taken, "$warning")] * (name in self._existing), reading.preview(found)))

    def _advise(self, found: DatasetSummary) -> bool:
        """Once, recordings without labels get injected faults, and enough of them become a fleet."""
        advisable, self._advised = not self._advised and found.label_origin is LabelOrigin.NONE, True
        if advisable:
            self.query_one("#inject", Select).value = "yes"
            if len(found.entities) >= FEWEST_RECORDINGS and not typed_in(self)["train"]:
                self.query_one("#fit", Select).value = Fit.FLEET.value
        return advisable

    def _say(self, content: Content) -> None:
        self.query_one("#estimate" if self._step else "#preview Static", Static).update(content)


def _read(db: Path, call: Inspect) -> tuple[Inspect, DatasetSummary | UserError, dict[str, str]]:
    _, found = calls.attempt(db, call)
    return call, found, {} if isinstance(found, UserError) else reading.ranges(found)


def _estimate(request: Request, found: DatasetSummary) -> str:
    """From what has been read, so that no tick reads the drives again."""
    chosen, entities = configs(request.choice, this_host().cores, None), len(found.entities)
    models = entities if found.fit is Fit.PER_ENTITY and not request.sources[0].options.train else 1
    estimator = Estimator((len(entity.signals), entity.judged_rows) for entity in found.entities)
    seconds = sum(estimator.seconds_for(config, models, entities) for config in chosen)
    seconds += COUNTING_S * len(chosen) * models * len(request.targets)
    return f"{text.count(len(chosen) * entities, 'run')} to do, about {text.roughly(seconds)}."
