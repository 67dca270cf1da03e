"""What was read from a source: what `engine inspect`, the app's preview and Python show.

`dataclasses.asdict` of a summary is the output of `engine inspect --json`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.data.findings import outside_share
from engine.data.load import Survey, survey
from engine.data.model import Dataset, Entity
from engine.data.source import Fit, LabelOrigin, Source

# A figure with its unit or noun, and the examples that end some notes.
_PARTICULARS = re.compile(
    r"(?<![\w.'])\d[\d,.]*%?(?: (?:held )?[^\W\d]+)?|(?:; most in|, until|, such as) .*"
)


@dataclass(frozen=True)
class SignalSummary:
    name: str
    unit: str
    min: float
    max: float
    mean: float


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


@dataclass(frozen=True)
class DatasetSummary:
    dataset: str
    label_origin: LabelOrigin
    fit: Fit
    entities: tuple[EntitySummary, ...]


@dataclass(frozen=True)
class SharedNote:
    """What `entities` say, if with other figures. `text` is the first one's, and `alike` if it is all's."""

    text: str
    entities: tuple[str, ...]
    alike: bool


def shared_notes(summary: DatasetSummary) -> list[SharedNote]:
    """Each kind of note once, the most widely shared first."""
    kinds: dict[tuple[str, int], dict[str, str]] = {}
    for entity in summary.entities:
        seen: Counter[str] = Counter()
        for note in entity.notes:
            kind = _PARTICULARS.sub("", note)
            kinds.setdefault((kind, seen[kind]), {})[entity.name] = note
            seen[kind] += 1
    notes = [
        SharedNote(next(iter(said.values())), tuple(said), len(set(said.values())) == 1)
        for said in kinds.values()
    ]
    return sorted(notes, key=lambda note: -len(note.entities))


def _signals(entity: Entity, found: Survey) -> tuple[SignalSummary, ...]:
    parts = (found.train.rows, found.test.rows)
    lows = np.min([rows.min(axis=0) for rows in parts], axis=0)
    highs = np.max([rows.max(axis=0) for rows in parts], axis=0)
    means = np.sum([rows.sum(axis=0, dtype=np.float64) for rows in parts], axis=0) / sum(map(len, parts))
    # Going by its text shows the float32 nearest to 88.3 as 88.3.
    return tuple(
        SignalSummary(signal.name, signal.unit, float(str(low)), float(str(high)), float(mean))
        for signal, low, high, mean in zip(entity.signals, lows, highs, means, strict=True)
    )


def _entity(entity: Entity, found: Survey) -> EntitySummary:
    events = entity.events
    return EntitySummary(
        name=entity.name,
        rows=len(found.train.rows) + len(found.test.rows),
        train_rows=len(found.train.rows),
        test_rows=len(found.test.rows),
        judged_rows=len(entity.test.rows),
        rate_hz=entity.rate_hz,
        segments=found.segments,
        anomaly_rows=sum(event.stop - event.start for event in events or ()) + found.labelled_train_rows,
        train_anomaly_rows=found.labelled_train_rows,
        events=None if events is None else len(events),
        event_kinds=dict(Counter(event.kind for event in events or () if event.kind)),
        outside_training_range=outside_share(found.train, found.test),
        gives_labels_away=found.giveaways,
        dropped=found.dropped,
        notes=entity.notes,
        signals=_signals(entity, found),
    )


def summary_of(dataset: Dataset, surveys: Sequence[Survey]) -> DatasetSummary:
    """For what `survey` or `survey_frame` has already read."""
    entities = tuple(_entity(entity, found) for entity, found in zip(dataset.entities, surveys, strict=True))
    return DatasetSummary(dataset.name, dataset.label_origin, dataset.source.options.fit, entities)


def summarise(source: Source) -> DatasetSummary:
    return summary_of(*survey(source))
