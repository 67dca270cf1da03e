"""What each chart shows. A string stands in where there is nothing to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine import text
from engine.data.model import Event, runs_of
from engine.display.figure import Curve, Figure, Mark, Rule, Scale, series_tone
from engine.display.tables import projected, projection_note
from engine.measure.alarm_log import AlarmEntry, AlarmLog, Outcome
from engine.selection.coverage import Coverage
from engine.selection.degradation import Ladder, LadderLine
from engine.selection.pareto import Axis, Pareto, Point
from engine.selection.question import Mode, Question

Floats = NDArray[np.floating]
_BUCKETS, _MOST_CURVES = 400, 16
_BOUNDS = {Axis.THROUGHPUT: "τ", Axis.LATENCY: "1/τ"}


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The rows around an entry of the alarm log, whose own lie within `span`.

    Times are seconds if `clocked`.
    """

    entry: AlarmEntry
    clocked: bool
    times: Floats
    span: tuple[float, float]
    scores: Floats
    signals: dict[str, Floats]


def cost_format(question: Question, axis: Axis, tier: str | None) -> Callable[[float], str]:
    """A tier's figures are as measured, and a size is the same on any hardware."""
    return axis.show if tier or axis is Axis.SIZE else projected(question, axis.show)


def pareto_title(question: Question, axis: Axis, tier: str | None) -> str:
    scope = f"tier {tier}" if tier else f"within {text.count(question.threads, 'thread')}"
    scope = f"on {question.ecu.name}" if question.ecu and question.target and not tier else scope
    note = "" if tier or axis is Axis.SIZE else projection_note(question)
    return f"{question.rank_by.label} against {axis.label}, {scope}{note}"


def pareto(
    found: Pareto, question: Question, chosen: Point | None = None, tier: str | None = None
) -> Figure | str:
    front, points, axis = found.front, found.points, found.axis
    if not points:
        return "No configuration has a quality on every entity."
    rules = [Rule(found.chance, "chance", "muted")] if found.chance is not None else []
    costs, qualities = [p.cost for p in points], [p.quality for p in points] + [rule.at for rule in rules]
    if found.limit:
        side = f"{_BOUNDS.get(axis, 'limit')} = {axis.show(found.limit)}"
        rules.append(Rule(found.limit, side, "good", upright=True))
        costs.append(found.limit)
    beaten = sorted((point for point in points if not point.on_front), key=lambda point: -point.quality)
    groups = (([chosen] if chosen else [], "◆", "accent"), (front[::-1], "●", "main"), (beaten, "○", "muted"))
    return Figure(
        Scale.around(costs, cost_format(question, axis, tier), log=True),
        Scale.around(qualities),
        curves=[Curve([p.cost for p in front], [p.quality for p in front], "main")],
        marks=[
            Mark(p.cost, p.quality, "★" if p.searched and p is not chosen else symbol, p.name, tone,
                 f"{p.config.label}: {text.quality(p.quality)}, {axis.show(p.cost)}")
            for group, symbol, tone in groups
            for p in group
        ],
        rules=rules,
        title=pareto_title(question, axis, tier),
        x_title=axis.label,
    )  # fmt: skip


def sweep(
    curves: dict[str, list[Coverage]], question: Question, quality: bool, chosen: str = ""
) -> Figure | str:
    """Achievable quality, or else coverage.

    A `chosen` detector is drawn by both rules, and the others faintly.
    """
    value = Coverage.auc_pr_in if quality else Coverage.coverage_in

    def line(detector: str, mode: Mode, tone: str, dotted: bool = False) -> Curve:
        points = [(each.tau, found) for each in curves[detector] if (found := value(each, mode)) is not None]
        return Curve([tau for tau, _ in points], [found for _, found in points], tone, dotted, detector)

    lines = [
        line(detector, question.mode, "faint" if chosen else series_tone(at))
        for at, detector in enumerate(curves)
        if detector != chosen
    ]
    # A curve is named where it first falls, which is where they part.
    knees = ((curve, curve.ys.count(curve.ys[0]) - 1) for curve in lines if curve.ys and quality and chosen)
    marks = [Mark(curve.xs[at], curve.ys[at], "·", curve.name, "muted") for curve, at in knees]
    if chosen:
        lines += [line(chosen, Mode.BATCH, "other", dotted=True), line(chosen, Mode.STREAM, "main")]
    if not any(curve.ys for curve in lines):
        return "Without labels there is no quality to plot." if curves else "There are no runs to plot."
    taus, highest = (
        [each.tau for each in next(iter(curves.values()))],
        max(max(c.ys, default=0) for c in lines),
    )
    what = ("Achievable AUC-PR" if quality else "Coverage") + (f" of {chosen}" if chosen else " over τ")
    return Figure(
        Scale(taus[0], taus[-1], lambda tau: f"{text.rate(tau)}/s", log=True),
        Scale.around([0, highest]) if quality else Scale(0, 1, text.percent, steps=(0, 0.5, 1)),
        curves=lines,
        marks=marks,
        rules=[Rule(question.tau, f"τ = {text.rate(question.tau)}", "good", upright=True)],
        title=what + projection_note(question),
        x_title="τ, windows per second",
    )


