"""A dataset's runs on one kind of host, as arrays of configurations by entities with seeds averaged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.source import LabelOrigin
from engine.detectors import registry
from engine.ladder.cells import Config, detector_version
from engine.measure.alarms import ALARM_RATES
from engine.selection.question import Metric
from engine.selection.runs import source_problem
from store.errors import UserError
from store.records import DatasetRecord, EntityRecord
from store.snapshot import Snapshot

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

FEW_ENTITIES = 5
"""With fewer entities than this, the bootstrap also resamples each one's fault events."""

_MEANS = ("wps", "e2e_wps", "latency_p99_us", "model_bytes", "memory_bytes", "delay", "fit_s")
_ALARM_MEANS = ("caught", "rows_to_detect", "false_alarms", "flagged_rows", "healthy_rows", "held_out_rows")
_ROC = (Metric.AUC_ROC, Metric.VUS_ROC)
# A seed that failed counts at chance, or a detector that collapses now and then would look flawless.
_FAILED = "status = 'failed' AND anomaly_rate > 0"
_QUALITY = {
    metric: f"if({_FAILED}, {0.5 if metric in _ROC else 'anomaly_rate'}, {metric})" for metric in Metric
}
_COLUMNS = (
    {name: f"avg({name}) FILTER (status = 'ok')" for name in _MEANS}
    | {
        f"{name}_{at}": f"avg(alarms[{at + 1}].{name})"
        for name in _ALARM_MEANS
        for at in range(len(ALARM_RATES))
    }
    | {str(metric): f"avg({sql})" for metric, sql in _QUALITY.items()}
    | {f"{metric}_spread": f"stddev_samp({sql})" for metric, sql in _QUALITY.items()}
    | {"seeds": "count(*) FILTER (status = 'ok')", "failures": "count(*) FILTER (status = 'failed')"}
    | {"noisy": "bool_or(noisy)", "fit_threads": "max(fit_threads)", "work_s": "avg(fit_s + infer_s)"}
)


@dataclass(frozen=True, eq=False)
class Grid:
    """`grid[name]` is a `[config, entity]` array of that column, NaN where it was not measured.

    `event_auc_pr` has one `[config, event]` array per entity, and is filled only for few entities.
    `outdated` names the detectors whose code has changed since these runs.
    """

    snapshot: Snapshot
    dataset: DatasetRecord
    entities: list[EntityRecord]
    host: str
    cores: int
    configs: list[Config]
    tiers: list[str]
    columns: dict[str, Floats]
    reasons: dict[int, str]
    kind_auc_pr: dict[int, dict[str, float]]
    event_auc_pr: list[Floats]
    outdated: set[str]
    source_problem: UserError | None

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name]

    def run_ids(self, index: int) -> dict[str, str]:
        """Per entity, this configuration's good run with the lowest seed."""
        equal: dict[str, Any] = vars(self.configs[index]) | {"status": "ok"}
        ids: dict[str, str] = {}
        for run in self.snapshot.runs(self.dataset.name, self.host, **equal):
            ids.setdefault(run.entity, run.run_id)
        return ids

    def alarms(self, name: str, rate: float) -> Floats:
        return self.columns[f"{name}_{ALARM_RATES.index(rate)}"]

    @cached_property
    def ran(self) -> Flags:
        """Whether there is a run of any status."""
        return ~np.isnan(self["seeds"])

    @cached_property
    def ok(self) -> Flags:
        return self["seeds"] > 0

    @cached_property
    def anomaly_rates(self) -> Floats:
        return np.array([entity.anomaly_rate for entity in self.entities], dtype=np.float64)

    @property
    def judged(self) -> Flags:
        """The entities whose test part has both classes. Only they have a quality."""
        return ~np.isnan(self.anomaly_rates)

    @property
    def events(self) -> int:
        return sum(entity.n_events for entity in self.entities if entity.anomaly_rate is not None)

    @property
    def label_origin(self) -> LabelOrigin:
        return LabelOrigin(self.dataset.label_origin)

    @cached_property
    def rate_hz(self) -> float | None:
        """The recording's own rate, which is a natural τ: that of its fastest entity."""
        rates = [entity.rate_hz for entity in self.entities if entity.rate_hz]
        return max(rates) if len(rates) == len(self.entities) else None

    def chance(self, metric: Metric = Metric.AUC_PR) -> Floats:
        return np.where(self.judged, 0.5, np.nan) if metric in _ROC else self.anomaly_rates

    def counted(self, metric: Metric, usable: Flags) -> Floats:
        """The metric where `usable`, chance where the run is not, and NaN where there is no run."""
        return np.where(usable, self[metric], np.where(self.ran, self.chance(metric), np.nan))


def load_grid(snapshot: Snapshot, dataset: str, host: str, cores: int) -> Grid:
    entities = snapshot.catalogue.entities[dataset]
    records = snapshot.configs(dataset, host)
    cells = snapshot.aggregate(dataset, host, _COLUMNS)
    columns = {str(name): np.full((len(records), len(entities)), np.nan) for name in _COLUMNS}
    for name, array in columns.items():
        array[cells["config"], cells["position"]] = cells[name]
    kinds: dict[int, dict[str, float]] = {}
    for config, kind, auc_pr in snapshot.kind_auc_pr(dataset, host):
        kinds.setdefault(config, {})[kind] = auc_pr
    precision = []
    if sum(entity.anomaly_rate is not None for entity in entities) < FEW_ENTITIES:
        precision = [np.full((len(records), entity.n_events), np.nan) for entity in entities]
        for config, position, seeds in snapshot.event_auc_pr(dataset, host):
            if (chance := entities[position].anomaly_rate) is not None:
                at_chance = [chance] * entities[position].n_events
                precision[position][config] = np.mean([values or at_chance for values in seeds], axis=0)
    return Grid(
        snapshot=snapshot,
        dataset=snapshot.catalogue.datasets[dataset],
        entities=entities,
        host=host,
        cores=cores,
        configs=[Config.of(record) for record in records],
        tiers=[record.tier for record in records],
        columns=columns,
        reasons=snapshot.first_reasons(dataset, host),
        kind_auc_pr=kinds,
        event_auc_pr=precision,
        outdated={
            detector
            for detector, version in {(record.detector, record.version) for record in records}
            if registry.is_installed(detector) and detector_version(detector) != version
        },
        source_problem=source_problem(snapshot.catalogue.datasets[dataset]),
    )


def mean(values: Floats) -> Floats:
    """Along the last axis, leaving NaN out, and NaN where nothing is left."""
    counts = np.count_nonzero(~np.isnan(values), axis=-1)
    return np.asarray(np.nansum(values, axis=-1) / np.where(counts, counts, np.nan))


def highest(values: Floats) -> Floats:
    return np.asarray(np.fmax.reduce(values, axis=-1, initial=np.nan))


def lowest(values: Floats) -> Floats:
    return np.asarray(np.fmin.reduce(values, axis=-1, initial=np.nan))


def optional(value: float | np.floating | Floats) -> float | None:
    return None if np.isnan(value) else float(value)


def optionals(values: Floats) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]
