"""The rate that each configuration can sustain on each entity: as measured, or projected for an ECU."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.ladder.tiers import CPU
from engine.selection.alarms import PooledAlarms, pool
from engine.selection.ecu import Ecu
from engine.selection.limits import CEILINGS, RETRAINING, Limit
from engine.selection.matrix import Flags, Floats, ResultMatrix, highest
from engine.selection.question import Mode, Question
from store.errors import UserError


@dataclass(frozen=True, eq=False)
class Capacity:
    """`wps` and `latency_us` are per stream and `[config, entity]`; the others are per configuration.

    `retraining` is the share of the ECU's time that retraining takes, and `share` what it leaves.
    `false_alarms` is per hour, or per 1,000 rows without a clock. Only a microcontroller has `flash_bytes`,
    which are the weights' where nothing was compiled, `instructions` and `cycles`.
    """

    candidate: Flags
    wps: Floats
    latency_us: Floats
    memory_bytes: Floats
    delay: Floats
    alarms: list[PooledAlarms | None]
    false_alarms: Floats
    retraining: Floats
    share: Floats
    flash_bytes: Floats
    instructions: Floats
    cycles: Floats

    def sustained(self, mode: Mode) -> Floats:
        """The highest feasible τ; 0 where the run failed or is missing."""
        rates = self.wps if mode is Mode.BATCH else np.minimum(self.wps, 1e6 / self.latency_us)
        return np.nan_to_num(rates)


def broken(rates: Capacity, question: Question) -> dict[Limit, Flags]:
    """Per limit other than speed, the configurations that break it or cannot show that they keep it."""
    over: dict[Limit, Flags] = {
        ceiling: ~(getattr(rates, ceiling.figure) <= bound)
        for ceiling in CEILINGS
        if (bound := question.limits.get(ceiling.option.key)) is not None
    }
    return over | {RETRAINING: rates.share <= 0}


def allowed_by(rates: Capacity, question: Question) -> Flags:
    return np.asarray(rates.candidate & ~np.any(list(broken(rates, question).values()), axis=0))


def capacity(matrix: ResultMatrix, question: Question) -> Capacity:
    ecu = question.ecu or Ecu()
    if ecu.host not in (None, matrix.host):
        raise UserError(
            f"The slowdowns of {ecu.name} are against {ecu.host}, but these runs are from {matrix.host}.",
            "Give that --host, or calibrate again.",
        )
    slowdowns = [ecu.slowdown_of(config.detector) for config in matrix.configs]
    batch = np.array([slowdown.batch for slowdown in slowdowns]) * ecu.streams
    latency = np.array([slowdown.latency for slowdown in slowdowns]) * ecu.streams
    # A fit that had more threads than the ECU is taken to have used them all.
    fit_s = highest(matrix["fit_s"] * np.maximum(1, matrix["fit_threads"] / question.threads))
    retraining = np.nan_to_num(fit_s * batch / (ecu.retrain_s or np.inf))
    share = ecu.cpu_share - retraining
    stretch = 1 / np.where(share > 0, share, np.nan)
    candidate = np.zeros(len(matrix.configs), np.bool_)
    for at in matrix.representatives.values():
        candidate[at] = matrix.configs[at].device == CPU and matrix.configs[at].threads <= question.threads
    alarms = pool(matrix.dataset, matrix.entities, matrix.alarms, matrix.ok, question.alarm_setting.budget)
    nothing = np.full(len(matrix.configs), np.nan)
    on_host = Capacity(
        candidate=candidate,
        wps=matrix["wps"] / (batch * stretch)[:, None],
        latency_us=matrix["latency_p99_us"] * (latency * stretch)[:, None],
        memory_bytes=highest(matrix["memory_bytes"]) * ecu.streams,
        delay=highest(matrix["delay"]),
        alarms=alarms,
        false_alarms=np.array([each and each.evidence.rate for each in alarms], np.float64),
        retraining=retraining,
        share=share,
        flash_bytes=nothing,
        instructions=nothing,
        cycles=nothing,
    )
    return _on_target(on_host, matrix.firmware.figures, ecu) if ecu.target and matrix.firmware else on_host


def _on_target(rates: Capacity, costs: Mapping[str, Floats], ecu: Ecu) -> Capacity:
    """Streams share the code, and each has a state."""
    assert ecu.clock_hz
    ratio = ecu.cycles_per_instruction
    cycles = costs["instructions"] * ratio if ratio else costs["cycles"]
    wps = ecu.clock_hz * ecu.cpu_share / ecu.streams / cycles
    rough = (costs["rough_suspects"] == 1).any(axis=1)
    return replace(
        rates,
        alarms=[
            replace(each, named_share=None) if each and unmeasured else each
            for each, unmeasured in zip(rates.alarms, rough, strict=True)
        ],
        wps=wps,
        latency_us=1e6 / wps,
        memory_bytes=highest(costs["ram_bytes"]) * ecu.streams,
        flash_bytes=highest(np.fmax(costs["flash_bytes"], costs["weight_bytes"])),
        instructions=highest(costs["instructions"]),
        cycles=highest(cycles),
    )
