"""Pareto: quality against cost, and the configurations that nothing beats on both."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container

from ecolad_tui.background import COMPUTE
from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.screens.view import View
from ecolad_tui.state import AppState
from ecolad_tui.theme import key
from ecolad_tui.widgets.chart import ChartView
from ecolad_tui.widgets.table import TableView
from engine import text
from engine.display import charts
from engine.display.table import EXPORT_ONLY, Column, Table
from engine.selection.matrix import optionals
from engine.selection.pareto import Axis, Pareto, Point, axes_of, pareto

_Found = tuple[AppState, str, Pareto, list[float | None]]
_UNITS = {
    Axis.LATENCY: "p99 latency, µs",
    Axis.SIZE: "model bytes",
    Axis.FLASH: "flash bytes",
    Axis.RAM: "RAM bytes",
}


class ParetoView(View):
    HELP = (
        "Each point is a configuration that has run on every entity, at the cost of its worst entity. The "
        "front (●) holds those that no other beats on both quality and cost; the others (○) are never the "
        "best choice by these two measures. The upright line is τ or the ECU's limit, and the level one is "
        "chance.\n\n"
        "The points are those within the thread budget, or those of one tier as it was measured."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("v", "axis", "Switch between speed, size and, on a microcontroller, RAM", "axis"),
        key("f", "tier", "Show the question's candidates, or one tier", "tier"),
        key("right", "walk(1)", "Walk right along the front"),
        key("left", "walk(-1)", "Walk left along the front"),
    ]
    _axis = 0
    _tier = ""

    def compose(self) -> ComposeResult:
        self.chart, self.table = ChartView(), TableView(id="points")
        yield Container(self.chart, self.table, classes="split")

    def reload(self) -> None:
        state = self.state
        tier = self._tier = self._tier if self._tier in state.answer.matrix.tiers else ""
        axis = axes_of(state.answer.question, tier)[self._axis]

        def job() -> _Found:
            matrix, question = state.answer.matrix, state.answer.question
            spreads = optionals(matrix.spread(question.rank_by))
            return state, tier, pareto(matrix, question, axis, tier or None), spreads

        COMPUTE.submit(self, job, self._take)

    def _take(self, result: _Found) -> None:
        state, tier, found, spreads = result
        question, axis = state.answer.question, found.axis
        self._found, self._figure = found, partial(charts.pareto, found, question, tier=tier or None)
        as_measured = bool(tier) or axis is Axis.SIZE
        self.chart.border_subtitle = "◆ highlighted  ● front  ○ beaten  ★ searched · ←→ walk"
        self.table.border_title = f"{len(found.front):,} of {len(found.points):,} on the front"
        columns: list[Column[Point]] = [
            Column("front", lambda p: p.on_front, lambda on: "●" if on else "○", left=True, optional=1),
            Column("configuration", lambda p: p.name, left=True),
            Column(
                question.rank_by.label,
                lambda p: p.quality,
                cell=lambda p: text.quality(p.quality, spreads[p.index]),
            ),
            Column("spread over seeds", lambda p: spreads[p.index], optional=EXPORT_ONLY),
            Column(
                axis.value,
                lambda p: p.cost,
                charts.cost_format(question, axis, tier),
                name=_UNITS.get(axis, axis.label),
            ),
        ]
        rows = sorted(found.points, key=lambda point: (not point.on_front, -point.quality))
        basis = state.basis(projected=not as_measured)
        self.table.show(
            Table("pareto", columns, rows, lambda p: p.config, basis, dim=lambda p: not p.on_front)
        )

    def on_table_view_highlighted(self) -> None:
        if point := self.table.row:
            COMPUTE.submit(self, partial(self._figure, point), self.chart.show)
        elif self.state.answer.matrix.events:
            self.chart.show("No configuration has run on every entity yet. Press r to run what is missing.")
        else:
            self.chart.show(
                "Without labels there is no quality to plot. Add the recording with injected faults."
            )

    def action_axis(self) -> None:
        self._axis = (self._axis + 1) % len(axes_of(self.state.answer.question))
        self.reload()

    def action_tier(self) -> None:
        def chosen(tier: str | None) -> None:
            if tier is not None:
                self._tier = tier
                self.reload()

        tiers = {tier: f"Tier {tier}, as measured" for tier in self.state.answer.matrix.tiers}
        self.app.push_screen(Picker("Points", {"": "The question's candidates"} | tiers, self._tier), chosen)

    def action_walk(self, step: int) -> None:
        if here := self.table.row:
            ahead = [point for point in self._found.front if (point.cost - here.cost) * step > 0]
            if ahead:
                self.table.go_to(self.table.rows.index(min(ahead, key=lambda point: point.cost * step)))
