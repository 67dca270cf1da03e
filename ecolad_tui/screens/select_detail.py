"""The highlighted configuration in detail: its entities, its parameters and its scores over time."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from ecolad_tui.background import READING
from ecolad_tui.figure import Curve, Figure, Rule, Scale
from ecolad_tui.look import MUTED, plain
from ecolad_tui.screens import select_sheets
from ecolad_tui.screens.columns import CHANGES, short_name
from ecolad_tui.sheet import Sheet
from ecolad_tui.situation import Opened, Situation
from ecolad_tui.widgets.chart import Chart
from ecolad_tui.widgets.table import Table
from engine import text
from engine.data.model import runs_of
from engine.data.stored import events_of
from engine.ladder.cells import Config
from engine.ladder.scaling import Change
from engine.selection.runs import changes_of, scores_of
from engine.selection.verdicts import Row
from store import reader
from store.errors import UserError
from store.records import EntityRecord, Run

_PAGES = ("Scores", "Entities", "Parameters", "Faults", "Figures", "Detectors")
_BUCKETS = 400


@dataclass(frozen=True)
class _Trace:
    changes: list[Change]
    figure: Figure | str


class Detail(Horizontal):
    """Where there is room the scores stand beside the other pages; otherwise they are the first page."""

    def __init__(self) -> None:
        super().__init__()
        self.pages, self.chart = Table(id="pages"), Chart(id="scores")
        self.pinned: Config | None = None
        self.entity = ""
        self._page = _PAGES[0]
        self._shown: tuple[Situation, Row] | None = None
        self._traced: tuple[Opened, Config, str, float] | None = None
        self._changes: list[Change] = []

    def compose(self) -> ComposeResult:
        yield self.pages
        yield self.chart

    def on_resize(self) -> None:
        self._fill()

    def show(self, situation: Situation, row: Row | None) -> None:
        if self._shown and self._shown[0].answer.question.dataset != situation.answer.question.dataset:
            self._page = _PAGES[0]
        self._shown = (situation, row) if row else None
        names = [entity.name for entity in situation.answer.grid.entities]
        self.entity = self.entity if self.entity in names else names[0]
        self._fill()

    def turn(self, step: int) -> None:
        pages = self._offered()
        if self._page in pages:
            self.action_page(pages[(pages.index(self._page) + step) % len(pages)])

    def action_page(self, page: str) -> None:
        self._page = page
        self._fill()

    def on_table_highlighted(self, event: Table.Highlighted) -> None:
        event.stop()
        if self.pages.sheet.name == "entities" and self.pages.row:
            self.entity = self.pages.row.entity
            self._trace()

    def _offered(self) -> tuple[str, ...]:
        return _PAGES[1:-1] if self.screen.has_class("wide") and self.screen.has_class("tall") else _PAGES

    def _fill(self) -> None:
        if not self.size:
            return
        pages = self._offered()
        if self._page not in pages and self._shown:
            grid = self._shown[0].answer.grid
            self._page = (
                "Entities" if len(grid.entities) > 1 else "Faults" if grid.kind_auc_pr else "Parameters"
            )
        self.pages.display = self._page != "Scores"
        self.chart.display = self._page == "Scores" or "Scores" not in pages
        tabs = Content(" ").join(
            Content.from_markup(f"[@click=screen.detail_page('{page}')]{page}[/]").stylize(
                "bold reverse $primary" if page == self._page else f"not bold {MUTED}"
            )
            for page in pages
        )
        self.pages.border_title, self.chart.border_title = (
            tabs,
            tabs if "Scores" in pages else "Scores over time",
        )
        if not self._shown:
            self.pages.show(Sheet("", (), (), key=str))
            self.chart.show("")
            self._traced = None
            return
        situation, row = self._shown
        self.pages.border_subtitle = plain(f"{short_name(row.config)} · ←→ page")
        self._fill_page(situation, row)
        self._trace()

    def _fill_page(self, situation: Situation, row: Row) -> None:
        if self._page == "Entities":
            self.pages.show(select_sheets.entities(situation, row))
            self.pages.go_to([found.entity for found in self.pages.rows].index(self.entity))
        elif self._page == "Parameters":
            basis = {"configuration": row.config.label, "entity": self.entity}
            self.pages.show(Sheet("parameters", CHANGES, self._changes, lambda change: change.name, basis))
        elif self._page == "Faults":
            self.pages.show(select_sheets.fault_kinds(situation, row))
        elif self._page == "Figures":
            pinned = [other for other in situation.answer.rows if self.pinned and other.config == self.pinned]
            self.pages.show(select_sheets.figures(situation, [*(p for p in pinned if p is not row), row]))
        elif self._page == "Detectors":
            self.pages.border_subtitle = "coverage and achievable AUC-PR at τ · ←→ page"
            self.pages.show(select_sheets.detectors(situation))

    def _trace(self) -> None:
        if self._shown:
            situation, row = self._shown
            wanted = situation.opened, row.config, self.entity, situation.answer.question.alarm_rate
            if wanted != self._traced:
                self._traced = wanted
                READING.submit(self, lambda: (wanted, _trace(*wanted)), self._take_trace)

    def _take_trace(self, found: tuple[tuple[Opened, Config, str, float], _Trace]) -> None:
        (_, config, entity, _), trace = found
        if found[0] == self._traced and self._shown:
            self._changes = trace.changes
            self.chart.border_subtitle = plain(f"{short_name(config)} on {entity} · ▲ faults")
            self.chart.show(trace.figure)
            if self._page == "Parameters":
                self._fill_page(*self._shown)


def _trace(opened: Opened, config: Config, entity: str, alarm_rate: float) -> _Trace:
    changes: list[Change] = []
    try:
        run = reader.find_run(opened.file, opened.run_of(config, entity).run_id)
        changes = changes_of(run)
        if run.status != "ok":
            return _Trace(changes, f"This run {run.status}: {run.reason}")
        record = next(record for record in opened.grid.entities if record.name == entity)
        return _Trace(changes, _scores(opened, run, record, alarm_rate))
    except UserError as error:
        return _Trace(changes, str(error))


def _scores(opened: Opened, run: Run, entity: EntityRecord, alarm_rate: float) -> Figure | str:
    scores = scores_of(opened.file, run)
    starts = np.unique(np.linspace(0, len(scores), _BUCKETS, endpoint=False).astype(np.int64))
    # The highest score of each stretch, because that is what raises an alarm.
    peaks = np.fmax.reduceat(scores, starts)
    scored = peaks[np.isfinite(peaks)]
    if not len(scored):
        return "No row has a score."
    thresholds = [alarms.threshold for alarms in run.alarms if alarms.rate == alarm_rate]
    ends = [float(scored.min()), float(scored.max()), *thresholds]
    log = min(ends) > 0 and max(ends) > 20 * np.median(scored)
    step = 1 / (entity.rate_hz or 1)
    seconds = len(scores) * step
    unit, name = (3600, "h") if seconds > 18_000 else (60, "min") if seconds > 300 else (1, "s")
    step, show = (step / unit, partial(_with_unit, name)) if entity.rate_hz else (1, text.rate)
    return Figure(
        Scale(0, len(scores) * step, show),
        Scale.around(ends, _score, bool(log)),
        curves=[
            Curve((starts[first:stop] * step).tolist(), peaks[first:stop].tolist(), "main")
            for first, stop in runs_of(np.isfinite(peaks))
        ],
        rules=[Rule(threshold, "alarm", "accent") for threshold in thresholds],
        bands=[(event.start * step, (event.stop - 1) * step) for event in events_of(entity)],
    )


def _with_unit(unit: str, value: float) -> str:
    return f"{text.number(value)} {unit}"


def _score(value: float) -> str:
    return f"{value:.4g}"
