"""The geometry of the report's charts. The template draws it as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from engine import text
from engine.selection.coverage import Reach
from engine.selection.pareto import Pareto
from engine.selection.question import Mode

WIDTH, HEIGHT = 520, 330
LEFT, RIGHT, TOP, BOTTOM = 48, 504, 14, 290
_CHARACTER_WIDTH, _LINE_HEIGHT = 5.9, 11


@dataclass(frozen=True)
class Mark:
    """`series` picks the colour, and a `label` has a place of its own."""

    x: float
    y: float
    series: int
    title: str
    strong: bool
    label: tuple[float, float, str] | None


@dataclass
class Chart:
    """A plot with a logarithmic x axis. All positions are in the SVG's units."""

    title: str
    x_title: str
    low: int
    high: int
    top: float
    show_x: Callable[[float], str]
    lines: list[tuple[int | None, str, str]] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    target: float | None = None
    chance: float | None = None

    @classmethod
    def around(
        cls, title: str, x_title: str, xs: Sequence[float], highest: float, show_x: Callable[[float], str]
    ) -> "Chart":
        low, high = math.floor(math.log10(min(xs))), math.ceil(math.log10(max(xs)))
        top = next((top for top in (0.05, 0.1, 0.25, 0.5, 0.75) if 1.05 * highest <= top), 1.0)
        return cls(title, x_title, low, max(high, low + 1), top, show_x)

    def x(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log10(value) - self.low) / (self.high - self.low), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / self.top, 1)

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        decades = range(self.low, self.high + 1, 1 + (self.high - self.low) // 9)
        return [(self.x(10.0**decade), self.show_x(10.0**decade)) for decade in decades]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        return [(self.y(self.top * step / 5), f"{self.top * step / 5:.3g}") for step in range(6)]

    def add_line(self, series: int | None, name: str, points: Sequence[tuple[float, float]]) -> None:
        self.lines.append((series, name, " ".join(f"{self.x(x)},{self.y(y)}" for x, y in points)))

    def place(self, x: float, y: float, label: str) -> tuple[float, float, str] | None:
        """The first spot near a point where the label stays in the plot and clear of the other labels."""
        width = _CHARACTER_WIDTH * len(label)
        taken = [mark.label for mark in self.marks if mark.label]
        for left, base in ((x + 7, y - 5), (x - 7 - width, y - 5), (x + 7, y + 13), (x - 7 - width, y + 13)):
            clashes = (
                abs(base - other_base) < _LINE_HEIGHT
                and -width < left - other < _CHARACTER_WIDTH * len(words)
                for other, other_base, words in taken
            )
            if LEFT <= left <= WIDTH - width and not any(clashes):
                return round(left, 1), base, label
        return None


def pareto_chart(found: Pareto, metric: str, series: dict[str, int]) -> Chart:
    costs = [point.cost for point in found.points] + ([found.target] if found.target else [])
    highest = max(*(point.quality for point in found.points), found.chance or 0)
    chart = Chart.around(
        f"{metric} against {found.axis.label}", found.axis.label, costs, highest, found.axis.show
    )
    chart.target = found.target and chart.x(found.target)
    chart.chance = found.chance and chart.y(found.chance)
    chart.add_line(None, "Pareto front", [(point.cost, point.quality) for point in found.front])
    for point in sorted(found.points, key=lambda point: (not point.on_front, -point.quality)):
        x, y, config = chart.x(point.cost), chart.y(point.quality), point.config
        title = f"{config.label}: {metric} {text.quality(point.quality)}, {found.axis.show(point.cost)}"
        label = chart.place(x, y, f"{config.variant} {config.scale:g}") if point.on_front else None
        chart.marks.append(Mark(x, y, series[config.detector], title, point.on_front, label))
    return chart


def sweep_charts(
    swept: dict[str, list[Reach]], tau: float, mode: Mode, metric: str, series: dict[str, int]
) -> list[Chart]:
    figures: dict[str, Callable[[Reach], float | None]] = {
        "Coverage": lambda reach: reach.coverage(mode),
        f"Achievable {metric}": lambda reach: reach.achievable_auc_pr(mode),
    }
    charts = []
    for title, figure in figures.items():
        curves = {
            detector: [(reach.tau, value) for reach in reaches if (value := figure(reach)) is not None]
            for detector, reaches in swept.items()
        }
        if points := [point for curve in curves.values() for point in curve]:
            taus, values = zip(*points, strict=True)
            chart = Chart.around(f"{title} over τ", "τ, windows per second", taus, max(values), text.rate)
            chart.target = chart.x(tau)
            for detector, curve in curves.items():
                chart.add_line(series[detector], detector, curve)
            charts.append(chart)
    return charts
