"""A configuration as an answer has it: over all entities, with its verdict."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from engine.ladder.cells import Config
from engine.measure.budget import AlarmSetting
from engine.measure.evidence import Readiness
from engine.selection.alarms import PooledAlarms
from engine.selection.matrix import ResultMatrix

_OF_CONFIG = ("detector", "scale", "runtime", "threads", "device")
_OF_ALARMS = (
    "readiness", "events_caught", "caught_share", "named_share", "false_alarms", "false_alarms_upper",
    "false_alarm_count", "healthy_hours", "rows_to_detect", "worst_flagged_share", "held_out_rows",
)  # fmt: skip


class Verdict(StrEnum):
    FEASIBLE = "feasible"
    BATCH_ONLY = "batch-only"
    OVER_LIMIT = "over-limit"
    TOO_SLOW = "too-slow"
    INCOMPLETE = "incomplete"
    FAILED = "failed"


@dataclass(frozen=True)
class Candidate:
    """Its attributes are the keys of a configuration in `engine select --json`.

    `index` is its row in the matrix. Speed, size and memory are those of the worst entity, and may be
    `projected` for an ECU. `quality` is in the question's `rank_by` metric. In it and in `auc_pr`, entities
    that failed count at chance, and for an accepted one so do those where it is infeasible. `spread` is over
    seeds. `headroom` is how many times slower the hardware could be. `limits` names what a rejected one
    broke. On a microcontroller `memory_bytes` is RAM, `instructions` are counted and `cycles` estimated for a
    sample, and `load` is the share of the core's time that they take at τ.
    """

    matrix: ResultMatrix = field(repr=False, compare=False)
    index: int
    config: Config
    alarms: PooledAlarms | None = field(repr=False)
    alarm_setting: AlarmSetting = field(repr=False)
    tier: str
    verdict: Verdict
    accepted: bool
    reason: str
    limits: tuple[str, ...]
    projected: bool
    coverage: float
    headroom: float
    seeds: int
    noisy: bool
    quality: float | None
    spread: float | None
    auc_pr: float | None
    lift: float | None
    wps: float | None
    latency_p99_us: float | None
    model_bytes: float | None
    memory_bytes: float | None
    delay: float | None
    flash_bytes: float | None = None
    instructions: float | None = None
    cycles: float | None = None
    load: float | None = None

    @property
    def detector(self) -> str:
        return self.config.detector

    @property
    def label(self) -> str:
        return self.matrix.label_of(self.config)

    @property
    def searched(self) -> bool:
        return self.config in self.matrix.searched

    @property
    def overrides(self) -> dict[str, Any]:
        return dict(json.loads(self.config.overrides))

    @property
    def scale(self) -> float:
        return self.config.scale

    @property
    def runtime(self) -> str:
        return self.config.runtime

    @property
    def threads(self) -> int:
        return self.config.threads

    @property
    def device(self) -> str:
        return self.config.device

    @property
    def runs(self) -> dict[str, str]:
        """Per entity, the id of its good run with the lowest seed."""
        return self.matrix.runs(self.index)

    @property
    def kind_auc_pr(self) -> dict[str, float]:
        return self.matrix.kind_auc_pr.get(self.index, {})

    @property
    def rough_suspects(self) -> bool:
        """Whether its C names signals by a rule of its own, to which `named_share` does not apply."""
        costs = self.matrix.firmware
        return bool(costs and costs.rough_suspects[self.index])

    @property
    def failed_on_target(self) -> bool:
        costs = self.matrix.firmware
        return bool(costs and (costs.figures["failed"][self.index] == 1).any())

    @property
    def readiness(self) -> Readiness:
        return self.alarms.evidence.readiness if self.alarms else Readiness.UNPROVEN

    @property
    def events_caught(self) -> int | None:
        return self.alarms.evidence.caught if self.alarms and self.alarms.evidence.faults else None

    @property
    def caught_share(self) -> float | None:
        return self.alarms.evidence.caught_share if self.alarms else None

    @property
    def named_share(self) -> float | None:
        return self.alarms.named_share if self.alarms else None

    @property
    def false_alarms(self) -> float | None:
        return self.alarms.evidence.rate if self.alarms else None

    @property
    def false_alarms_upper(self) -> float | None:
        return self.alarms.evidence.upper if self.alarms else None

    @property
    def false_alarm_count(self) -> int | None:
        return self.alarms.evidence.count if self.alarms else None

    @property
    def healthy_hours(self) -> float | None:
        return self.alarms.evidence.hours if self.alarms else None

    @property
    def rows_to_detect(self) -> float | None:
        return self.alarms.rows_to_detect if self.alarms else None

    @property
    def worst_flagged_share(self) -> float | None:
        return self.alarms.worst_flagged_share if self.alarms else None

    @property
    def held_out_rows(self) -> float | None:
        return self.alarms.held_out_rows if self.alarms else None

    def as_json(self) -> dict[str, Any]:
        own = [
            name
            for name in vars(self)
            if name not in ("matrix", "index", "config", "alarms", "alarm_setting")
        ]
        return {
            name: getattr(self, name)
            for name in (*_OF_CONFIG, "overrides", "searched", *own, *_OF_ALARMS, "kind_auc_pr")
        }
