"""A dataset's runs on one kind of host, as arrays of configurations by entities with seeds averaged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.source import Fit, LabelOrigin
from engine.ladder.cells import EVALUATION_VERSION, NO_OVERRIDES, Config
from engine.ladder.tiers import Tier
from engine.selection.question import Metric
from store.records import DatasetRecord, EntityRecord, Search, Trial

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Variant = tuple[str, str, str]
"""A detector, its overrides and its runtime."""

FEW_ENTITIES = 5
"""With fewer entities than this, the bootstrap also resamples each one's fault events."""
_CHANCE = {Metric.AUC_ROC: 0.5, Metric.VUS_ROC: 0.5, Metric.AFFILIATION_F1: 2 / 3}
"""Flagging every row gives an affiliation precision of about a half, and a recall of 1."""


@dataclass(frozen=True, eq=False)
class FirmwareCosts:
    """On one target: stored `figures` as `[config, entity]` arrays, and per config why it has none."""

    figures: Mapping[str, Floats]
    reasons: dict[int, str]

    @cached_property
    def too_heavy(self) -> Flags:
        """Where the weights alone kept it from being compiled."""
        return np.asarray(
            (self.figures["failed"] == 0)
            & np.isnan(self.figures["cycles"])
            & (self.figures["weight_bytes"] >= 0)
        )

    @cached_property
    def rough_suspects(self) -> Flags:
        return np.asarray((self.figures["rough_suspects"] == 1).any(axis=1))

    def lacking(self, ok: Flags) -> Flags:
        return ok & np.isnan(self.figures["failed"])


@dataclass(frozen=True, eq=False)
class ResultMatrix:
    """`matrix[name]` is a `[config, entity]` array of that figure, NaN where it was not measured.

    `alarms` has the same for one alarm setting, and `run_ids` the good run with the lowest seed, or "".
    `event_auc_pr` has one `[config, event]` array per entity, and is filled only for few entities.
    `expected` are the variants that a complete answer has at every scale, `runnable` those that are
    installed, and `models` tells, by detector, overrides and scale, which of them come to the same final
    parameters. `outdated` names the detectors that have runs of another version, which are left out. With
    `firmware`, it is for a question about a microcontroller, to which the host's timings do not matter.
    """

    dataset: DatasetRecord
    entities: list[EntityRecord]
    host: str
    cores: int
    configs: list[Config]
    tiers: list[str]
    figures: Mapping[str, Floats]
    alarms: Mapping[str, Floats]
    run_ids: NDArray[Any]
    reasons: dict[int, str]
    kind_auc_pr: dict[int, dict[str, float]]
    event_auc_pr: list[Floats]
    event_lengths: list[Floats]
    expected: list[Variant]
    runnable: frozenset[Variant]
    models: Mapping[tuple[str, str, float], str]
    outdated: list[str]
    searches: list[tuple[Search, list[Trial]]]
    firmware: FirmwareCosts | None = None

    def __getitem__(self, name: str) -> Floats:
        if name == Metric.CAUGHT:
            return self.alarms["caught"] / np.where(self.judged, self.faults, np.nan)
        return self.figures[name]

    def spread(self, metric: Metric) -> Floats:
        """Per configuration, over seeds. Alarms are those of one seed, and have none."""
        return mean(self["wps"] * np.nan if metric is Metric.CAUGHT else self[f"{metric}_spread"])

    def runs(self, index: int) -> dict[str, str]:
        return {
            entity.name: run for entity, run in zip(self.entities, self.run_ids[index], strict=True) if run
        }

    def model_of(self, config: Config) -> tuple[object, ...]:
        """Equal for configurations that differ in name only."""
        model = self.models[config.detector, config.overrides, config.scale]
        return config.detector, model, config.runtime, config.threads, config.device

    @cached_property
    def searched(self) -> dict[Config, int]:
        """The trial's number, of each configuration that only a search has run."""
        own = {config for config, tier in zip(self.configs, self.tiers, strict=True) if tier == Tier.SEARCHED}
        trials = (trial for _, finalists in self.searches for trial in finalists)
        return {config: trial.number for trial in trials if (config := Config.of_trial(trial)) in own}

    def name_of(self, config: Config) -> str:
        """A searched configuration has too many settings to be named by them."""
        if config not in self.searched:
            return config.name
        return f"{replace(config, overrides=NO_OVERRIDES).name} #{self.searched[config]}"

    def label_of(self, config: Config, short: bool = False) -> str:
        if config in self.searched:
            return self.name_of(config) + " (searched)" * (not short)
        return config.short_label if short else config.label

    @cached_property
    def representatives(self) -> dict[tuple[object, ...], int]:
        """For each model, the configuration that stands for it: the most complete, at the highest scale."""
        settled, ran = self.settled.sum(axis=1).tolist(), self.ran.sum(axis=1).tolist()

        def merit(at: int) -> tuple[float, ...]:
            return ran[at], settled[at], -len(self.configs[at].overrides), self.configs[at].scale

        return {self.model_of(self.configs[at]): at for at in sorted(range(len(self.configs)), key=merit)}

    @cached_property
    def ran(self) -> Flags:
        """Whether there is a run of any status."""
        return ~np.isnan(self["seeds"])

    @cached_property
    def ok(self) -> Flags:
        return self["seeds"] > 0

    @cached_property
    def disturbed(self) -> Flags:
        return (self["noisy"] > 0) & (self.firmware is None)

    @cached_property
    def settled(self) -> Flags:
        """Whether there is a run, with nothing in it to be done again."""
        return self.ran & ~self.disturbed & ~(self["evaluation_version"] < EVALUATION_VERSION)

    @cached_property
    def anomaly_rates(self) -> Floats:
        return anomaly_rates_of(self.entities)

    @cached_property
    def judged(self) -> Flags:
        """The entities whose test part has both classes. Only they have a quality."""
        return ~np.isnan(self.anomaly_rates)

    @cached_property
    def faults(self) -> Floats:
        return np.array([entity.n_events for entity in self.entities], dtype=np.float64)

    @cached_property
    def events(self) -> int:
        return int(self.faults[self.judged].sum())

    @property
    def label_origin(self) -> LabelOrigin:
        return LabelOrigin(self.dataset.label_origin)

    @cached_property
    def rate_hz(self) -> float | None:
        return own_rate(self.entities)

    def chance(self, metric: Metric = Metric.AUC_PR) -> Floats:
        return chance_of(metric, self.anomaly_rates)

    def counted(self, metric: Metric, usable: Flags) -> Floats:
        """The metric where `usable`, chance where the run is not, and NaN where there is no run."""
        return np.where(usable, self[metric], np.where(self.ran, self.chance(metric), np.nan))

    def weights(self, metric: Metric) -> Floats:
        return entity_weights(self.dataset, self.faults, metric)

    def average(self, values: Floats, metric: Metric) -> Floats:
        return mean(values, self.weights(metric))

    def quality(self, metric: Metric, usable: Flags) -> Floats:
        return self.average(self.counted(metric, usable), metric)


