"""Ladder: each detector's quality and cost from the top tier down to one thread."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from ecolad_tui.background import COMPUTE
from ecolad_tui.screens.view import View
from ecolad_tui.theme import key, plain
from ecolad_tui.widgets.chart import ChartView
from ecolad_tui.widgets.table import TableView
from engine import text
from engine.display import charts, tables
from engine.display.table import EXPORT_ONLY, Column, Table
from engine.display.tables import RUNG_MEASURES
from engine.selection.degradation import QUALITY_FALL, SHARP_COST_RISE, Ladder, LadderLine, Rung, ladder
from engine.selection.matrix import ResultMatrix


class LadderView(View):
    HELP = (
        "Down the ladder a detector gets fewer threads and a smaller model. These figures are as measured: "
        "τ, the budget and the ECU do not change them. Rates are medians over entities, with their 10th and "
        "90th percentiles; end to end (e2e) counts the fit as well. ± is the spread over seeds, and * marks "
        "a figure that lacks some entities.\n\n"
        "Drift is the places gained (↑) or lost (↓) from the top tier to cpu-1t. A detector is "
        f"overhead-limited if its cost rises {SHARP_COST_RISE:g} times or more, shows quality-drift if its "
        f"AUC-PR falls by {QUALITY_FALL:.0%} or more, and is otherwise graceful."
    )
    BINDINGS: ClassVar[list[BindingType]] = [key("v", "measure", "Show the next measure by tier", "measure")]
    _measure = 0
    _ladder: tuple[ResultMatrix, Ladder] | None = None

    def compose(self) -> ComposeResult:
        self.table, self.rungs = TableView(id="ladder"), TableView(id="rungs")
        yield self.table
        yield self.rungs
        self.drift = ChartView(id="drift")
        yield self.drift

    def reload(self) -> None:
        matrix = self.state.answer.matrix
        if self._ladder and self._ladder[0] is matrix:
            self._take(self._ladder)
        else:
            COMPUTE.submit(self, lambda: (matrix, ladder(matrix)), self._take)

    def action_measure(self) -> None:
        self._measure = (self._measure + 1) % len(RUNG_MEASURES)
        self.reload()

    def _take(self, found: tuple[ResultMatrix, Ladder]) -> None:
        matrix, table = self._ladder = found
        shown = list(RUNG_MEASURES)[self._measure]
        columns: list[Column[LadderLine]] = [Column("detector", lambda line: line.name, left=True)]
        for title, measure in RUNG_MEASURES.items():
            for tier in table.tiers:
                columns.append(
                    Column(
                        tier if title == shown else f"{tier} {measure.title}",
                        partial(_value, tier, measure.value),
                        cell=partial(_cell, tier, measure, len(matrix.entities)),
                        name=f"{tier} {measure.name or measure.title}",
                        optional=0
                        if title == shown
                        else 2
                        if measure.title in ("per 1k", "AUC-PR")
                        else EXPORT_ONLY,
                    )
                )
        columns += tables.TRENDS
        self.table.border_title = f"{shown} by tier, as measured"
        empty = "No run lies on the ladder. `engine run` evaluates its four tiers."
        basis = self.state.basis(projected=False)
        self.table.show(Table("ladder", columns, table.lines, lambda line: line.name, basis, empty))

    @on(TableView.Highlighted, "#ladder")
    def _highlight(self) -> None:
        if not self._ladder:
            return
        (matrix, table), line = self._ladder, self.table.row
        rungs = [line.rungs[tier] for tier in table.tiers if tier in line.rungs] if line else []
        self.rungs.border_title = plain(f"{line.name} on each tier" if line else "")
        basis = {"detector": line.name if line else ""} | self.state.basis(projected=False)
        self.rungs.show(Table("tiers", tables.rung_columns(matrix), rungs, lambda rung: rung.tier, basis))
        self.drift.show(charts.ranks(table, line))


def _value(tier: str, value: Callable[[Rung], object], line: LadderLine) -> object:
    return value(line.rungs[tier]) if tier in line.rungs else None


def _cell(tier: str, measure: Column[Rung], entities: int, line: LadderLine) -> str:
    rung = line.rungs.get(tier)
    return "*" * (0 < rung.entities < entities) + measure.text(rung) if rung else text.ABSENT
