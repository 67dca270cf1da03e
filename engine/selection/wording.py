"""An answer in a few plain lines, which claim no more than was measured."""

from engine import text
from engine.data.source import Fit, LabelOrigin
from engine.measure.alarms import carries_over, warnings
from engine.selection import missing
from engine.selection.answer import FEWEST_EVENTS, Answer
from engine.selection.capacity import false_alarm_unit
from engine.selection.grid import Grid
from engine.selection.lead import BASELINE, Gap, Lead
from engine.selection.question import Metric, Question
from engine.selection.verdicts import Row


def headline(answer: Answer) -> str:
    best, question, grid = answer.recommendation, answer.question, answer.grid
    if best:
        lift = f", {text.times(best.lift)} chance" if question.rank_by is Metric.AUC_PR else ""
        quality = f"{question.rank_by.label} {text.quality(best.quality, best.spread)}{lift}"
        origin = {LabelOrigin.INJECTED: " on injected faults", LabelOrigin.SYNTHETIC: " on synthetic data"}
        title = "Best (projected)" if question.ecu else "Best"
        return f"{title}: {best.config.label}. {quality}{origin.get(grid.label_origin, '')}."
    if answer.accepted:
        feasible = f"{len(answer.accepted)} of {text.count(len(answer.rows), 'configuration')} feasible"
        feasible += " (projected)" if question.ecu else ""
        if not grid.events:
            if grid.label_origin is LabelOrigin.NONE:
                return f"{feasible}, but no recommendation: there are no labels. Add --labels, or --inject."
            why = "no test part has both faulty and healthy rows"
            return f"{feasible}, but no recommendation: {why}. Change --split, or give --train."
        few = text.count(grid.events, "fault event is", "fault events are") + " too few to rank by"
        return f"{feasible}, but no recommendation: {few} (at least {FEWEST_EVENTS} are needed)."
    if answer.closest:
        closest = f"{answer.closest.config.label}: {answer.closest.reason}"
        return f"Nothing is feasible at {question.target}. Closest: {closest}."
    budget = text.count(question.threads, "thread")
    return f"Nothing is feasible yet: no configuration within {budget} has a result on every entity."


def details(answer: Answer) -> list[str]:
    """What follows the headline, the most important first."""
    grid, lines = answer.grid, []
    if grid.source_problem:
        lines.append(str(grid.source_problem))
    if grid.outdated:
        lines.append(
            f"The runs of {', '.join(sorted(grid.outdated))} are from another version, and count as missing."
        )
    if best := answer.recommendation:
        lines += [_headroom(answer, best), *_lead(best, answer.lead), *_delay(answer, best)]
        if failed := int(grid["failures"][best.index].sum()):
            lines.append(f"{failed} of its runs failed, and count at chance.")
        lines += alarm_lines(answer, best)
    elif answer.accepted and (alarms := alarm_lines(answer, answer.accepted[0])):
        lines += [f"The first in the list is {answer.accepted[0].config.label}. {alarms[0]}", *alarms[1:]]
    if count := missing.count(answer.missing):
        lines.append(f"{text.count(count, 'missing run')} could change this answer.")
    return [*lines, basis(answer.grid)]


def basis(grid: Grid) -> str:
    """What any quality figure of this dataset rests on."""
    origin = {
        LabelOrigin.GIVEN: "labelled fault",
        LabelOrigin.INJECTED: "injected fault",
        LabelOrigin.SYNTHETIC: "synthetic fault",
    }.get(grid.label_origin)
    faults = text.count(grid.events, origin) if origin else "no labels"
    fit = (
        "one model pooled over all entities"
        if grid.dataset.fit == Fit.POOLED
        else "one model fitted per entity"
    )
    caveat = " The labels are injected, not observed." if grid.label_origin is LabelOrigin.INJECTED else ""
    entities = text.count(len(grid.entities), "entity", "entities")
    return f"Based on {entities} with {faults}; assumes {fit}.{caveat}"


