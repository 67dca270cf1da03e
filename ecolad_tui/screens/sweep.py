"""Sweep: each detector's coverage and achievable AUC-PR as the target rate rises."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container, Vertical

from ecolad_tui.background import THINKING
from ecolad_tui.figure import Curve, Figure, Mark, Rule, Scale
from ecolad_tui.look import plain
from ecolad_tui.screens.columns import projected, projection_note
from ecolad_tui.screens.view import View
from ecolad_tui.sheet import EXPORT_ONLY, Column, Sheet
from ecolad_tui.situation import Situation
from ecolad_tui.widgets.chart import Chart
from ecolad_tui.widgets.table import Table
from engine import text
from engine.selection.coverage import Reach, sweep
from engine.selection.question import Mode, Question

_PER_DECADE = 12
_RULES = {Mode.STREAM: "with deadline", Mode.BATCH: "throughput only"}
Curves = dict[str, list[Reach]]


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
        self.table, self.quality, self.coverage = Table("At τ", id="reach"), Chart(), Chart(id="coverage")
        yield Container(Vertical(self.quality, self.coverage), self.table, classes="beside")

    def reload(self) -> None:
        situation = self.situation
        job = partial(sweep, situation.answer.grid, situation.answer.question, per_decade=_PER_DECADE)
        THINKING.submit(self, lambda: (situation, job()), self._take)

    def _take(self, result: tuple[Situation, Curves]) -> None:
        situation, curves = result
        question = situation.answer.question
        self._question, self._curves = question, curves
        mode, marked = question.mode, partial(projected, question)
        other = Mode.BATCH if mode is Mode.STREAM else Mode.STREAM
        columns: list[Column[Reach]] = [
            Column("detector", lambda r: r.detector, left=True),
            Column("tau", lambda r: r.tau, optional=EXPORT_ONLY),
            Column(
                "cover", lambda r: r.coverage(mode), marked(text.percent), name=f"{mode} coverage", optional=1
            ),
            Column(
                "AUC-PR",
                lambda r: r.achievable_auc_pr(mode),
                marked(text.quality),
                name=f"{mode} achievable AUC-PR",
            ),
            Column(f"{other} coverage", lambda r: r.coverage(other), optional=EXPORT_ONLY),
            Column(f"{other} achievable AUC-PR", lambda r: r.achievable_auc_pr(other), optional=EXPORT_ONLY),
        ]
        sheet = Sheet("sweep", columns, situation.answer.detectors, lambda r: r.detector, situation.basis())
        self.table.show(replace(sheet, everything=lambda: [r for curve in curves.values() for r in curve]))

    def on_table_highlighted(self) -> None:
        if not self.table.row:
            for chart in (self.quality, self.coverage):
                chart.show("No run within this thread budget yet. Press r to run what is missing.")
            return
        name, question = self.table.row.detector, self._question
        self.quality.border_title = plain(f"Achievable AUC-PR of {name}{projection_note(question)}")
        self.coverage.border_title = plain(f"Coverage of {name}")
        legend = plain(f"⠒⠒ {_RULES[Mode.STREAM]}  ", "$primary") + plain(
            f"•• {_RULES[Mode.BATCH]}", "$secondary"
        )
        self.coverage.border_subtitle = legend
        figure = partial(_figure, self._curves, name, question)
        THINKING.submit(self, partial(figure, Reach.achievable_auc_pr, None), self.quality.show)
        THINKING.submit(
            self,
            partial(figure, Reach.coverage, Scale(0, 1, text.percent, steps=(0, 0.5, 1))),
            self.coverage.show,
        )


def _figure(
    curves: Curves,
    name: str,
    question: Question,
    value: Callable[[Reach, Mode], float | None],
    y: Scale | None,
) -> Figure | str:
    def line(detector: str, mode: Mode, tone: str, dotted: bool = False) -> Curve:
        points = [(r.tau, found) for r in curves[detector] if (found := value(r, mode)) is not None]
        return Curve([tau for tau, _ in points], [found for _, found in points], tone, dotted)

    others = {detector: line(detector, question.mode, "faint") for detector in curves if detector != name}
    # A curve is named where it first falls, which is where they part.
    knees = {detector: other.ys.count(other.ys[0]) - 1 for detector, other in others.items() if other.ys}
    marks = [Mark(others[d].xs[at], others[d].ys[at], "·", d, "muted") for d, at in knees.items() if not y]
    lines = list(others.values())
    lines += [line(name, Mode.BATCH, "other", dotted=True), line(name, Mode.STREAM, "main")]
    if not lines[-1].ys:
        return "Without labels there is no quality to plot."
    return Figure(
        Scale(curves[name][0].tau, curves[name][-1].tau, lambda tau: f"{text.rate(tau)}/s", log=True),
        y or Scale.around([0, *(max(line.ys, default=0) for line in lines)]),
        curves=lines,
        marks=marks,
        rules=[Rule(question.tau, f"τ = {text.rate(question.tau)}", "good", upright=True)],
    )
