"""The report's first page: what a manager needs to know to sign."""

from dataclasses import dataclass

from engine import text
from engine.data.source import LabelOrigin
from engine.data.stored import signals_of
from engine.display import alarm_tables, wording
from engine.display.answer import Answer
from engine.display.summary import summary
from engine.measure.alarm_log import AlarmLog
from engine.measure.evidence import Readiness

_MOST_SIGNALS, _MOST_WEAK_SPOTS = 40, 6
_TITLES = {Readiness.READY: "Go", Readiness.UNPROVEN: "No-go: not yet proven", Readiness.NOT_READY: "No-go"}


@dataclass(frozen=True)
class Decision:
    """`sections` are sentences by their heading."""

    title: str
    headline: str
    sections: dict[str, list[str]]


def decision(answer: Answer, log: AlarmLog | str) -> Decision:
    lines, best = summary(answer), answer.recommendation
    watched = {"Signals watched": [_signals(answer)]}
    if not (lines and best):
        return Decision(
            _TITLES[Readiness.NOT_READY],
            answer.answer[0],
            watched | {"Next step": _without_a_monitor(answer)},
        )
    question, setting = answer.question, answer.question.alarm_setting
    load = (
        [wording.fit_on_target(question, best), *wording.how_counted(question)]
        if question.target
        else [lines.fit]
    )
    doubts = list(wording.alarm_warnings(best.alarms, setting)) if best.alarms else []
    sections = watched | {
        "Evidence": [lines.caught, lines.false_alarms, *doubts, wording.basis(answer.matrix)],
        "What it misses": _misses(answer, log),
        "Load on the ECU": [*load, *wording.below_own_rate(answer)],
        "Next step": _next_steps(answer),
    }
    rate = text.number(answer.matrix.rate_hz or question.tau)
    return Decision(
        _TITLES[answer.readiness], f"The monitor is {best.label}, run {rate} times a second.", sections
    )


def _signals(answer: Answer) -> str:
    names = list(
        dict.fromkeys(signal.name for entity in answer.matrix.entities for signal in signals_of(entity))
    )
    more = f", and {len(names) - _MOST_SIGNALS} more that are listed under Provenance" * (
        len(names) > _MOST_SIGNALS
    )
    return f"{', '.join(names[:_MOST_SIGNALS])}{more}."


def _misses(answer: Answer, log: AlarmLog | str) -> list[str]:
    best, lines = answer.recommendation, list[str]()
    if best and best.alarms:
        evidence = best.alarms.evidence
        lines.append(f"It missed {evidence.faults - evidence.caught:,} of the {evidence.faults:,} faults.")
    tables = (
        {}
        if isinstance(log, str)
        else {"kind": alarm_tables.by_kind(log), "signal": alarm_tables.by_signal(log)}
    )
    for what, table in tables.items():
        weak = sorted(
            (each for each in table.rows if 2 * each.caught < each.faults),
            key=lambda each: each.caught / each.faults,
        )
        if weak and len(table.rows) > 1:
            named = ", ".join(
                f"{each.name} ({each.caught} of {each.faults})" for each in weak[:_MOST_WEAK_SPOTS]
            )
            lines.append(
                f"By {what}, it catches under half of: {named}{', …' * (len(weak) > _MOST_WEAK_SPOTS)}."
            )
    if answer.labels is not LabelOrigin.GIVEN:
        lines.append(
            f"These faults are {answer.labels}. No real fault was in the test, and real ones may differ."
        )
    return [
        *lines,
        *wording.conditions((entity.beyond_training for entity in answer.matrix.entities), "test"),
    ]


def _next_steps(answer: Answer) -> list[str]:
    steps = _outstanding(answer)
    if answer.tau_is_below_own_rate:
        return [*steps, "Ask again at the recording's own rate, or read the drives at the rate of the ECU."]
    if answer.readiness is not Readiness.READY:
        return [*steps, "Settle what the evidence lacks, with more drives or another budget, and ask again."]
    if answer.question.target:
        return [
            *steps,
            "Export the C, and run its self-test on the board: nothing here ran on real hardware.",
        ]
    return [*steps, "Name the ECU and ask again, or export the monitor and check it on the board."]


def _without_a_monitor(answer: Answer) -> list[str]:
    step = (
        "Give it faults to rank by."
        if answer.accepted
        else "Loosen that limit, watch fewer signals, or search."
    )
    return _outstanding(answer) or [step]


def _outstanding(answer: Answer) -> list[str]:
    changed = [str(answer.source_problem)] if answer.source_problem else []
    return changed + [
        f"Make the {text.count(answer.missing, 'missing run')}, which could change this."
    ] * bool(answer.missing)
