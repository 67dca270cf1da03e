"""Sweep: each detector's coverage and achievable AUC-PR as the target rate rises."""

from dataclasses import replace
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container, Vertical

from ecolad_tui.background import COMPUTE
from ecolad_tui.screens.view import NO_RUNS, View
from ecolad_tui.state import AppState
from ecolad_tui.theme import plain
from ecolad_tui.widgets.chart import ChartView
from ecolad_tui.widgets.table import TableView
from engine.display import charts, tables
from engine.selection.coverage import Coverage, sweep
from engine.selection.question import Mode

_PER_DECADE = 12
_RULES = {Mode.STREAM: "with deadline", Mode.BATCH: "throughput only"}
Curves = dict[str, list[Coverage]]


class SweepView(View):
    HELP = (
        "Coverage is the share of entities on which a detector has a feasible configuration. Achievable "
        "AUC-PR takes each entity's best feasible one, or chance if there is none; it picks with hindsight, "
        "so it is an upper bound.\n\n"
        "The highlighted detector is drawn twice: with the deadline for one sample, and by throughput "
        "alone, which is the paper's rule and holds further to the right. The others are faint. The table "
        "gives the figures at τ in the current mode; its CSV has the whole sweep."
    )

    def compose(self) -> ComposeResult:
        self.table, self.quality, self.coverage = (
            TableView("At τ", id="at-tau"),
            ChartView(),
            ChartView(id="coverage"),
        )
        yield Container(Vertical(self.quality, self.coverage), self.table, classes="beside")

    def reload(self) -> None:
        state = self.state
        job = partial(sweep, state.answer.matrix, state.answer.question, per_decade=_PER_DECADE)
        COMPUTE.submit(self, lambda: (state, job()), self._take)

    def _take(self, result: tuple[AppState, Curves]) -> None:
        state, curves = result
        question = state.answer.question
        self._question, self._curves = question, curves
        content = tables.coverages(state.answer.matrix, question, state.answer.detectors)
        self.table.show(replace(content, everything=lambda: [r for curve in curves.values() for r in curve]))

    def on_table_view_highlighted(self) -> None:
        if not self.table.row:
            for chart in (self.quality, self.coverage):
                chart.show(NO_RUNS)
            return
        name, question = self.table.row.detector, self._question
        legend = plain(f"⠒⠒ {_RULES[Mode.STREAM]}  ", "$primary") + plain(
            f"•• {_RULES[Mode.BATCH]}", "$secondary"
        )
        self.coverage.border_subtitle = legend
        for quality, chart in ((True, self.quality), (False, self.coverage)):
            COMPUTE.submit(self, partial(charts.sweep, self._curves, question, quality, name), chart.show)
