"""Pools the alarms of all entities into each configuration's evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.data.source import LabelOrigin
from engine.measure import evidence
from engine.measure.budget import AlarmSetting, rows_per_unit
from engine.measure.evidence import Evidence
from engine.selection.matrix import Flags, Floats, highest, lowest, optionals, own_rate
from store.records import Alarms, DatasetRecord, EntityRecord


@dataclass(frozen=True)
class PooledAlarms:
    """`named_share` is how often the first suspect of a caught fault was its signal.

    `held_out_rows` are those of the entity with the fewest, and `validation` the same in the budget's unit.
    """

    evidence: Evidence
    rows_to_detect: float | None
    named_share: float | None
    worst_flagged_share: float | None
    held_out_rows: float
    validation: float


def units_of(entities: list[EntityRecord]) -> Floats:
    """Per entity, the rows that a budget is for: an hour's if all have a clock, and otherwise a thousand."""
    clocked = own_rate(entities) is not None
    return np.array([rows_per_unit(entity.rate_hz if clocked else None) for entity in entities], np.float64)


def pool(
    dataset: DatasetRecord,
    entities: list[EntityRecord],
    alarms: Mapping[str, Floats],
    ok: Flags,
    budget: float,
) -> list[PooledAlarms | None]:
    """From `[config, entity]` arrays. None unless every good run has a threshold, and some healthy rows."""
    units, healthy = units_of(entities), alarms["healthy_rows"]
    counts, exposure = alarms["false_alarms"], healthy / units
    total, hours = np.where(ok, counts, 0).sum(axis=1), np.nansum(exposure, axis=1)
    caught = np.nansum(alarms["caught"], axis=1)
    per_catch = 1 / np.where(caught > 0, caught, np.nan)
    # A store of format 1 has only the copies into which faults were injected.
    distinct = dataset.label_origin != LabelOrigin.INJECTED or all(entity.healthy_blob for entity in entities)
    known = np.array([hours, *evidence.bounds(counts, exposure)]) * (1 if distinct else np.nan)
    fixed = budget, own_rate(entities) is not None, all(entity.whole_recording for entity in entities)
    faults = sum(entity.n_events for entity in entities)
    columns = zip(
        optionals(total / np.where(hours > 0, hours, np.nan)),
        total.tolist(),
        zip(*map(optionals, known), strict=True),
        caught.tolist(),
        optionals(np.nansum(alarms["rows_to_detect"] * alarms["caught"], axis=1) * per_catch),
        optionals(np.where(ok, alarms["named"], 0).sum(axis=1) * per_catch),
        optionals(highest(alarms["flagged_rows"] / np.where(healthy > 0, healthy, np.nan))),
        lowest(alarms["held_out_rows"]).tolist(),
        lowest(alarms["held_out_rows"] / units).tolist(),
        strict=True,
    )
    return [
        None
        if rate is None
        else PooledAlarms(Evidence(*fixed, int(count), rate, seen, lower, upper, int(hits), faults), *rest)
        for rate, count, (seen, lower, upper), hits, *rest in columns
    ]


def pool_points(
    dataset: DatasetRecord,
    entities: list[EntityRecord],
    points: Sequence[Alarms | None],
    setting: AlarmSetting,
) -> PooledAlarms | None:
    """For one configuration, with each entity's point."""
    names = [name for name in Alarms.__dataclass_fields__ if name != "debounce"]
    arrays = {
        name: np.array([[point and getattr(point, name) for point in points]], np.float64) for name in names
    }
    return pool(dataset, entities, arrays, np.ones((1, len(points)), np.bool_), setting.budget)[0]
