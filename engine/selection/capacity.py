"""The rate that each configuration can sustain on each entity: as measured, or projected for an ECU."""

from dataclasses import dataclass

import numpy as np

from engine.ladder.tiers import CPU
from engine.selection.ecu import Ecu
from engine.selection.grid import Flags, Floats, Grid, highest
from engine.selection.question import Mode, Question
from store.errors import UserError


@dataclass(frozen=True, eq=False)
class Capacity:
    """`wps` and `latency_us` are per stream and `[config, entity]`; the others are per configuration.

    `retraining` is the share of the ECU's time that retraining takes, and `share` what it leaves.
    `false_alarms` is per hour, or per 1,000 rows without a clock.
    """

    candidate: Flags
    wps: Floats
    latency_us: Floats
    memory_bytes: Floats
    delay: Floats
    false_alarms: Floats
    retraining: Floats
    share: Floats

    def sustained(self, mode: Mode) -> Floats:
        """The highest feasible τ; 0 where the run failed or is missing."""
        rates = self.wps if mode is Mode.BATCH else np.minimum(self.wps, 1e6 / self.latency_us)
        return np.nan_to_num(rates)

    def broken(self, question: Question) -> dict[str, Flags]:
        """Per limit other than speed, the configurations that break it or cannot show that they keep it."""
        limits = {
            "memory": (self.memory_bytes, question.memory_limit),
            "delay": (self.delay, question.max_delay),
            "false-alarms": (self.false_alarms, question.max_false_alarms),
        }
        over = {name: ~(values <= limit) for name, (values, limit) in limits.items() if limit is not None}
        return over | {"retraining": self.share <= 0}

    def allowed(self, question: Question) -> Flags:
        return np.asarray(self.candidate & ~np.any(list(self.broken(question).values()), axis=0))


def capacity(grid: Grid, question: Question) -> Capacity:
    ecu = question.ecu or Ecu()
    if ecu.host not in (None, grid.host):
        raise UserError(
            f"The slowdowns of {ecu.name} are against {ecu.host}, but these runs are from {grid.host}.",
            "Give that --host, or calibrate again.",
        )
    slowdowns = [ecu.slowdown_of(config.detector) for config in grid.configs]
    batch = np.array([slowdown.batch for slowdown in slowdowns]) * ecu.streams
    latency = np.array([slowdown.latency for slowdown in slowdowns]) * ecu.streams
    # A fit that had more threads than the ECU is taken to have used them all.
    fit_s = highest(grid["fit_s"] * np.maximum(1, grid["fit_threads"] / question.threads))
    retraining = np.nan_to_num(fit_s * batch / (ecu.retrain_s or np.inf))
    share = ecu.cpu_share - retraining
    stretch = 1 / np.where(share > 0, share, np.nan)
    return Capacity(
        candidate=np.array(
            [c.device == CPU and c.threads <= question.threads for c in grid.configs], np.bool_
        ),
        wps=grid["wps"] / (batch * stretch)[:, None],
        latency_us=grid["latency_p99_us"] * (latency * stretch)[:, None],
        memory_bytes=highest(grid["memory_bytes"]) * ecu.streams,
        delay=highest(grid["delay"]),
        false_alarms=_false_alarms(grid, question.alarm_rate),
        retraining=retraining,
        share=share,
    )


def false_alarm_unit(grid: Grid) -> str:
    return "hour" if grid.rate_hz else "1,000 rows"


def _false_alarms(grid: Grid, rate: float) -> Floats:
    rows_per_unit = [3600 * (entity.rate_hz or 0) for entity in grid.entities] if grid.rate_hz else 1000
    units = np.nansum(grid.alarms("healthy_rows", rate) / np.array(rows_per_unit), axis=1)
    counts = np.where(grid.ok, grid.alarms("false_alarms", rate), 0).sum(axis=1)
    return np.asarray(counts / np.where(units > 0, units, np.nan))
