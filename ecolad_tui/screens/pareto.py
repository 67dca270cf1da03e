"""Pareto: quality against cost, and the configurations that nothing beats on both."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container

from ecolad_tui.background import THINKING
from ecolad_tui.dialogs.asking import Picker
from ecolad_tui.figure import Curve, Figure, Mark, Rule, Scale
from ecolad_tui.look import key, plain
from ecolad_tui.screens.columns import projected, projection_note, short_name
from ecolad_tui.screens.view import View
from ecolad_tui.sheet import EXPORT_ONLY, Column, Sheet
from ecolad_tui.situation import Situation
from ecolad_tui.widgets.chart import Chart
from ecolad_tui.widgets.table import Table
from engine import text
from engine.selection.grid import mean, optionals
from engine.selection.pareto import Axis, Pareto, Point, pareto

_UNITS = {Axis.THROUGHPUT: "windows per second", Axis.LATENCY: "p99 latency, µs", Axis.SIZE: "model bytes"}


class ParetoView(View):
    HELP = (
        "Each point is a configuration that has run on every entity, at the cost of its worst entity. The "
        "front (●) holds those that no other beats on both quality and cost; the others (○) are never the "
        "best choice by these two measures. The upright line is τ, and the level one is chance.\n\n"
        "The points are those within the thread budget, or those of one tier as it was measured."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("v", "axis", "Switch between throughput, latency and size", "axis"),
        key("f", "tier", "Show the question's candidates, or one tier", "tier"),
        key("right", "walk(1)", "Walk right along the front"),
        key("left", "walk(-1)", "Walk left along the front"),
    ]
    axis = Axis.THROUGHPUT
    _tier = ""

    def compose(self) -> ComposeResult:
        self.chart, self.table = Chart(), Table(id="points")
        yield Container(self.chart, self.table, classes="split")

    def reload(self) -> None:
        situation, axis = self.situation, self.axis
        tier = self._tier = self._tier if self._tier in situation.answer.grid.tiers else ""

        def job() -> tuple[Situation, str, Pareto]:
            return (
                situation,
                tier,
                pareto(situation.answer.grid, situation.answer.question, axis, tier or None),
            )

        THINKING.submit(self, job, self._take)

    def _take(self, result: tuple[Situation, str, Pareto]) -> None:
        situation, tier, found = result
        question, axis, self._found = situation.answer.question, found.axis, found
        as_measured = bool(tier) or axis is Axis.SIZE
        self._show_cost = axis.show if as_measured else projected(question, axis.show)
        scope = f"tier {tier}" if tier else f"within {text.count(question.threads, 'thread')}"
        note = "" if as_measured else projection_note(question)
        self.chart.border_title = plain(f"{question.rank_by.label} against {axis.label}, {scope}{note}")
        self.chart.border_subtitle = "◆ highlighted  ● front  ○ beaten · ←→ walk the front"
        self.table.border_title = f"{len(found.front):,} of {len(found.points):,} on the front"
        spreads = optionals(mean(situation.answer.grid[f"{question.rank_by}_spread"]))
        columns: list[Column[Point]] = [
            Column("front", lambda p: p.on_front, lambda on: "●" if on else "○", left=True, optional=1),
            Column("configuration", lambda p: short_name(p.config), left=True),
            Column(
                question.rank_by.label,
                lambda p: p.quality,
                cell=lambda p: text.quality(p.quality, spreads[p.index]),
            ),
            Column("spread over seeds", lambda p: spreads[p.index], optional=EXPORT_ONLY),
            Column(axis.value, lambda p: p.cost, self._show_cost, name=_UNITS[axis]),
        ]
        rows = sorted(found.points, key=lambda point: (not point.on_front, -point.quality))
        basis = situation.basis(projected=not as_measured)
        self.table.show(
            Sheet("pareto", columns, rows, lambda p: p.config, basis, dim=lambda p: not p.on_front)
        )

    def on_table_highlighted(self) -> None:
        if point := self.table.row:
            THINKING.submit(self, partial(self._figure, self._found, point), self.chart.show)
        elif self.situation.answer.grid.events:
            self.chart.show("No configuration has run on every entity yet. Press r to run what is missing.")
        else:
            self.chart.show(
                "Without labels there is no quality to plot. Add the recording with injected faults."
            )

    def _figure(self, found: Pareto, chosen: Point) -> Figure:
        front, points = found.front, found.points
        rules = [Rule(found.chance, "chance", "muted")] if found.chance is not None else []
        costs, qualities = [p.cost for p in points], [p.quality for p in points] + [r.at for r in rules]
        if found.target:
            side = f"{'τ' if found.axis is Axis.THROUGHPUT else '1/τ'} = {found.axis.show(found.target)}"
            rules.append(Rule(found.target, side, "good", upright=True))
            costs.append(found.target)
        beaten = sorted((point for point in points if not point.on_front), key=lambda point: -point.quality)
        groups = (([chosen], "◆", "accent"), (front[::-1], "●", "main"), (beaten, "○", "muted"))
        return Figure(
            Scale.around(costs, self._show_cost, log=True),
            Scale.around(qualities),
            curves=[Curve([p.cost for p in front], [p.quality for p in front], "main")],
            marks=[
                Mark(point.cost, point.quality, symbol, short_name(point.config), tone)
                for group, symbol, tone in groups
                for point in group
            ],
            rules=rules,
        )

    def action_axis(self) -> None:
        axes = list(Axis)
        self.axis = axes[(axes.index(self.axis) + 1) % len(axes)]
        self.reload()

    def action_tier(self) -> None:
        def chosen(tier: str | None) -> None:
            if tier is not None:
                self._tier = tier
                self.reload()

        tiers = {tier: f"Tier {tier}, as measured" for tier in self.situation.answer.grid.tiers}
        self.app.push_screen(Picker("Points", {"": "The question's candidates"} | tiers, self._tier), chosen)

    def action_walk(self, step: int) -> None:
        if here := self.table.row:
            ahead = [point for point in self._found.front if (point.cost - here.cost) * step > 0]
            if ahead:
                self.table.go_to(self.table.rows.index(min(ahead, key=lambda point: point.cost * step)))
