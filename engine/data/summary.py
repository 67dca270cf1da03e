"""What was read from a source: what `engine inspect`, the app's preview and Python show.

`dataclasses.asdict` of a summary is the output of `engine inspect --json`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from engine.data.data_warnings import outside_share
from engine.data.model import Dataset, Entity, Part
from engine.data.notes import SharedNote, shared
from engine.data.source import Fit, LabelOrigin

if TYPE_CHECKING:
    from engine.data.entities import ReadReport


@dataclass(frozen=True)
class SignalSummary:
    name: str
    unit: str
    min: float
    max: float
    mean: float


@dataclass(frozen=True)
class InjectedFault:
    """It starts at this judged `row`, `time_s` into the recording. `strength` is in standard deviations."""

    row: int
    rows: int
    time_s: float | None
    signal: str
    kind: str
    strength: float | None
    creeps: bool


@dataclass(frozen=True)
class EntitySummary:
    name: str
    rows: int
    train_rows: int
    test_rows: int
    judged_rows: int
    rate_hz: float | None
    segments: int
    anomaly_rows: int
    train_anomaly_rows: int
    events: int | None
    event_kinds: dict[str, int]
    outside_training_range: float
    gives_labels_away: tuple[str, ...]
    dropped: dict[str, str]
    notes: tuple[str, ...]
    signals: tuple[SignalSummary, ...]
    faults: tuple[InjectedFault, ...]


@dataclass(frozen=True)
class DatasetSummary:
    """`recordings` names those of a fleet that train, validate and test. Its entities are the last."""

    dataset: str
    label_origin: LabelOrigin
    fit: Fit
    entities: tuple[EntitySummary, ...]
    recordings: dict[str, tuple[str, ...]]


def shared_notes(summary: DatasetSummary) -> list[SharedNote]:
    return shared({entity.name: entity.notes for entity in summary.entities})


def _signals(entity: Entity, parts: Sequence[Part]) -> tuple[SignalSummary, ...]:
    lows = np.min([part.ranges[0] for part in parts], axis=0)
    highs = np.max([part.ranges[1] for part in parts], axis=0)
    means = np.sum([part.sums for part in parts], axis=0) / sum(len(part.rows) for part in parts)
    # Going by its text shows the float32 nearest to 88.3 as 88.3.
    return tuple(
        SignalSummary(signal.name, signal.unit, float(str(low)), float(str(high)), float(mean))
        for signal, low, high, mean in zip(entity.signals, lows, highs, means, strict=True)
    )


def _faults(entity: Entity, rows: int) -> Iterator[InjectedFault]:
    times = np.arange(rows) / entity.rate_hz if entity.times is None and entity.rate_hz else entity.times
    for event in entity.events or ():
        if event.column is not None:
            time_s = None if times is None else round(float(times[event.start % rows]), 6)
            name, length = entity.signals[event.column].name, event.stop - event.start
            yield InjectedFault(event.start, length, time_s, name, event.kind, event.strength, event.creeps)


def _entity(entity: Entity, found: "ReadReport", in_a_fleet: bool) -> EntitySummary:
    """The training rows of a fleet are no entity's own."""
    events, train = entity.events, [] if in_a_fleet else [found.train]
    train_rows = sum(len(part.rows) for part in train)
    return EntitySummary(
        name=entity.name,
        rows=train_rows + len(found.test.rows),
        train_rows=train_rows,
        test_rows=len(found.test.rows),
        judged_rows=len(entity.test.rows),
        rate_hz=entity.rate_hz,
        segments=len(found.test.starts) if in_a_fleet else found.segments,
        anomaly_rows=sum(event.stop - event.start for event in events or ()) + found.labelled_train_rows,
        train_anomaly_rows=found.labelled_train_rows,
        events=None if events is None else len(events),
        event_kinds=dict(Counter(event.kind for event in events or () if event.kind)),
        outside_training_range=outside_share(found.train, found.test),
        gives_labels_away=found.label_leaks,
        dropped=found.dropped,
        notes=entity.notes,
        signals=_signals(entity, [*train, found.test]),
        faults=tuple(_faults(entity, len(found.test.rows))),
    )


def summary_of(dataset: Dataset, reports: Sequence["ReadReport"]) -> DatasetSummary:
    """For what `load_with_reports` or `load_frame_with_reports` has already read."""
    entities = tuple(
        _entity(entity, found, bool(dataset.roles))
        for entity, found in zip(dataset.entities, reports, strict=True)
    )
    return DatasetSummary(
        dataset.name, dataset.label_origin, dataset.source.options.fit, entities, dataset.roles
    )
