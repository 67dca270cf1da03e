"""What can be run: a configuration, and a cell of it on one entity with one seed."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from engine.detectors import registry
from engine.detectors.spec import Params, Runtime
from engine.ladder.scaling import baseline
from engine.ladder.tiers import CPU

NO_OVERRIDES = "{}"
_PROTOCOL_VERSION = 1
"""Raise this when a change to the scorer, the quantiser, the timing or the metrics outdates stored runs."""


@dataclass(frozen=True, order=True)
class Config:
    """What a fleet ships. `overrides` is JSON: the baseline parameters that differ from the defaults."""

    detector: str
    overrides: str = NO_OVERRIDES
    scale: float = 1.0
    runtime: str = Runtime.ONNX.value
    threads: int = 1
    device: str = CPU

    @classmethod
    def of(cls, record: Any) -> "Config":
        """The configuration of any stored record that has these fields."""
        return cls(
            record.detector, record.overrides, record.scale, record.runtime, record.threads, record.device
        )

    @property
    def settings(self) -> list[str]:
        return [f"{name}={json.dumps(value)}" for name, value in json.loads(self.overrides).items()]

    @property
    def variant(self) -> str:
        """The detector with its overrides, such as `hbos bins=20`."""
        return self.detector if self.overrides == NO_OVERRIDES else " ".join([self.detector, *self.settings])

    @property
    def label(self) -> str:
        details = [f"s = {self.scale:g}"]
        if self.threads > 1:
            details.append(f"{self.threads} threads")
        if self.runtime not in (Runtime.ONNX, Runtime.PYOD):
            details.append(self.runtime)
        if self.device != CPU:
            details.append(self.device)
        return f"{self.variant} ({', '.join(details)})"

    @property
    def baseline(self) -> dict[str, Any]:
        return baseline(registry.find(self.detector), json.loads(self.overrides))


@dataclass(frozen=True)
class Cell:
    dataset: str
    entity: str
    config: Config
    tier: str
    seed: int = 0

    @classmethod
    def of(cls, dataset: str, run: Any) -> "Cell":
        """The cell that a stored run, or its summary, came from."""
        return cls(dataset, run.entity, Config.of(run), run.tier, run.seed)


def encode_overrides(overrides: Params) -> str:
    return json.dumps(overrides, sort_keys=True)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@cache
def detector_version(name: str) -> str:
    """Covers the defaults and their roles too, so that changing one cannot leave stale runs in use."""
    detector = registry.find(name)
    defaults = [(param.name, param.default, param.role) for param in detector.params]
    return f"{_PROTOCOL_VERSION}.{detector.version}.{digest(defaults)[:6]}"
