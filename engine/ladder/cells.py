"""What can be run: a configuration, and a cell of it on one entity with one seed."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from engine import backends
from engine.detectors import registry
from engine.detectors.spec import Params, Runtime, of_member
from engine.ladder.holdout import held_out_count
from engine.ladder.scaling import baseline, scale_params
from engine.ladder.tiers import CPU
from store.records import Change, EntityRecord, Trial

NO_OVERRIDES = "{}"
_PROTOCOL_VERSION = 1
"""Raise this when a change to the scorer, the quantiser or the metrics changes stored scores or quality."""
EVALUATION_VERSION = 2
"""Raise this when alarms are chosen or counted in another way. Runs then keep their ids, fits and costs."""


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
    def of(cls, record: Any) -> Config:
        """The configuration of any stored record that has these fields."""
        return cls(
            record.detector, record.overrides, record.scale, record.runtime, record.threads, record.device
        )

    @classmethod
    def of_trial(cls, trial: Trial) -> Config:
        return cls(trial.detector, trial.overrides, trial.scale, trial.runtime)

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
        if not backends.is_default(self.runtime):
            details.append(self.runtime)
        if self.device != CPU:
            details.append(self.device)
        return f"{self.variant} ({', '.join(details)})"

    @property
    def name(self) -> str:
        """The variant, and any runtime but the usual one."""
        return self.variant if backends.is_default(self.runtime) else f"{self.variant} {self.runtime}"

    @property
    def short_label(self) -> str:
        return f"{self.name} s={self.scale:g}" + (f" {self.threads}t" if self.threads > 1 else "")

    def is_within(self, threads: int) -> bool:
        """Whether an ECU with this thread budget could run it."""
        return self.device == CPU and self.threads <= threads

    @property
    def fit_threads(self) -> int:
        return 1 if registry.find(self.detector).serial else self.threads

    @property
    def made_from(self) -> list[Config]:
        """The configurations whose fits it can use: an ensemble's members, or itself before smoothing."""
        detector, overrides = registry.find(self.detector), json.loads(self.overrides)
        sources = [(member, of_member(member, overrides)) for member in detector.members]
        if overrides.pop("smooth", None) is not None and not detector.refit and not sources:
            sources = [(detector, overrides)]
        return [replace(self, detector=each.name, overrides=encode_overrides(own)) for each, own in sources]

    def changes(self, rows: int, signals: int) -> list[Change]:
        """Every parameter on its way to this scale, for a fit on so many rows and signals."""
        detector = registry.find(self.detector)
        base = baseline(detector, json.loads(self.overrides), signals)
        return scale_params(detector, base, self.scale, rows, signals)

    def changes_on(self, entity: EntityRecord) -> list[Change]:
        rows = entity.train_rows
        return self.changes(rows - held_out_count(rows) * holds_out(self.detector, entity), entity.n_signals)


def holds_out(detector: str, entity: EntityRecord) -> bool:
    """Whether the shipped model has to leave some training rows unseen, to stand in for a validation part."""
    return not (entity.validation_blob or registry.find(detector).refit)


@dataclass(frozen=True)
class Cell:
    dataset: str
    entity: str
    config: Config
    tier: str
    seed: int = 0

    @classmethod
    def of(cls, dataset: str, run: Any) -> Cell:
        """The cell that a stored run, or its summary, came from."""
        return cls(dataset, run.entity, Config.of(run), run.tier, run.seed)

    def run_id(self, entity_hash: str, host: str) -> str:
        config = self.config
        model = config.detector, detector_version(config.detector), config.overrides, config.scale, self.seed
        return digest(self.dataset, entity_hash, model, config.runtime, config.device, config.threads, host)


def encode_overrides(overrides: Params) -> str:
    return json.dumps(overrides, sort_keys=True)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@cache
def detector_version(name: str) -> str:
    """Covers the defaults and their roles too, so that changing one cannot leave stale runs in use."""
    detector = registry.find(name)
    defaults: list[object] = [(param.name, param.default, param.role) for param in detector.params]
    defaults += [(member.name, detector_version(member.name), None) for member in detector.members]
    return f"{_PROTOCOL_VERSION}.{detector.version}.{digest(defaults)[:6]}"


def is_outdated(detector: str, version: str) -> bool:
    """The runs of a detector that is not installed here cannot be told from current ones."""
    return registry.is_installed(detector) and detector_version(detector) != version
