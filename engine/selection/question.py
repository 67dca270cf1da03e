"""The engineer's question, and how its numbers may be written."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum

from engine import text
from engine.measure.alarms import ALARM_RATES, DEFAULT_ALARM_RATE
from engine.selection.ecu import Ecu
from store.errors import UserError

REFERENCE_TAU = 500.0
"""A CAN signal with a 2 ms period."""


class Mode(StrEnum):
    STREAM = "stream"
    BATCH = "batch"


class Metric(StrEnum):
    AUC_PR = "auc_pr"
    AUC_ROC = "auc_roc"
    VUS_PR = "vus_pr"
    VUS_ROC = "vus_roc"

    @property
    def label(self) -> str:
        return self.upper().replace("_", "-")


@dataclass(frozen=True)
class Question:
    """`max_delay` is in rows; `max_false_alarms` is per hour, or per 1,000 rows without a clock."""

    dataset: str
    host: str
    tau: float = REFERENCE_TAU
    threads: int = 1
    mode: Mode = Mode.STREAM
    min_coverage: float = 1.0
    rank_by: Metric = Metric.AUC_PR
    alarm_rate: float = DEFAULT_ALARM_RATE
    max_memory: float | None = None
    max_delay: float | None = None
    max_false_alarms: float | None = None
    ecu: Ecu | None = None

    def __post_init__(self) -> None:
        if not 0 < self.tau < math.inf:
            raise UserError(f"The target rate τ must be above 0, not {self.tau:g}.")
        if self.threads < 1:
            raise UserError(f"The thread budget must be at least 1, not {self.threads}.")
        if self.ecu and self.threads > self.ecu.threads:
            raise UserError(
                f"The thread budget is {self.threads}, but {self.ecu.name} has {self.ecu.threads}."
            )
        if not 0 < self.min_coverage <= 1:
            raise UserError(f"--min-coverage is a share above 0 and at most 1, not {self.min_coverage:g}.")
        if self.alarm_rate not in ALARM_RATES:
            listed = ", ".join(f"{rate:g}" for rate in ALARM_RATES)
            raise UserError(f"Runs store alarms at the rates {listed}.", "`engine export` takes any other.")
        for name in ("max_memory", "max_delay", "max_false_alarms"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise UserError(f"--{name.replace('_', '-')} must be a number, 0 or more.")

    @property
    def target(self) -> str:
        return f"τ = {text.number(self.tau)}/s ({text.duration(1 / self.tau)})"

    @property
    def memory_limit(self) -> float | None:
        limits = (self.max_memory, self.ecu.memory_bytes if self.ecu else None)
        return min((limit for limit in limits if limit is not None), default=None)

    def describe(self, with_target: bool = True) -> str:
        what = f"{self.dataset} at {self.target}" if with_target else self.dataset
        where = f"projected for {self.ecu.name} from {self.host}" if self.ecu else f"on {self.host}"
        return f"{what}, {text.count(self.threads, 'thread')}, {self.mode} mode, {where}"


_PERIODS = {"ns": 1e9, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e3, "s": 1.0, "min": 1 / 60}
_RATE = re.compile(r"([kKMG]?)(?i:hz|/s)?")
_MULTIPLES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}


def parse_tau(written: str) -> float:
    """Windows per second, from a rate (`500`, `50k`, `1kHz`) or a period (`2ms`)."""
    value, unit = text.split_quantity(written)
    if rate := _RATE.fullmatch(unit):
        tau = value * _MULTIPLES[rate[1]]
    else:
        tau = _PERIODS.get(unit.lower(), math.nan) / value if value else 0
    if not 1e-9 <= tau <= 1e15:
        raise UserError(
            f"τ must be a rate or a period above 0, not {written!r}.", "Write it as 500, 50k, 1kHz or 2ms."
        )
    return tau


def parse_delay(written: str, tau: float) -> float:
    """Rows, from a number of rows or from a time at the rate `tau`."""
    value, unit = text.split_quantity(written)
    rows = value if unit in ("", "rows") else round(value / _PERIODS.get(unit.lower(), math.nan) * tau, 9)
    if not rows >= 0:
        raise UserError(
            f"Cannot read the delay {written!r}.", "Give rows, such as 10, or a time, such as 50ms."
        )
    return rows
