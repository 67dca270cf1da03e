"""An answer in the fewest words, for someone who has read nothing."""

from typing import NamedTuple

from engine import text
from engine.display import wording
from engine.selection.answer import Selection
from engine.selection.candidate import Candidate


class Summary(NamedTuple):
    """Each is one short line."""

    verdict: str
    caught: str
    false_alarms: str
    fit: str


def summary(selection: Selection) -> Summary | None:
    """None unless there is a recommendation."""
    if not (best := selection.recommendation):
        return None
    verdict = wording.verdict(selection, best)
    return Summary(verdict, _caught(selection, best), _false_alarms(best), _fit(selection, best))


def _caught(selection: Selection, best: Candidate) -> str:
    matrix = selection.matrix
    kind = matrix.label_origin.adjective
    if best.events_caught is None:
        return f"AUC-PR {text.quality(best.auc_pr)} on {kind} faults; it has no threshold to catch any with."
    after = f", after {wording.time_of_rows(matrix, best.rows_to_detect)} on average" * bool(
        best.events_caught
    )
    return (
        f"Catches {best.events_caught:,} of {matrix.faults.sum():,.0f} {kind} faults "
        f"({text.percent(best.caught_share)}){after}."
    )


def _false_alarms(best: Candidate) -> str:
    if not best.alarms:
        return "False alarms are not measured."
    evidence = best.alarms.evidence
    if evidence.exposure is None:
        return f"False alarms: {evidence.per(evidence.rate)}, on copies of the same rows."
    seen = f"{text.count(evidence.count, 'false alarm')} in {evidence.stretch(evidence.exposure)}"
    return (
        f"{seen}: {evidence.per(evidence.rate)}, at most {text.number(evidence.upper)}; the budget is "
        f"{text.number(evidence.budget)}."
    )


def _fit(selection: Selection, best: Candidate) -> str:
    question, spare = selection.question, text.times(best.headroom)
    if question.ecu and selection.tau_is_below_own_rate:
        return (
            f"Fits {question.ecu.name} at this τ, but its alarms need {text.rate(selection.matrix.rate_hz)} "
            "samples a second."
        )
    if question.ecu and question.target:
        sizes = f"{text.size(best.flash_bytes)} flash, {text.size(best.memory_bytes)} RAM"
        return f"Fits {question.ecu.name}: {sizes}, about {text.percent(best.load)} of the core's time."
    if question.ecu and question.projected:
        return f"Projected to fit {question.ecu.name}, with {spare} headroom."
    return f"Fits this host, with {spare} headroom. No ECU's speed was given."