def _headroom(answer: Answer, best: Row) -> str:
    ecu, factor = answer.question.ecu, text.times(best.headroom)
    if ecu:
        line = f"Projected to hold on {ecu.name} with {factor} headroom"
        if ecu.detectors and best.config.detector not in ecu.detectors:
            line += " (by the profile's general slowdown: this detector was not calibrated)"
    else:
        line = f"Best on this host, and holds on an ECU up to {factor} slower"
    line += " (its timing was noisy)" if best.noisy else ""
    if beyond := answer.beyond:
        return f"{line}; beyond that {beyond.config.label} wins, up to {text.times(beyond.headroom)}."
    return f"{line}; nothing measured holds much beyond that."


def _delay(answer: Answer, best: Row) -> list[str]:
    if not best.delay:
        return []
    return [f"It decides {best.delay:.0f} rows late: {text.duration(best.delay / answer.question.tau)} at τ."]


def _lead(best: Row, lead: Lead | None) -> list[str]:
    is_baseline = best.config.detector == BASELINE
    if not lead:
        return ["Its lead was not tested: on one entity, that takes ranking by AUC-PR."]
    if not lead.gaps:
        return ["It has no feasible rival."]

    def evidence(gap: Gap) -> str:
        interval = f"95% interval {gap.low:+.3f} to {gap.high:+.3f} over {lead.over}"
        return f"{gap.lead:+.3f} {lead.metric.label}, {interval}"

    first = "Nothing feasible beats the zscore baseline. " if is_baseline else ""
    if not lead.as_good:
        return [f"{first}Its lead over {lead.gaps[0].row.config.label} is real ({evidence(lead.gaps[0])})."]
    cheapest = min(lead.as_good, key=lambda gap: cost(gap.row))
    cheaper = cost(cheapest.row) < cost(best)
    names_baseline = cheaper and cheapest.row.config.detector == BASELINE
    if not cheaper:
        rival = lead.as_good[0]
        noise = f"Its lead over {rival.row.config.label} is within noise ({evidence(rival)})"
        line = f"{first}{noise}, but nothing as good is cheaper."
    else:
        name = cheapest.row.config.label
        name += ", the zscore baseline" if names_baseline else ""
        speed = f"p99 {text.micros(cheapest.row.latency_p99_us)} against {text.micros(best.latency_p99_us)}"
        noise = f"Its lead is within noise ({evidence(cheapest)})"
        line = f"{first}{noise}: the cheapest that is as good is {name} ({speed})."
    if not (is_baseline or names_baseline) and any(g.row.config.detector == BASELINE for g in lead.as_good):
        line += " The zscore baseline is as good, too."
    return [line]


def cost(row: Row) -> float:
    """Thread-microseconds for one sample."""
    return (row.latency_p99_us or 0) * row.config.threads


def alarm_lines(answer: Answer, row: Row) -> list[str]:
    grid, rate = answer.grid, answer.question.alarm_rate
    if row.false_alarms is None:
        return []
    outcome = [f"raises {text.number(row.false_alarms)} false alarms per {false_alarm_unit(grid)}"]
    if row.events_caught is not None:
        after = f", after {time_to_detect(grid, row)} on average," if row.events_caught else ""
        outcome.insert(0, f"catches {text.number(row.events_caught)} of {grid.events} faults{after}")
    lines = [f"With a {text.percent(rate)} threshold from held-out training rows it {' and '.join(outcome)}."]
    where = " of the worst entity" if len(grid.entities) > 1 else ""
    return lines + warnings(
        rate, row.worst_flagged_share, row.events_caught == 0, row.held_out_rows or 0, where
    )


def false_alarms(question: Question, row: Row) -> str:
    """With an exclamation mark if the threshold does not carry over."""
    return text.number(row.false_alarms) + "!" * (
        not carries_over(question.alarm_rate, row.worst_flagged_share)
    )


def time_to_detect(grid: Grid, row: Row) -> str:
    if row.rows_to_detect is None:
        return text.ABSENT
    # Rows only make a time if every entity has the same clock.
    if grid.rate_hz and all(entity.rate_hz == grid.rate_hz for entity in grid.entities):
        return text.duration(row.rows_to_detect / grid.rate_hz)
    return f"{text.number(row.rows_to_detect)} rows"