def ranks(ladder: Ladder, chosen: LadderLine | None) -> Figure | str:
    """The leaders and the chosen detector, each named at its last tier."""
    curves, marks = [], []
    for line in [
        *(line for line in ladder.lines[:_MOST_CURVES] if line is not chosen),
        *filter(None, [chosen]),
    ]:
        rungs = (line.rungs.get(tier) for tier in ladder.tiers)
        if places := {at: -rung.rank for at, rung in enumerate(rungs) if rung and rung.rank}:
            curves.append(Curve(list(places), list(places.values()), "main" if line is chosen else "faint"))
            marks.append(
                Mark(max(places), places[max(places)], "●", line.name, "main" if line is chosen else "muted")
            )
    if not curves:
        return "A rank needs labels, and a run on every entity."
    last, tiers = min(min(curve.ys) for curve in curves), len(ladder.tiers)
    return Figure(
        Scale(-0.1, tiers - 0.5, lambda at: ladder.tiers[int(at)], steps=tuple(range(tiers))),
        Scale(min(last, -2), -1, lambda rank: f"{-rank:.0f}", steps=(-1, (last - 1) // 2, last)),
        curves,
        marks[::-1],
        title="Rank by AUC-PR, down the ladder",
    )


def scores(
    values: Floats, rate_hz: float | None, threshold: float | None, events: Sequence[Event]
) -> Figure | str:
    """A whole test part."""
    step = 1 / (rate_hz or 1)
    bands = [(event.start * step, (event.stop - 1) * step) for event in events]
    return _over_time(
        np.arange(len(values)) * step, values, bool(rate_hz), bands, threshold, "Scores over time"
    )


def excerpt(found: Excerpt) -> list[Figure | str]:
    """The score with its threshold, and then each signal that is at fault or under suspicion."""
    entry, start, stop = found.entry, found.times[0], found.times[-1]
    bands = [(max(start, found.span[0]), min(stop, found.span[1]))]
    draw = partial(_over_time, found.times, clocked=found.clocked, bands=bands)
    roles = dict.fromkeys(entry.suspects, "suspect") | {entry.signal: "at fault"}
    if entry.signal in entry.suspects:
        roles[entry.signal] += ", and suspect"
    return [
        draw(values=found.scores, threshold=entry.threshold, title=f"Score, {describe(entry)}"),
        *(
            draw(values=own, threshold=None, title=f"{name} ({roles[name]})")
            for name, own in found.signals.items()
        ),
    ]


def describe(entry: AlarmEntry) -> str:
    what = (
        entry.outcome.value if entry.outcome is Outcome.FALSE else f"{entry.kind or 'fault'} {entry.outcome}"
    )
    when = f"row {entry.start:,}" if entry.start_s is None else text.clock(entry.start_s)
    return f"{what} in {entry.entity} at {when}"


def trade_off(log: AlarmLog) -> Figure | str:
    points = [(each.false_alarms, each.caught_share) for each in log.curve if each.caught_share is not None]
    if not points or log.chosen.caught_share is None:
        return "Without faults there is nothing to catch."
    # A logarithmic axis has no zero, so none stands left of the least that was seen.
    rates = [
        rate for rate in (log.chosen.false_alarms, log.chosen.budget, *(rate for rate, _ in points)) if rate
    ]
    none = min(rates) / 3
    xs, ys = zip(*sorted((rate or none, share) for rate, share in points), strict=True)
    x = Scale.around([none, *rates], text.number, log=True)
    ticks = [none, *(tick for tick in x.ticks(4) if tick > 2 * none)]
    return Figure(
        replace(x, show=lambda rate: "0" if rate == none else text.number(rate), steps=tuple(ticks)),
        Scale(0, 1, text.percent, steps=(0, 0.5, 1)),
        curves=[Curve(xs, ys, "main")],
        marks=[Mark(log.chosen.false_alarms or none, log.chosen.caught_share, "◆", "chosen", "accent")],
        rules=[Rule(log.chosen.budget, "budget", "good", upright=True)],
        title=f"Faults caught against false alarms per {log.per}",
        x_title=f"false alarms per {log.per}, on the test part",
    )


def _over_time(
    times: Floats,
    values: Floats,
    clocked: bool,
    bands: list[tuple[float, float]],
    threshold: float | None,
    title: str,
) -> Figure | str:
    starts = np.unique(np.linspace(0, len(values), _BUCKETS, endpoint=False).astype(np.int64))
    # Of each stretch the highest value, because that raises an alarm; of a signal, the lowest as well.
    drawn = np.fmax.reduceat(values, starts).astype(np.float64)
    if threshold is None and len(values) > _BUCKETS:
        drawn[1::2] = np.fmin.reduceat(values, starts)[1::2]
    if not len(known := drawn[np.isfinite(drawn)]):
        return "No row here has a score."
    ends = [float(known.min()), float(known.max()), *([] if threshold is None else [threshold])]
    log = threshold is not None and min(ends) > 0 and max(ends) > 20 * float(np.median(known))
    return Figure(
        Scale(
            float(times[0]),
            max(float(times[-1]), float(times[0]) + 1e-6),
            text.clock if clocked else text.number,
        ),
        Scale.around(ends, lambda value: f"{value:.4g}", log),
        curves=[
            Curve(
                times[starts[first:stop]].tolist(),
                drawn[first:stop].tolist(),
                "other" if threshold is None else "main",
            )
            for first, stop in runs_of(np.isfinite(drawn))
        ],
        rules=[] if threshold is None else [Rule(threshold, "alarm", "accent")],
        bands=bands,
        title=title,
    )
