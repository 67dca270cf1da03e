"""Ladder: each detector's quality and cost from the top tier down to one thread."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from ecolad_tui.background import THINKING
from ecolad_tui.figure import Curve, Figure, Mark, Scale
from ecolad_tui.look import key, plain
from ecolad_tui.screens.columns import scale
from ecolad_tui.screens.view import View
from ecolad_tui.sheet import EXPORT_ONLY, Column, Sheet
from ecolad_tui.widgets.chart import Chart
from ecolad_tui.widgets.table import Table
from engine import text
from engine.selection.degradation import QUALITY_FALL, SHARP_COST_RISE, LadderTable, Line, Rung, ladder_table
from engine.selection.grid import Grid

_MOST_CURVES = 16
_MEASURES: dict[str, Column[Rung]] = {
    "AUC-PR": Column("AUC-PR", lambda r: r.auc_pr, cell=lambda r: text.quality(r.auc_pr, r.spread)),
    "Time per 1,000 windows": Column(
        "per 1k", lambda r: r.ms_per_1k, lambda ms: text.duration(ms / 1e3), name="ms per 1k"
    ),
    "Median windows per second": Column("wps", lambda r: r.wps, text.rate),
    "End-to-end windows per second": Column("e2e wps", lambda r: r.e2e_wps, text.rate),
    "Rank by AUC-PR": Column("rank", lambda r: r.rank, optional=4),
}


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
    _ladder: tuple[Grid, LadderTable] | None = None

    def compose(self) -> ComposeResult:
        self.table, self.rungs = Table(id="ladder"), Table(id="rungs")
        yield self.table
        yield self.rungs
        self.drift = Chart(id="drift")
        self.drift.border_title = "Rank by AUC-PR, down the ladder"
        yield self.drift

    def reload(self) -> None:
        grid = self.situation.answer.grid
        if self._ladder and self._ladder[0] is grid:
            self._take(self._ladder)
        else:
            THINKING.submit(self, lambda: (grid, ladder_table(grid)), self._take)

    def action_measure(self) -> None:
        self._measure = (self._measure + 1) % len(_MEASURES)
        self.reload()

    def _take(self, found: tuple[Grid, LadderTable]) -> None:
        grid, ladder = self._ladder = found
        shown = list(_MEASURES)[self._measure]
        columns: list[Column[Line]] = [Column("detector", lambda line: line.name, left=True)]
        for title, measure in _MEASURES.items():
            for tier in ladder.tiers:
                columns.append(
                    Column(
                        tier if title == shown else f"{tier} {measure.title}",
                        partial(_value, tier, measure.value),
                        cell=partial(_cell, tier, measure, len(grid.entities)),
                        name=f"{tier} {measure.name or measure.title}",
                        optional=0
                        if title == shown
                        else 2
                        if measure.title in ("per 1k", "AUC-PR")
                        else EXPORT_ONLY,
                    )
                )
        columns += [
            Column("drift", lambda line: line.rank_drift, _drift, name="rank drift"),
            Column(
                "degradation",
                lambda line: ", ".join(line.degradation) or text.ABSENT,
                left=True,
                tone=lambda line: (
                    "good" if line.degradation == ("graceful",) else "warn" if line.degradation else ""
                ),
            ),
        ]
        self.table.border_title = f"{shown} by tier, as measured"
        empty = "No run lies on the ladder. `engine run` evaluates its four tiers."
        basis = self.situation.basis(projected=False)
        self.table.show(Sheet("ladder", columns, ladder.lines, lambda line: line.name, basis, empty))

    @on(Table.Highlighted, "#ladder")
    def _highlight(self) -> None:
        assert self._ladder
        (grid, ladder), line = self._ladder, self.table.row
        quality, per_1k, wps, e2e, rank = _MEASURES.values()
        columns: list[Column[Rung]] = [
            Column("tier", lambda r: r.tier, left=True),
            Column("scale", lambda r: grid.configs[r.index].scale, scale, optional=3),
            Column("threads", lambda r: grid.configs[r.index].threads, optional=3),
            Column(
                "device",
                lambda r: grid.configs[r.index].device,
                optional=6 if "gpu" in ladder.tiers else EXPORT_ONLY,
            ),
            Column("entities", lambda r: r.entities, lambda n: f"{n}/{len(grid.entities)}", optional=5),
            quality,
            Column("spread over seeds", lambda r: r.spread, optional=EXPORT_ONLY),
            rank,
            per_1k,
            wps,
            Column("p10", lambda r: r.wps_p10, text.rate, name="wps p10", optional=1),
            Column("p90", lambda r: r.wps_p90, text.rate, name="wps p90", optional=1),
            e2e,
        ]
        rungs = [line.rungs[tier] for tier in ladder.tiers if tier in line.rungs] if line else []
        self.rungs.border_title = plain(f"{line.name} on each tier" if line else "")
        basis = {"detector": line.name if line else ""} | self.situation.basis(projected=False)
        self.rungs.show(Sheet("tiers", columns, rungs, lambda rung: rung.tier, basis))
        self.drift.show(_ranks(ladder, line))


def _ranks(ladder: LadderTable, chosen: Line | None) -> Figure | str:
    """The leaders and the highlighted detector, each named at its last tier."""
    curves, marks = [], []
    for line in [
        *(line for line in ladder.lines[:_MOST_CURVES] if line is not chosen),
        *filter(None, [chosen]),
    ]:
        rungs = (line.rungs.get(tier) for tier in ladder.tiers)
        if ranks := {at: -rung.rank for at, rung in enumerate(rungs) if rung and rung.rank}:
            curves.append(Curve(list(ranks), list(ranks.values()), "main" if line is chosen else "faint"))
            marks.append(
                Mark(max(ranks), ranks[max(ranks)], "●", line.name, "main" if line is chosen else "muted")
            )
    if not curves:
        return "A rank needs labels, and a run on every entity."
    last, tiers = min(min(curve.ys) for curve in curves), len(ladder.tiers)
    return Figure(
        Scale(-0.1, tiers - 0.5, lambda at: ladder.tiers[int(at)], steps=tuple(range(tiers))),
        Scale(min(last, -2), -1, lambda rank: f"{-rank:.0f}", steps=(-1, (last - 1) // 2, last)),
        curves,
        marks[::-1],
    )


def _value(tier: str, value: Callable[[Rung], object], line: Line) -> object:
    return value(line.rungs[tier]) if tier in line.rungs else None


def _cell(tier: str, measure: Column[Rung], entities: int, line: Line) -> str:
    rung = line.rungs.get(tier)
    return "*" * (0 < rung.entities < entities) + measure.text(rung) if rung else text.ABSENT


def _drift(places: int) -> str:
    return f"↑{places}" if places > 0 else f"↓{-places}" if places else "="
