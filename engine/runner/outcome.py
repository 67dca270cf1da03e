"""Turns what the workers reported about one cell into its row and its audit events."""

import json
import platform
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata

import msgspec

from engine import text
from engine.ladder.cells import detector_version
from engine.ladder.jobs import Blob, Fitted, Job, Task
from engine.ladder.scaling import Change, final_params
from engine.runner.messages import Measured, Stopped
from engine.runtime.timing import P99_CALLS
from store.records import AuditEvent, Run, Status

_LIBRARIES = ("ecolad", "numpy", "onnxruntime", "torch", "scikit-learn", "pyod")


@dataclass(frozen=True)
class Outcome:
    run: Run
    events: list[AuditEvent]


def outcome(
    job: Job,
    task: Task,
    changes: list[Change],
    fit: Fitted | None,
    used: Fitted | None,
    end: Measured | Stopped,
) -> Outcome:
    """`fit` is the float model, which later runs may reuse; `used` is the one that was measured."""
    cell, config = task.cell, task.cell.config
    run = Run(
        run_id=task.run_id,
        dataset=cell.dataset,
        entity=cell.entity,
        entity_hash=task.entity.entity_hash,
        detector=config.detector,
        version=detector_version(config.detector),
        overrides=config.overrides,
        params=json.dumps(final_params(changes)),
        changes=msgspec.json.encode(changes).decode(),
        tier=cell.tier,
        scale=config.scale,
        threads=config.threads,
        device=config.device,
        runtime=config.runtime,
        seed=cell.seed,
        host=job.host.name,
        cores=job.host.cores,
        status=Status.OK,
        anomaly_rate=task.entity.anomaly_rate,
        fit_key=job.fit_key,
    )
    log = _parameter_events(changes) + [("versions", f"{config.detector} {run.version}, {_versions()}")]  # noqa: RUF005
    if fit:
        own = (used or fit).blobs
        shared = {f"float {purpose}": name for purpose, name in fit.blobs.items() if own.get(purpose) != name}
        run = replace(
            run, fit_s=fit.fit_s, fit_threads=fit.threads, delay=fit.delay, parameters=fit.parameters,
            fitted=msgspec.json.encode(fit).decode(), blobs=own | shared,
        )  # fmt: skip
        log.append(
            ("threads", f"fitted on {fit.device}: requested {fit.threads}; observed {_limits(fit.limits)}")
        )
    what = f"{config.label} on {cell.dataset}/{cell.entity}, {cell.tier}, seed {cell.seed}"
    if isinstance(end, Stopped):
        run = replace(run, status=end.status, reason=end.reason)
        log.append((end.status.value, f"{what}: {end.reason}\n{end.trace}".strip()))
    else:
        assert fit
        run = _with_measurements(run, fit, end)
        log += [*_timing_events(run, end), (Status.OK.value, f"{what}: {summary(run)}")]
    return Outcome(run, [AuditEvent(cell.dataset, task.run_id, event, detail) for event, detail in log])


def summary(run: Run) -> str:
    if run.status is not Status.OK:
        return f"{run.status}: {run.reason}"
    quality = run.reason or f"AUC-PR {text.quality(run.auc_pr)}"
    return f"{quality}, {text.rate(run.wps)} windows/s, p99 {text.micros(run.latency_p99_us)}"


def _with_measurements(run: Run, fit: Fitted, measured: Measured) -> Run:
    timing = measured.timing
    same_cap = (fit.threads, fit.device) == (run.threads, run.device)
    run = replace(
        run,
        reason=measured.unjudged,
        alarms=measured.alarms,
        n_scored=timing.n_scored,
        n_unscored=measured.n_unscored,
        infer_s=timing.infer_s,
        infer_spread=timing.spread,
        timed_s=timing.timed_s,
        wps=timing.wps,
        e2e_wps=timing.n_scored / (fit.fit_s + timing.infer_s) if same_cap else None,
        latency_p50_us=timing.latency_p50_us,
        latency_p99_us=timing.latency_p99_us,
        latency_max_us=timing.latency_max_us,
        latency_calls=timing.latency_calls,
        noisy=timing.noisy,
        cpu_ratio=timing.cpu_ratio,
        model_bytes=measured.model_bytes,
        memory_bytes=measured.memory_bytes,
        blobs=run.blobs | {Blob.SCORES: measured.scores},
    )
    return replace(run, **vars(measured.quality)) if measured.quality else run


def _parameter_events(changes: list[Change]) -> list[tuple[str, str]]:
    log = []
    for change in changes:
        name = f"{change.name} ({change.role or 'no role'})"
        if change.role:
            log.append(
                (
                    "scaling",
                    f"{name}: baseline {change.baseline}, scaled {change.scaled}, final {change.final}",
                )
            )
        if change.reason:
            log.append(("repair", f"{name}: {change.scaled} → {change.final}, since it {change.reason}"))
    return log


def _timing_events(run: Run, measured: Measured) -> list[tuple[str, str]]:
    timing = measured.timing
    threads = (
        f"requested {run.threads}; observed {_limits(measured.limits)}; CPU ratio {timing.cpu_ratio:.2f}"
    )
    batch = text.count(timing.blocks, "block")
    if timing.spread is not None:
        batch += f" with a spread of {text.percent(timing.spread)}"
    batch += " (noisy)" * timing.noisy
    calls = text.count(timing.latency_calls, "streamed call")
    if timing.latency_calls < P99_CALLS:
        calls += f" (under {P99_CALLS}, so the slowest stands in for p99)"
    return [
        ("threads", f"scored on {run.device}: {threads}"),
        ("timing", f"{batch}; {calls}; {text.count(measured.n_unscored, 'row')} without a score"),
    ]


def _limits(limits: dict[str, int]) -> str:
    return ", ".join(f"{pool} {size}" for pool, size in sorted(limits.items())) or "no thread pool"


@cache
def _versions() -> str:
    libraries = (f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *libraries])
