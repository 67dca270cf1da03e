"""An answer in a few plain lines, which claim no more than was measured."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from engine import text
from engine.data.source import Fit, LabelOrigin
from engine.ladder.cells import EVALUATION_VERSION
from engine.measure.budget import AlarmSetting
from engine.measure.evidence import Z_90, Readiness, most_expected
from engine.runtime.debounce import Debounce
from engine.selection.alarms import PooledAlarms
from engine.selection.answer import FEWEST_EVENTS, Selection
from engine.selection.candidate import Candidate, Verdict
from engine.selection.lead import BASELINE, Lead, LeadInterval
from engine.selection.matrix import ResultMatrix
from engine.selection.question import Metric, Question
from store.records import EntityRecord

TITLES = {Readiness.READY: "Ready", Readiness.UNPROVEN: "Unproven", Readiness.NOT_READY: "Not ready"}
_REAL_SAVING = 0.75
"""Two timings of one model differ a little, so a rival is cheaper only at this share of the cost."""
_MOST_NAMES = 4


def verdict(selection: Selection, best: Candidate) -> str:
    return (
        f"{TITLES[selection.readiness]}. Best{' (projected)' * selection.question.projected}: {best.label}."
    )


def headline(selection: Selection) -> str:
    best, question, matrix = selection.recommendation, selection.question, selection.matrix
    if best:
        lift = f", {text.times(best.lift)} chance" if question.rank_by is Metric.AUC_PR else ""
        quality = f"{question.rank_by.label} {text.quality(best.quality, best.spread)}{lift}"
        if question.rank_by is Metric.CAUGHT:
            quality = f"{text.percent(best.quality)} caught"
        origin = {LabelOrigin.INJECTED: " on injected faults", LabelOrigin.SYNTHETIC: " on synthetic data"}
        return f"{verdict(selection, best)} {quality}{origin.get(matrix.label_origin, '')}."
    if selection.accepted:
        feasible = (
            f"{len(selection.accepted)} of {text.count(len(selection.configs), 'configuration')} feasible"
        )
        feasible += " (projected)" * question.projected
        if not matrix.events:
            if matrix.label_origin is LabelOrigin.NONE:
                return f"{feasible}, but no recommendation: there are no labels. Add --labels, or --inject."
            why = "no test part has both faulty and healthy rows"
            return f"{feasible}, but no recommendation: {why}. Change --split, or give --train."
        few = text.count(matrix.events, "fault event is", "fault events are") + " too few to rank by"
        return f"{feasible}, but no recommendation: {few} (at least {FEWEST_EVENTS} are needed)."
    yet = " yet" * any(each.verdict is Verdict.INCOMPLETE and each.noisy for each in selection.configs)
    if closest := selection.closest:
        return f"Nothing is feasible{yet} at {question.tau_text}. Closest: {closest.label}: {closest.reason}."
    if question.target and any(each.cost_only for each in selection.missing_runs):
        return f"Nothing has been counted on a {question.target.core} yet: run what is missing."
    budget = text.count(question.threads, "thread")
    return f"Nothing is feasible yet: no configuration within {budget} has a sound result on every entity."


def details(selection: Selection) -> list[str]:
    """What follows the headline, the most important first."""
    matrix, lines = selection.matrix, list[str]()
    if best := selection.recommendation:
        lines += [*_alarms(selection, best), *_ready_rival(selection, best), _headroom(selection, best)]
        lines += [*below_own_rate(selection), *_lead(best, selection.lead), *_delay(selection, best)]
        if failed := int(matrix["failures"][best.index].sum()):
            lines.append(f"{failed} of its runs failed, and count at chance.")
    elif first := next(iter(selection.accepted), selection.closest):
        said, *more = _alarms(selection, first)
        lines += [
            f"The {'first in the list' if first.accepted else 'closest'} is {first.label}. {said}",
            *more,
        ]
        lines += _no_speed(selection.question)
    lines += _search(selection)
    lines += conditions((entity.beyond_training for entity in matrix.entities), "test")
    if matrix.outdated:
        lines.append(
            f"The runs of {', '.join(matrix.outdated)} are from another version: they count as missing."
        )
    if disturbed := sum(each.noisy for each in selection.configs):
        timings = text.count(disturbed, "configuration has", "configurations have")
        lines.append(f"{timings} a disturbed timing, which rejects nothing and counts as missing.")
    if selection.missing:
        lines.append(f"{text.count(selection.missing, 'missing run')} could change this answer.")
    return [*lines, *how_counted(selection.question), basis(matrix)]


def basis(matrix: ResultMatrix) -> str:
    """What any quality figure of this dataset rests on."""
    origin = matrix.label_origin
    faults = (
        "no labels" if origin is LabelOrigin.NONE else text.count(matrix.events, f"{origin.adjective} fault")
    )
    fit = {Fit.POOLED: "one model pooled over all entities", Fit.FLEET: "one model for the fleet"}.get(
        Fit(matrix.dataset.fit), "one model fitted per entity"
    )
    whole = all(entity.validation_blob for entity in matrix.entities)
    threshold = "whole validation recordings" if whole else "blocks held out of the training rows"
    caveat = " The labels are injected, not observed." if matrix.label_origin is LabelOrigin.INJECTED else ""
    entities = text.count(len(matrix.entities), "entity", "entities")
    return f"Based on {entities} with {faults}; assumes {fit}, with thresholds from {threshold}.{caveat}"


def carries_over(question: Question | AlarmSetting, alarms: PooledAlarms | None) -> bool:
    """Whether healthy test rows alarm about as rarely as planned: within ten times the rate, or under 1%."""
    rate = question.alarm_rate if isinstance(question, Question) else question.rate
    return not alarms or (alarms.worst_flagged_share or 0) <= max(10 * (rate or 0), 0.01)


def what_it_does(alarms: PooledAlarms, setting: AlarmSetting, time_to_detect: str) -> str:
    evidence = alarms.evidence
    set_for = (
        evidence.per(setting.budget) if setting.rate is None else f"{text.percent(setting.rate)} of the rows"
    )
    catches = ""
    if evidence.faults:
        after = f", after {time_to_detect} on average" if evidence.caught else ""
        named = (
            ""
            if alarms.named_share is None
            else f", names the signal first in {text.percent(alarms.named_share)}"
        )
        catches = f" catches {evidence.caught:,} of {evidence.faults:,} faults{after}{named}, and"
    return f"Set for {set_for}, it{catches} raises {evidence.false_alarms}."


def alarm_warnings(alarms: PooledAlarms, setting: AlarmSetting, where: str = "") -> Iterator[str]:
    evidence = alarms.evidence
    if evidence.lacking:
        yield f"{TITLES[evidence.readiness]}: {evidence.lacking}."
    if not carries_over(setting, alarms):
        yield (
            f"The threshold does not carry over: it alarms on {text.percent(alarms.worst_flagged_share)} of "
            f"the healthy test rows{where}. Train on data that covers more conditions."
        )
    if setting.rate is None and alarms.validation < (
        needed := float(most_expected(0, Z_90)) / setting.budget
    ):
        enough = text.number(math.ceil(needed * setting.budget / alarms.validation * 100) / 100)
        yield (
            "The validation part is too short for this budget: it has "
            f"{evidence.stretch(alarms.validation)}, and {evidence.stretch(needed)} are needed. The "
            "threshold is the strictest that it can set. Give more recordings, or a --max-false-alarms of "
            f"{enough} or more."
        )
    if setting.rate and setting.rate * alarms.held_out_rows < 1:
        yield (
            f"{text.count(round(alarms.held_out_rows), 'held-out row')} cannot resolve a rate of "
            f"{text.percent(setting.rate)}: the threshold is their highest score."
        )


def conditions(beyond: Iterable[Mapping[str, float]], which: str) -> list[str]:
    """Per recording, the share of rows in which each signal lies outside its training range.

    The worst is named.
    """
    shares: dict[str, float] = {}
    for name, share in sorted((item for own in beyond for item in own.items()), key=lambda item: -item[1]):
        shares.setdefault(name, share)
    if not shares:
        return []
    named = [f"{name} (up to {text.percent(share)})" for name, share in list(shares.items())[:_MOST_NAMES]]
    named += [f"{len(shares) - _MOST_NAMES} more"] * (len(shares) > _MOST_NAMES)
    return [f"Some {which} rows come from conditions that training never saw, in {', '.join(named)}."]


def exported(manifest: Mapping[str, Any], folder: str) -> str:
    """What an export holds and does."""
    served, debounce = manifest["provenance"]["entities"], Debounce(**manifest["debounce"])
    whom = served[0] if len(served) == 1 else f"{len(served)} entities"
    lines = [f"Exported {manifest['detector']}, as judged on {whom}, to {folder}."]
    if manifest["alarms"]:
        raises, heals = (text.count(rows, "row") for rows in (debounce.rows_to_raise, debounce.rows_to_heal))
        lines.append(
            f"It alarms after {raises} above {manifest['threshold']:.6g}, and heals after {heals} below."
        )
        lines += [manifest["alarms"]["summary"], *["Ready."] * (manifest["readiness"] == Readiness.READY)]
    check = "On the target, `python check.py` in that folder checks its test vectors and times it."
    if c := manifest.get("c"):
        lines += [
            f"In an emulated {target}, {c['prefix']}.c gives the same scores and alarms. It takes "
            f"{text.size(own['flash_bytes'])} of flash, {text.size(own['ram_bytes'])} of RAM and up to "
            f"{own['instructions']:,} instructions a sample."
            for target, own in c["targets"].items()
        ]
        check = (
            f"On the board, selftest.c checks {c['prefix']}.c and times it; `engine calibrate` reads what "
            "it prints."
        )
    return "\n".join([*lines, *manifest["warnings"], check])


def time_of_rows(where: ResultMatrix | Sequence[EntityRecord], rows: float | None) -> str:
    """Rows only make a time if every entity has the same clock."""
    if rows is None:
        return text.ABSENT
    rate, *others = {
        entity.rate_hz for entity in (where.entities if isinstance(where, ResultMatrix) else where)
    }
    return text.duration(rows / rate) if rate and not others else f"{text.number(rows)} rows"


def _alarms(selection: Selection, candidate: Candidate) -> list[str]:
    matrix, setting, alarms = selection.matrix, selection.question.alarm_setting, candidate.alarms
    if not alarms:
        if (matrix["evaluation_version"][candidate.index] < EVALUATION_VERSION).any():
            return ["Its alarms under a budget are among the missing runs, which need no new fit for that."]
        return ["It has no alarm threshold: the training part is too short to hold any rows out. Give more."]
    where = " of the worst entity" * (len(matrix.entities) > 1)
    waits = time_of_rows(matrix, alarms.rows_to_detect)
    return [what_it_does(alarms, setting, waits), *alarm_warnings(alarms, setting, where)]


def _ready_rival(selection: Selection, best: Candidate) -> list[str]:
    ready = next((each for each in selection.accepted if each.readiness is Readiness.READY), None)
    if not ready or ready is best or selection.tau_is_below_own_rate:
        return []
    return [f"The best that is ready is {ready.label}, which catches {text.percent(ready.caught_share)}."]


def _search(selection: Selection) -> list[str]:
    if not (found := selection.search):
        return []
    search, choice, rung = found.search, found.choice, found.rung
    settings = f" ({', '.join(choice.config.settings)})" * bool(choice.config.settings)
    asked = f" for another question ({search.question})" * (search.question != selection.question.describe())
    what = (
        f"A search of {text.count(len(search.detectors), 'detector')}{asked} made "
        f"{text.count(search.trials, 'trial')} in "
        f"{text.roughly(search.seconds)}, judged by {Metric(search.metric).label} on {search.basis}. "
        f"It chose {selection.matrix.label_of(choice.config, short=True)}{settings}."
    )
    others = len(selection.matrix.entities) - len(search.labelled)
    where = f"On the other {others} entities" if search.labelled else "On the test part"
    own = f"{where} that has {selection.question.rank_by.label} {text.quality(found.quality)}"
    if not choice.accepted:
        gain = f"That is rejected here: {choice.reason}."
    elif not rung:
        gain = (
            f"{own}; the ladder has nothing feasible to compare it with." if found.quality is not None else ""
        )
    elif rung is choice:
        gain = "That is the ladder's best: the search gained nothing."
    else:
        verdict = "whether that is more than noise cannot be tested on one entity by this metric"
        if interval := found.interval:
            size = "a real gain" if interval.real else "a real loss" if interval.high < 0 else "within noise"
            verdict = f"{size} (95% interval {interval.low:+.3f} to {interval.high:+.3f})"
        cycles = (
            f", at {text.times(choice.cycles / rung.cycles)} its cycles"
            if choice.cycles and rung.cycles
            else ""
        )
        gain = (
            f"{own}, against {text.quality(found.rung_quality)} for the ladder's best, "
            f"{rung.label}{cycles}: {verdict}."
        )
    flattered = (
        " The list's figures for searched monitors include the entities searched on, and flatter them."
    )
    return [
        f"{what} {gain}".strip() + flattered * any(each.labelled for each, _ in selection.matrix.searches)
    ]


def _no_speed(question: Question) -> list[str]:
    if not question.ecu or question.projected or question.target:
        return []
    return [
        f"The profile of {question.ecu.name} has no slowdown, so only its limits were applied: the speeds "
        "are this host's, and say nothing about that ECU. Measure its slowdown with `engine calibrate`."
    ]


def fit_on_target(question: Question, candidate: Candidate) -> str:
    assert question.ecu

    def of(size: float | None, key: str) -> str:
        return text.size(size) + (f" of {text.size(limit)}" if (limit := question.limits[key]) else "")

    flash, ram = of(candidate.flash_bytes, "max_flash"), of(candidate.memory_bytes, "max_memory")
    load = (
        f"about {text.percent(candidate.load)} of the core's time ({text.percent(question.ecu.cpu_share)} "
        "allowed)"
    )
    return f"It fits {question.ecu.name}: {flash} flash, {ram} RAM, and {load}."


def below_own_rate(selection: Selection) -> list[str]:
    rate, question = selection.matrix.rate_hz, selection.question
    if not (rate and selection.tau_is_below_own_rate):
        return []
    return [
        f"These alarms hold only at the recording's {text.rate(rate)} samples a second, which is "
        f"{text.times(rate / question.tau)} this load. Ask about that --tau, or read it again at a lower "
        "--rate."
    ]


def how_counted(question: Question) -> list[str]:
    if not (question.ecu and question.target):
        return []
    if ratio := question.ecu.cycles_per_instruction:
        estimate = f"cycles are {text.number(ratio)} times that, by the profile, and leave out interrupts"
    else:
        estimate = (
            f"cycles are estimated by published timings ({question.target.timings.source}), and leave out "
            "flash wait states, caches and interrupts"
        )
    return [f"Flash, RAM and instructions are counted in an emulator, in the worst sample seen; {estimate}."]


def _headroom(selection: Selection, best: Candidate) -> str:
    ecu, factor = selection.question.ecu, text.times(best.headroom)
    if unknown := _no_speed(selection.question):
        return unknown[0]
    if selection.question.target:
        return fit_on_target(selection.question, best)
    if ecu:
        line = f"Projected to hold on {ecu.name} with {factor} headroom"
        if ecu.detectors and best.detector not in ecu.detectors:
            line += " (by the profile's general slowdown: this detector was not calibrated)"
    else:
        line = f"Best on this host, and holds on an ECU up to {factor} slower"
    line += " (its timing was disturbed)" if best.noisy else ""
    if beyond := selection.beyond:
        return f"{line}; beyond that {beyond.label} wins, up to {text.times(beyond.headroom)}."
    return f"{line}; nothing measured holds much beyond that."


def _delay(selection: Selection, best: Candidate) -> list[str]:
    if not best.delay:
        return []
    return [
        f"It decides {best.delay:.0f} rows late: {text.duration(best.delay / selection.question.tau)} at τ."
    ]


def _lead(best: Candidate, lead: Lead | None) -> list[str]:
    is_baseline = best.detector == BASELINE
    if not lead:
        return ["Its lead was not tested: on one entity, that takes ranking by AUC-PR."]
    if not lead.intervals:
        return ["It has no feasible rival."]

    def evidence(found: LeadInterval) -> str:
        interval = f"95% interval {found.low:+.3f} to {found.high:+.3f} over {lead.over}"
        return f"{found.lead:+.3f} {lead.metric.label}, {interval}"

    first = "Nothing feasible beats the zscore baseline. " if is_baseline else ""
    if not lead.as_good:
        return [
            f"{first}Its lead over {lead.intervals[0].rival.label} is real ({evidence(lead.intervals[0])})."
        ]
    cheaper = [found for found in lead.as_good if _is_cheaper_and_no_worse(found.rival, best)]
    cheapest = min(cheaper, key=lambda found: _cost(found.rival), default=None)
    names_baseline = cheapest and cheapest.rival.detector == BASELINE
    if not cheapest:
        noise = f"Its lead over {lead.as_good[0].rival.label} is within noise ({evidence(lead.as_good[0])})"
        line = f"{first}{noise}, but nothing as good is clearly cheaper with alarms that are no worse."
    else:
        name = cheapest.rival.label + (", the zscore baseline" if names_baseline else "")
        speed = f"p99 {text.micros(cheapest.rival.latency_p99_us)} against {text.micros(best.latency_p99_us)}"
        if best.cycles:
            speed = f"about {text.rate(cheapest.rival.cycles)} cycles against {text.rate(best.cycles)}"
        noise = f"Its lead is within noise ({evidence(cheapest)})"
        line = f"{first}{noise}: the cheapest that is as good is {name} ({speed})."
    if not (is_baseline or names_baseline) and any(
        found.rival.detector == BASELINE for found in lead.as_good
    ):
        line += f" So is its lead over the zscore baseline, by {lead.metric.label}."
    return [line]


def _is_cheaper_and_no_worse(rival: Candidate, best: Candidate) -> bool:
    no_worse = not best.alarms or (
        rival.alarms is not None
        and rival.alarms.evidence.rate <= best.alarms.evidence.rate
        and rival.alarms.evidence.caught >= best.alarms.evidence.caught
    )
    return no_worse and _cost(rival) <= _REAL_SAVING * _cost(best)


def _cost(candidate: Candidate) -> float:
    """Thread-microseconds for one sample."""
    return (candidate.latency_p99_us or 0) * candidate.threads
