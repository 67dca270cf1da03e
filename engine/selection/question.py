"""The engineer's question."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import msgspec

from engine import text
from engine.mcu.targets import TARGETS, Target
from engine.measure.budget import AlarmSetting
from engine.selection.ecu import Ecu

REFERENCE_TAU = 500.0
"""A CAN signal with a 2 ms period: the target for a recording without a clock."""


class Mode(StrEnum):
    STREAM = "stream"
    BATCH = "batch"


class Metric(StrEnum):
    AUC_PR = "auc_pr"
    AUC_ROC = "auc_roc"
    VUS_PR = "vus_pr"
    VUS_ROC = "vus_roc"
    RANGE_F1 = "range_f1"
    AFFILIATION_F1 = "affiliation_f1"
    CAUGHT = "caught"

    @property
    def label(self) -> str:
        if self is Metric.CAUGHT:
            return "share caught"
        return self.replace("_f1", "-F1") if self.endswith("_f1") else self.upper().replace("_", "-")


@dataclass(frozen=True)
class Question:
    """`limits` are by their keyword, such as `max_memory`, with those of the ECU's profile among them."""

    dataset: str
    host: str
    tau: float = REFERENCE_TAU
    threads: int = 1
    mode: Mode = Mode.STREAM
    min_coverage: float = 1.0
    rank_by: Metric = Metric.AUC_PR
    alarm_rate: float | None = None
    limits: dict[str, float | None] = field(default_factory=dict)
    ecu: Ecu | None = None

    def __getattr__(self, name: str) -> float | None:
        """Each limit is an attribute too, as it is a key of the JSON."""
        try:
            limit: float | None = vars(self)["limits"][name]
        except KeyError:
            raise AttributeError(name) from None
        return limit

    @property
    def alarm_setting(self) -> AlarmSetting:
        return AlarmSetting.of(self.limits.get("max_false_alarms"), self.alarm_rate)

    @property
    def projected(self) -> bool:
        return bool(self.ecu and self.ecu.has_speed)

    @property
    def target(self) -> Target | None:
        """The microcontroller that it is about, if any."""
        return TARGETS[self.ecu.target] if self.ecu and self.ecu.target else None

    @property
    def most_flash(self) -> float:
        """Of weights, for a model to be worth compiling."""
        assert self.target
        return self.limits.get("max_flash") or self.target.most_flash

    @property
    def most_cycles(self) -> float | None:
        """For a sample of one stream."""
        ecu = self.ecu
        return ecu.clock_hz * ecu.cpu_share / ecu.streams / self.tau if ecu and ecu.clock_hz else None

    @property
    def tau_text(self) -> str:
        return f"τ = {text.number(self.tau)}/s ({text.duration(1 / self.tau)})"

    def describe(self, with_tau: bool = True) -> str:
        what, where = f"{self.dataset} at {self.tau_text}" if with_tau else self.dataset, f"on {self.host}"
        if self.ecu and self.target:
            clock, share = text.hertz(self.ecu.clock_hz), text.percent(self.ecu.cpu_share)
            return f"{what}, on {self.ecu.name}: {share} of a {self.target.core} at {clock}"
        if self.ecu and self.projected:
            where = f"projected for {self.ecu.name} from {self.host}"
        elif self.ecu:
            where += f", within the limits of {self.ecu.name}"
        return f"{what}, {text.count(self.threads, 'thread')}, {self.mode} mode, {where}"

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        limits: dict[str, Any] = fields.pop("limits")
        return fields | limits
