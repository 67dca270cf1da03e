"""The answer to a question: the ranked rows, the recommendation, and what else the evidence supports."""

from dataclasses import dataclass

from engine.selection.capacity import Capacity, capacity
from engine.selection.coverage import Reach, reach
from engine.selection.grid import Grid, optional
from engine.selection.lead import Lead, lead
from engine.selection.missing import Missing, missing_runs
from engine.selection.question import Mode, Question
from engine.selection.verdicts import Row, Verdict, judge

FEWEST_EVENTS = 5
"""Fewer fault events than this cannot rank detectors."""


@dataclass(frozen=True)
class EntityRow:
    """One configuration on one entity. `verdict` is about speed alone."""

    entity: str
    verdict: Verdict
    auc_pr: float | None
    spread: float | None
    anomaly_rate: float | None
    wps: float | None
    latency_p99_us: float | None


@dataclass(frozen=True, eq=False)
class Answer:
    """`beyond` wins on hardware too slow for the recommendation. `closest` is set if nothing is accepted."""

    grid: Grid
    question: Question
    capacity: Capacity
    rows: list[Row]
    recommendation: Row | None
    lead: Lead | None
    beyond: Row | None
    closest: Row | None
    detectors: list[Reach]
    missing: list[Missing]

    @property
    def accepted(self) -> list[Row]:
        return [row for row in self.rows if row.accepted]

    def entities(self, row: Row) -> list[EntityRow]:
        grid, rates, tau = self.grid, self.capacity, self.question.tau
        timely = rates.sustained(Mode.STREAM)[row.index] >= tau
        found = []
        for at, entity in enumerate(grid.entities):
            cell = row.index, at
            if not grid.ok[cell]:
                verdict = Verdict.FAILED if grid.ran[cell] else Verdict.INCOMPLETE
            elif timely[at]:
                verdict = Verdict.FEASIBLE
            else:
                verdict = Verdict.BATCH_ONLY if rates.wps[cell] >= tau else Verdict.TOO_SLOW
            auc_pr, spread = optional(grid["auc_pr"][cell]), optional(grid["auc_pr_spread"][cell])
            speed = optional(rates.wps[cell]), optional(rates.latency_us[cell])
            found.append(EntityRow(entity.name, verdict, auc_pr, spread, entity.anomaly_rate, *speed))
        return found


def answer(grid: Grid, question: Question) -> Answer:
    rates = capacity(grid, question)
    rows = judge(grid, question, rates)
    accepted = [row for row in rows if row.accepted]
    best = accepted[0] if accepted and grid.events >= FEWEST_EVENTS else None
    feasible = rates.sustained(question.mode) >= question.tau
    judged = [row for row in rows if row.verdict not in (Verdict.INCOMPLETE, Verdict.FAILED)]
    reaches = [at_tau for (at_tau,) in reach(grid, question, rates, [question.tau]).values()]
    return Answer(
        grid=grid,
        question=question,
        capacity=rates,
        rows=rows,
        recommendation=best,
        lead=lead(grid, accepted, feasible, question.rank_by) if best else None,
        beyond=_beyond(accepted) if best else None,
        closest=None
        if accepted
        else min(judged, default=None, key=lambda row: (len(row.limits), -row.headroom)),
        detectors=sorted(reaches, key=lambda found: -(found.achievable_auc_pr(question.mode) or 0)),
        missing=missing_runs(grid, question.threads),
    )


def _beyond(accepted: list[Row]) -> Row | None:
    # Two timings of one model differ a little; only a tenth more headroom is worth naming.
    return next((row for row in accepted if row.headroom > 1.1 * accepted[0].headroom), None)
