"""Builds a result matrix from a snapshot of the store and from the detectors that are installed."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from engine import backends, codegen
from engine.data.stored import events_of
from engine.detectors import registry
from engine.ladder.cells import NO_OVERRIDES, Config
from engine.ladder.holdout import held_out_count
from engine.ladder.scaling import final_params
from engine.ladder.tiers import CPU, LADDER_SCALES, Tier
from engine.measure.budget import AlarmSetting
from engine.results.seeds import over_seeds
from engine.selection.alarms import units_of
from engine.selection.matrix import (
    FEW_ENTITIES,
    FirmwareCosts,
    Floats,
    ResultMatrix,
    Variant,
    anomaly_rates_of,
)
from store.records import EntityRecord
from store.snapshot import Columns, Snapshot


def load_matrix(snapshot: Snapshot, dataset: str, host: str, cores: int) -> ResultMatrix:
    """Without alarms, which depend on the question."""
    entities, records = snapshot.catalogue.entities[dataset], snapshot.configs(dataset, host)
    configs = [Config.of(record) for record in records]
    figures, run_ids = over_seeds(snapshot.figures(dataset, host), len(configs), anomaly_rates_of(entities))
    kinds: dict[int, dict[str, float]] = {}
    for config, kind, auc_pr in snapshot.kind_auc_pr(dataset, host):
        kinds.setdefault(config, {})[kind] = auc_pr
    precision, lengths = list[Floats](), list[Floats]()
    if sum(entity.anomaly_rate is not None for entity in entities) < FEW_ENTITIES:
        precision = [np.full((len(records), entity.n_events), np.nan) for entity in entities]
        lengths = [
            np.array([each.stop - each.start for each in events_of(entity)], float) for entity in entities
        ]
        for config, position, seeds in snapshot.event_auc_pr(dataset, host):
            if (chance := entities[position].anomaly_rate) is not None:
                at_chance = [chance] * entities[position].n_events
                precision[position][config] = np.mean([values or at_chance for values in seeds], axis=0)
    outdated = snapshot.outdated(dataset, host)
    expected = _expected(
        Config.of(record) for record in (*records, *outdated) if record.tier != Tier.SEARCHED
    )
    sizes = _largest(entities)
    named = {(each.detector, each.overrides, each.scale) for each in configs}
    named |= {(detector, overrides, scale) for detector, overrides, _ in expected for scale in LADDER_SCALES}
    return ResultMatrix(
        dataset=snapshot.catalogue.datasets[dataset],
        entities=entities,
        host=host,
        cores=cores,
        configs=configs,
        tiers=[record.tier for record in records],
        figures=figures,
        alarms={},
        run_ids=run_ids,
        reasons=snapshot.first_reasons(dataset, host),
        kind_auc_pr=kinds,
        event_auc_pr=precision,
        event_lengths=lengths,
        expected=expected,
        runnable=frozenset(_expected(configs)),
        models={name: _model(*name, sizes) for name in named},
        outdated=sorted({config.detector for config in outdated if config.tier != Tier.SEARCHED}),
        searches=snapshot.searches(dataset, host),
    )


def with_alarms(snapshot: Snapshot, matrix: ResultMatrix, setting: AlarmSetting) -> ResultMatrix:
    budgets = (setting.budget / units_of(matrix.entities)).tolist()
    cells = snapshot.alarms(matrix.dataset.name, matrix.host, setting.rate, budgets)
    return replace(matrix, alarms=_spread_out(cells, matrix.run_ids.shape))


def with_firmware(snapshot: Snapshot, matrix: ResultMatrix, target: str, most_flash: float) -> ResultMatrix:
    cells = snapshot.firmware(matrix.dataset.name, matrix.host, target, codegen.VERSION, most_flash)
    reasons = {
        int(at): reason for at, reason in zip(cells["config"], cells.pop("reason"), strict=True) if reason
    }
    return replace(matrix, firmware=FirmwareCosts(_spread_out(cells, matrix.run_ids.shape), reasons))


def _spread_out(cells: Columns, shape: tuple[int, ...]) -> dict[str, Floats]:
    places, arrays = (cells.pop("config"), cells.pop("position")), {}
    for name, values in cells.items():
        arrays[name] = np.full(shape, np.nan)
        arrays[name][places] = values
    return arrays


def _expected(started: Iterable[Config]) -> list[Variant]:
    defaults = [(name, NO_OVERRIDES, registry.find(name).runtimes[0].value) for name in registry.DEFAULTS]
    others = (
        (config.detector, config.overrides, config.runtime)
        for config in started
        if config.device == CPU
        and registry.is_installed(config.detector)
        and config.runtime in backends.every()
    )
    return list(dict.fromkeys([*defaults, *others]))


def _largest(entities: list[EntityRecord]) -> tuple[tuple[int, int, bool], ...]:
    """Signals, rows, and whether there is a validation part.

    What the most rows cannot tell apart, none can.
    """
    rows: dict[tuple[int, bool], int] = {}
    for entity in entities:
        kind = entity.n_signals, bool(entity.validation_blob)
        rows[kind] = max(rows.get(kind, 0), entity.train_rows)
    return tuple((signals, most, validated) for (signals, validated), most in sorted(rows.items()))


@cache
def _model(detector: str, overrides: str, scale: float, sizes: tuple[tuple[int, int, bool], ...]) -> str:
    if not registry.is_installed(detector):
        return f"{overrides} {scale}"
    config, refit = Config(detector, overrides, scale), registry.find(detector).refit
    seen = (
        (rows - held_out_count(rows) * (not (refit or validated)), signals)
        for signals, rows, validated in sizes
    )
    return json.dumps([final_params(config.changes(*size)) for size in seen])
