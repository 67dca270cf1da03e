"""Alarms: every fault and every false alarm of one configuration, and the rows around each."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical

from ecolad_tui import calls
from ecolad_tui.background import CALLS, FILES
from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.fields import in_fields
from ecolad_tui.screens.view import NO_RUNS, View
from ecolad_tui.theme import key, plain
from ecolad_tui.widgets.chart import ChartView
from ecolad_tui.widgets.table import TableView
from engine import text
from engine.api.calls import ListAlarms
from engine.display import alarm_tables, charts
from engine.display.figure import Figure
from engine.display.table import Table
from engine.measure.alarm_log import AlarmEntry, AlarmLog, Outcome
from engine.results.runs import excerpt
from store.errors import UserError

_MOST_SIGNALS, _ZOOM_STEP, _FURTHEST_ZOOM = 3, 2, 1024
_PAGES = ("around", "totals", "curve")


class AlarmsView(View):
    HELP = (
        "The alarms of the configuration that is highlighted in Select, on the test part, at the threshold "
        "and debounce that the validation part gave for the false-alarm budget. Change that with l: it "
        "needs no new run.\n\n"
        "A fault is ✔ caught or ○ missed; a ✘ false alarm is one on healthy rows. For the highlighted one, "
        "the plots have the score with its threshold, the signal at fault and the suspects. ▲ marks its "
        "rows.\n\n"
        "The totals count a false alarm for its first suspect. Named is how often a caught fault's first "
        "suspect was its signal. The curve shows what other budgets would catch, and cost, on the test "
        "part."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("plus,equals_sign", "zoom(-1)", "Zoom in", "in"),
        key("minus", "zoom(1)", "Zoom out", "out"),
        key("v", "page", "Switch between the plots, the totals and the curve", "totals, curve"),
        key("f", "outcome", "Show the faults caught, those missed, or the false alarms", "outcome"),
    ]
    _log: AlarmLog | None = None
    _wanted: ListAlarms | None = None
    _outcome, _zoom, _page = "", 1.0, _PAGES[0]

    def compose(self) -> ComposeResult:
        self.table, self.curve = TableView(id="alarms"), ChartView(id="curve")
        self.signals, self.kinds = TableView("By signal", id="by-signal"), TableView("By kind", id="by-kind")
        self.plots = [ChartView() for _ in range(1 + _MOST_SIGNALS)]
        with Vertical(id="listed"):
            yield self.table
            yield Container(self.signals, self.kinds, id="totals", classes="beside")
        with Vertical(id="drawn"):
            yield Vertical(*self.plots, id="around")
            yield self.curve

    def on_resize(self) -> None:
        self._lay_out()
        self._highlight()

    def reload(self) -> None:
        answer = self.state.answer
        highlighted = (each for each in answer.configs if each.config == self.shared.highlighted)
        if not (candidate := next(highlighted, next(iter(answer.configs), None))):
            self._wanted = None
            self._show_nothing(NO_RUNS)
            return
        wanted = ListAlarms(
            list(candidate.runs.values()), answer.question.alarm_setting, candidate.rough_suspects
        )
        if wanted != self._wanted:
            self._wanted = wanted
            self._show_nothing(f"Listing the alarms of {candidate.config.label}…")
            calls.cancel(ListAlarms)
            CALLS.submit(self, partial(calls.attempt, self.state.file.path, wanted), self._take)

    def _take(self, found: tuple[ListAlarms, AlarmLog | UserError]) -> None:
        wanted, log = found
        if wanted != self._wanted:
            return
        if isinstance(log, UserError):
            self._wanted = None
            self._show_nothing(in_fields(log))
            return
        self._log, basis = log, self.state.basis(projected=False)
        for view, totals in (
            (self.signals, alarm_tables.by_signal(log)),
            (self.kinds, alarm_tables.by_kind(log)),
        ):
            view.show(replace(totals, basis=totals.basis | basis))
        self.curve.show(charts.trade_off(log))
        self._fill()

    def _show_nothing(self, why: str) -> None:
        self._log, self.table.border_title = None, "Alarms"
        for view in (self.table, self.signals, self.kinds):
            view.show(Table("", (), ()))
        for chart in (self.curve, self.plots[0]):
            chart.show(why)

    def _fill(self) -> None:
        if not (log := self._log):
            return
        listed = alarm_tables.entries(log)
        caught, missed, false = (sum(entry.outcome is own for entry in log.entries) for own in Outcome)
        tally = f"{caught:,} caught, {missed:,} missed, {text.count(false, 'false alarm')}"
        self.table.border_title = plain(
            f"{log.label}: {tally}" + (f" · only {self._outcome}" if self._outcome else "")
        )
        rows = [entry for entry in log.entries if self._outcome in ("", entry.outcome)]
        self.table.show(replace(listed, rows=rows, basis=listed.basis | self.state.basis(projected=False)))

    @on(TableView.Highlighted, "#alarms")
    def _highlight(self) -> None:
        if entry := self.table.row:
            FILES.submit(self, partial(self._figures, entry, self._zoom), self._draw)
            return
        self.plots[0].display = True
        if self._log:
            self.plots[0].show("There is nothing to plot.")
        for plot in self.plots[1:]:
            plot.display = False

    def _figures(self, entry: AlarmEntry, zoom: float) -> list[Figure | str]:
        entities = (entity for entity in self.state.answer.matrix.entities if entity.name == entry.entity)
        try:
            return [
                each
                for own in entities
                for each in charts.excerpt(excerpt(self.state.file.blobs, own, entry, zoom))
            ]
        except UserError as error:
            return [str(error)]

    def _draw(self, figures: list[Figure | str]) -> None:
        room = len(self.plots) if self._roomy else 2
        for at, plot in enumerate(self.plots):
            plot.display = at < min(room, len(figures))
            if plot.display and self._log:
                plot.show(figures[at])

    @property
    def _roomy(self) -> bool:
        return self.screen.has_class("wide") and self.screen.has_class("tall")

    def _lay_out(self) -> None:
        for page in _PAGES:
            self.query_one(f"#{page}").display = self._roomy or page == self._page
        self.query_one("#drawn").display = self._roomy or self._page != "totals"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "page" or not self._roomy

    def action_page(self) -> None:
        self._page = _PAGES[(_PAGES.index(self._page) + 1) % len(_PAGES)]
        self._lay_out()

    def action_zoom(self, steps: int) -> None:
        self._zoom = min(max(self._zoom * float(_ZOOM_STEP) ** steps, 1 / 16), _FURTHEST_ZOOM)
        self._highlight()

    def action_outcome(self) -> None:
        def chosen(outcome: str | None) -> None:
            if outcome is not None:
                self._outcome = outcome
                self._fill()

        choices = {"": "all"} | {outcome.value: outcome.value for outcome in Outcome}
        self.app.push_screen(Picker("Outcome", choices, self._outcome), chosen)
