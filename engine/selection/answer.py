"""What a question selects: the ranked candidates, the recommendation, and what else the evidence supports."""

from dataclasses import dataclass

from engine.measure.evidence import Readiness
from engine.selection.candidate import Candidate, Verdict
from engine.selection.capacity import Capacity, capacity
from engine.selection.coverage import Coverage, coverages
from engine.selection.gain import Gain, gain
from engine.selection.lead import Lead, lead
from engine.selection.matrix import ResultMatrix, optional
from engine.selection.missing import MissingRuns, missing_runs
from engine.selection.question import Mode, Question
from engine.selection.verdicts import judge

FEWEST_EVENTS = 5
"""Fewer fault events than this cannot rank detectors."""
_SAME_RATE = 0.95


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
    faults: int
    caught: float | None
    false_alarms: float | None
    run_id: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """`beyond` wins on hardware too slow for the recommendation. `closest` is set if nothing is accepted."""

    matrix: ResultMatrix
    question: Question
    capacity: Capacity
    configs: list[Candidate]
    recommendation: Candidate | None
    lead: Lead | None
    beyond: Candidate | None
    closest: Candidate | None
    detectors: list[Coverage]
    missing_runs: list[MissingRuns]
    search: Gain | None

    @property
    def accepted(self) -> list[Candidate]:
        return [candidate for candidate in self.configs if candidate.accepted]

    @property
    def missing(self) -> int:
        return sum(len(each.entities) for each in self.missing_runs)

    @property
    def tau_is_below_own_rate(self) -> bool:
        """Then a monitor may fit the ECU only because it is asked about fewer samples than it needs."""
        rate = self.matrix.rate_hz
        return bool(rate and self.question.ecu and self.question.tau < _SAME_RATE * rate)

    @property
    def readiness(self) -> Readiness:
        """That of the recommendation. Where nothing is accepted, nothing is ready."""
        if not self.recommendation:
            return Readiness.NOT_READY if self.closest else Readiness.UNPROVEN
        own = self.recommendation.readiness
        return Readiness.UNPROVEN if own is Readiness.READY and self.tau_is_below_own_rate else own

    def entities(self, candidate: Candidate) -> list[EntityRow]:
        matrix, rates, tau = self.matrix, self.capacity, self.question.tau
        timely = rates.sustained(Mode.STREAM)[candidate.index] >= tau
        found = []
        for at, entity in enumerate(matrix.entities):
            cell = candidate.index, at
            if not matrix.ok[cell]:
                verdict = Verdict.FAILED if matrix.ran[cell] else Verdict.INCOMPLETE
            elif timely[at]:
                verdict = Verdict.FEASIBLE
            elif matrix.disturbed[cell]:
                verdict = Verdict.INCOMPLETE
            else:
                verdict = Verdict.BATCH_ONLY if rates.wps[cell] >= tau else Verdict.TOO_SLOW
            quality = (
                optional(matrix["auc_pr"][cell]),
                optional(matrix["auc_pr_spread"][cell]),
                entity.anomaly_rate,
            )
            speed = optional(rates.wps[cell]), optional(rates.latency_us[cell])
            alarms = optional(matrix.alarms["caught"][cell]), optional(matrix.alarms["false_alarms"][cell])
            run_id = matrix.run_ids[cell] or None
            found.append(EntityRow(entity.name, verdict, *quality, *speed, entity.n_events, *alarms, run_id))
        return found


def select(matrix: ResultMatrix, question: Question) -> Selection:
    """The matrix has to hold the alarms of the question's setting."""
    rates = capacity(matrix, question)
    configs = judge(matrix, question, rates)
    accepted = [candidate for candidate in configs if candidate.accepted]
    best = accepted[0] if accepted and matrix.events >= FEWEST_EVENTS else None
    feasible = rates.sustained(question.mode) >= question.tau
    judged = [each for each in configs if each.verdict not in (Verdict.INCOMPLETE, Verdict.FAILED)]
    at_tau = [found for (found,) in coverages(matrix, question, rates, [question.tau]).values()]
    return Selection(
        matrix=matrix,
        question=question,
        capacity=rates,
        configs=configs,
        recommendation=best,
        lead=lead(matrix, accepted, feasible, question.rank_by) if best else None,
        beyond=_beyond(accepted) if best else None,
        closest=None if accepted else min(judged, default=None, key=_distance),
        detectors=sorted(at_tau, key=lambda found: -(found.achievable_auc_pr or 0)),
        missing_runs=missing_runs(matrix, question),
        search=gain(matrix, configs, feasible, question),
    )


def _distance(candidate: Candidate) -> tuple[float, ...]:
    over = (candidate.false_alarms or 0) if "false-alarms" in candidate.limits else 0
    return len(candidate.limits), over, -candidate.headroom


def _beyond(accepted: list[Candidate]) -> Candidate | None:
    # Two timings of one model differ a little; only a tenth more headroom is worth naming.
    return next((each for each in accepted if each.headroom > 1.1 * accepted[0].headroom), None)