def anomaly_rates_of(entities: list[EntityRecord]) -> Floats:
    return np.array([entity.anomaly_rate for entity in entities], dtype=np.float64)


def chance_of(metric: Metric, anomaly_rates: Floats) -> Floats:
    if metric in (Metric.AUC_PR, Metric.VUS_PR):
        return anomaly_rates
    return np.where(np.isnan(anomaly_rates), np.nan, _CHANCE.get(metric, 0))


def own_rate(entities: list[EntityRecord]) -> float | None:
    """The recording's own rate, which is the natural τ: that of its fastest entity."""
    rates = [entity.rate_hz for entity in entities if entity.rate_hz]
    return max(rates) if len(rates) == len(entities) else None


def entity_weights(dataset: DatasetRecord, faults: Floats, metric: Metric) -> Floats:
    """The drives of a fleet, and any entity's share caught, weigh by their faults; other entities alike."""
    by_faults = metric is Metric.CAUGHT or dataset.fit == Fit.FLEET
    return faults if by_faults else np.ones(len(faults))


def mean(values: Floats, weights: Floats | float = 1.0) -> Floats:
    """Along the last axis, leaving NaN out, and NaN where nothing is left."""
    total = (~np.isnan(values) * weights).sum(axis=-1)
    return np.asarray(np.nansum(values * weights, axis=-1) / np.where(total, total, np.nan))


def highest(values: Floats) -> Floats:
    return np.asarray(np.fmax.reduce(values, axis=-1, initial=np.nan))


def lowest(values: Floats) -> Floats:
    return np.asarray(np.fmin.reduce(values, axis=-1, initial=np.nan))


def optional(value: float | np.floating | Floats) -> float | None:
    return None if np.isnan(value) else float(value)


def optionals(values: Floats) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]
