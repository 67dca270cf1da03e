"""The rate that each configuration can sustain on each entity: as measured, or projected for an ECU."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np

from engine.mcu.targets import cycles_of
from engine.selection.alarms import PooledAlarms, pool
from engine.selection.ecu import Ecu
from engine.selection.limits import CEILINGS, RETRAINING, Limit
from engine.selection.matrix import FirmwareCosts, Flags, Floats, ResultMatrix, highest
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
        return self._sustained[mode]

    @cached_property
    def _sustained(self) -> dict[Mode, Floats]:
        streamed = np.minimum(self.wps, 1e6 / self.latency_us)
        return {Mode.BATCH: np.fmax(self.wps, 0), Mode.STREAM: np.fmax(streamed, 0)}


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
    slowdowns = list(map(cache(ecu.slowdown_of), (config.detector for config in matrix.configs)))
    batch = np.array([slowdown.batch for slowdown in slowdowns]) * ecu.streams
    latency = np.array([slowdown.latency for slowdown in slowdowns]) * ecu.streams
    # A fit that had more threads than the ECU is taken to have used them all.
    fit_s = highest(matrix["fit_s"] * np.maximum(1, matrix["fit_threads"] / question.threads))
    retraining = np.nan_to_num(fit_s * batch / (ecu.retrain_s or np.inf))
    share = ecu.cpu_share - retraining
    stretch = 1 / np.where(share > 0, share, np.nan)
    candidate = np.zeros(len(matrix.configs), np.bool_)
    for at in matrix.representatives.values():
        candidate[at] = matrix.configs[at].is_within(question.threads)
    alarms = _pooled(matrix, question.alarm_setting.budget)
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
    return _on_target(on_host, matrix.firmware, ecu) if ecu.target and matrix.firmware else on_host


@lru_cache(maxsize=1)
def _pooled(matrix: ResultMatrix, budget: float) -> list[PooledAlarms | None]:
    """Kept, since it takes long for thousands of configurations and is the same at every τ."""
    return pool(matrix.dataset, matrix.entities, matrix.alarms, matrix.ok, budget)


def _on_target(rates: Capacity, firmware: FirmwareCosts, ecu: Ecu) -> Capacity:
    """Streams share the code, and each has a state."""
    assert ecu.clock_hz
    costs = firmware.figures
    cycles = cycles_of(costs["instructions"], costs["cycles"], ecu.cycles_per_instruction)
    wps = ecu.clock_hz * ecu.cpu_share / ecu.streams / cycles
    return replace(
        rates,
        alarms=[
            replace(each, named_share=None) if each and unmeasured else each
            for each, unmeasured in zip(rates.alarms, firmware.rough_suspects, strict=True)
        ],
        wps=wps,
        latency_us=1e6 / wps,
        memory_bytes=highest(costs["ram_bytes"]) * ecu.streams,
        flash_bytes=highest(np.fmax(costs["flash_bytes"], costs["weight_bytes"])),
        instructions=highest(costs["instructions"]),
        cycles=highest(cycles),
    )
