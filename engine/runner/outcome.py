"""Turns what the workers reported into runs, the records that they name, and their audit events."""

import json
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata

import msgspec

from engine import text
from engine.ladder.cells import detector_version
from engine.ladder.jobs import Job, Task
from engine.ladder.scaling import final_params
from engine.runner.steps import Stopped, Timed
from engine.runtime.timing import P99_CALLS
from store.records import Artifact, AuditEvent, Change, Cost, Evaluation, Fit, Records, Run, Status

_LIBRARIES = ("ecolad", "numpy", "onnxruntime", "torch", "scikit-learn", "pyod")


@dataclass(frozen=True)
class Parts:
    """What one run is made of: all of the records, or else why it `stopped`.

    `timed` is set if its cost is new.
    """

    task: Task
    fit: Fit | None
    artifact: Artifact | None = None
    evaluation: Evaluation | None = None
    validation: Evaluation | None = None
    cost: Cost | None = None
    timed: Timed | None = None
    stopped: Stopped | None = None


@dataclass(frozen=True)
class Ended:
    """`work_s` is its fit and one pass. A run that is not to be `stored` only has its events logged."""

    run: Run
    summary: str
    events: list[AuditEvent]
    work_s: float | None
    disturbed: bool
    renewed: bool
    stored: bool


@dataclass(frozen=True)
class Outcome:
    """Runs that share a cost, with those of their records that are new."""

    ended: list[Ended]
    records: Records = field(default_factory=Records)


def outcome(job: Job, runs: Sequence[Parts]) -> Outcome:
    known = job.known
    made = Records(
        {fit.fit_id: fit for each in runs if (fit := each.fit) and fit != job.fit},
        {a.artifact_id: a for each in runs if (a := each.artifact) and a.artifact_id not in known.artifacts},
        {
            e.evaluation_id: e
            for each in runs
            for e in (each.evaluation, each.validation)
            if e and e != known.evaluations.get(e.evaluation_id)
        },
        {each.cost.cost_id: each.cost for each in runs if each.cost and each.timed},
    )
    return Outcome([_ended(job, parts) for parts in runs], made)


def _ended(job: Job, parts: Parts) -> Ended:
    task, fit, stopped, evaluation, cost = parts.task, parts.fit, parts.stopped, parts.evaluation, parts.cost
    cell, config = task.cell, task.cell.config
    run = Run(
        run_id=task.run_id,
        dataset=cell.dataset,
        entity=cell.entity,
        entity_hash=task.entity.entity_hash,
        version=detector_version(config.detector),
        params=json.dumps(final_params(task.changes)),
        changes=msgspec.json.encode(task.changes).decode(),
        tier=task.stored.tier if task.stored else cell.tier,
        seed=cell.seed,
        host=job.host.name,
        cores=job.host.cores,
        status=stopped.status if stopped else Status.OK,
        reason=stopped.reason if stopped else _why_no_quality(task),
        anomaly_rate=task.entity.anomaly_rate,
        fit_id=fit.fit_id if fit else None,
        artifact_id=parts.artifact.artifact_id if parts.artifact else None,
        evaluation_id=evaluation.evaluation_id if evaluation else None,
        validation_id=parts.validation.evaluation_id if parts.validation else None,
        cost_id=cost.cost_id if cost else None,
        **vars(config),
    )
    summary, work_s = f"{run.status}: {run.reason}", None
    if fit and evaluation and cost:
        wps, quality = cost.n_scored / cost.infer_s, run.reason or f"AUC-PR {text.quality(evaluation.auc_pr)}"
        summary = f"{quality}, {text.rate(wps)} windows/s, p99 {text.micros(cost.latency_p99_us)}"
        summary, work_s = summary + " (disturbed)" * cost.noisy, fit.fit_s + evaluation.n_scored / wps
    events = [AuditEvent(cell.dataset, task.run_id, *entry) for entry in _log(run, parts, summary)]
    # A finished run is not lost to a crash or a time-out while it is renewed.
    stored = not (task.stored and stopped and not stopped.wrong)
    return Ended(run, summary, events, work_s, bool(cost and cost.noisy), task.stored is not None, stored)


def _why_no_quality(task: Task) -> str | None:
    entity = task.entity
    if entity.anomaly_rate is not None:
        return None
    if entity.events is None:
        return "no quality: there are no labels"
    return f"no quality: {'every' if entity.n_events else 'no'} test row is labelled as a fault"


def _log(run: Run, parts: Parts, summary: str) -> Iterator[tuple[str, str]]:
    task, fit, stopped = parts.task, parts.fit, parts.stopped
    if not task.stored:
        yield from _parameter_events(task.changes)
    yield "versions", f"{run.detector} {run.version}, {_versions()}"
    if fit and not (task.stored and task.stored.fit_id == fit.fit_id):
        yield "threads", f"fitted on {fit.device}: requested {fit.threads}; observed {_limits(fit.limits)}"
    if parts.timed and parts.evaluation:
        yield from _timing_events(run, parts.timed, parts.evaluation)
    elif parts.cost and not task.stored:
        yield "timing", "this model was timed under this cap for an earlier run, and keeps that timing"
    what = f"{task.cell.config.label} on {run.dataset}/{run.entity}, {run.tier}, seed {run.seed}"
    if stopped:
        yield stopped.status.value, f"{what}: {stopped.reason}\n{stopped.trace}".strip()
    else:
        yield "renewed" if task.stored else Status.OK.value, f"{what}: {summary}"


def _parameter_events(changes: list[Change]) -> Iterator[tuple[str, str]]:
    for change in changes:
        name = f"{change.name} ({change.role or 'no role'})"
        if change.role:
            yield (
                "scaling",
                f"{name}: baseline {change.baseline}, scaled {change.scaled}, final {change.final}",
            )
        if change.reason:
            yield "repair", f"{name}: {change.scaled} → {change.final}, since it {change.reason}"


def _timing_events(run: Run, timed: Timed, evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    timing = timed.timing
    threads = f"requested {run.threads}; observed {_limits(timed.limits)}; CPU ratio {timing.cpu_ratio:.2f}"
    yield "threads", f"scored on {run.device}: {threads}"
    batch = (
        f"{timing.blocks} blocks on {timing.n_scored:,} windows, with a spread of "
        f"{text.percent(timing.spread)}"
    )
    batch += f" (disturbed: {timing.noisy})" if timing.noisy else ""
    calls = text.count(timing.latency_calls, "streamed call")
    if timing.latency_calls < P99_CALLS:
        calls += f" (under {P99_CALLS}, so the slowest stands in for p99)"
    yield "timing", f"{batch}; {calls}; {text.count(evaluation.n_unscored, 'row')} without a score"


def _limits(limits: dict[str, int]) -> str:
    return ", ".join(f"{pool} {size}" for pool, size in sorted(limits.items())) or "no thread pool"


@cache
def _versions() -> str:
    libraries = (f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *libraries])
