"""An entity as the store keeps it: a record, and its parts as files."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine.data.data_warnings import beyond_training, rows_beyond
from engine.data.model import Entity, Event, Part, Signal, label_rows
from engine.data.source import Source
from store.blobs import Blobs, blob_name, pack
from store.records import DatasetRecord, EntityRecord, SourceFile

Storable = Part | NDArray[np.float64]


def pack_part(part: Storable) -> bytes:
    if not isinstance(part, Part):
        return pack(part)
    return pack(part.rows, np.array(part.starts, dtype=np.int64))


def load_part(blobs: Blobs, name: str) -> Part:
    rows, starts = blobs.arrays(name)
    return Part(rows, tuple(starts.tolist()))


def entity_record(
    dataset: str, position: int, entity: Entity, blob_of: Callable[[Storable], str]
) -> EntityRecord:
    def encoded(events: object) -> str:
        return msgspec.json.encode(events).decode()

    labels, train, test = label_rows(entity.events or (), len(entity.test.rows)), entity.train, entity.test
    # The rows already tell an injected fault's signal and strength.
    spans = [{"start": event.start, "stop": event.stop, "kind": event.kind} for event in entity.events or ()]
    identity = [entity.name, blob_of(train), blob_of(test), None if entity.events is None else encoded(spans)]
    validation = [blob_of(entity.validation), encoded(entity.validation_events)] if entity.validation else []
    healthy_rows = entity.healthy.rows if entity.healthy else test.rows[~labels]
    return EntityRecord(
        dataset=dataset,
        name=entity.name,
        position=position,
        entity_hash=blob_name(msgspec.json.encode([*identity, *validation])),
        signals=encoded(entity.signals),
        events=None if entity.events is None else encoded(entity.events),
        n_events=len(entity.events or ()),
        anomaly_rate=float(labels.mean()) if 0 < labels.mean() < 1 else None,
        rate_hz=entity.rate_hz,
        train_rows=len(train.rows),
        test_rows=len(test.rows),
        train_blob=blob_of(train),
        test_blob=blob_of(test),
        n_signals=len(entity.signals),
        validation_blob=validation[0] if validation else None,
        validation_events=validation[1] if validation else None,
        healthy_blob=blob_of(entity.healthy) if entity.healthy else None,
        whole_recording=entity.whole_recording,
        beyond_training=beyond_training(
            entity.signals, rows_beyond(*train.ranges, healthy_rows), len(healthy_rows)
        ),
        longest_holds=entity.longest_holds,
        gap_s=entity.gap_s,
        times_blob=None if entity.times is None else blob_of(entity.times),
    )


def events_of(entity: EntityRecord) -> tuple[Event, ...]:
    return msgspec.json.decode(entity.events or "[]", type=tuple[Event, ...])


def validation_events_of(entity: EntityRecord) -> tuple[Event, ...]:
    return msgspec.json.decode(entity.validation_events or "[]", type=tuple[Event, ...])


def signals_of(entity: EntityRecord) -> tuple[Signal, ...]:
    return msgspec.json.decode(entity.signals, type=tuple[Signal, ...])


def source_of(dataset: DatasetRecord) -> Source:
    return msgspec.json.decode(dataset.source, type=Source)


def source_file(path: Path) -> SourceFile:
    status = path.stat()
    with path.open("rb") as file:
        return SourceFile(
            str(path), status.st_size, status.st_mtime_ns, hashlib.file_digest(file, "sha256").hexdigest()
        )


def has_changed(known: SourceFile) -> bool:
    status = Path(known.path).stat()
    if status.st_size != known.size:
        return True
    return (
        status.st_mtime_ns != known.modified_ns and _hash_at(known.path, status.st_mtime_ns) != known.sha256
    )


@cache
def _hash_at(path: str, modified_ns: int) -> str:
    """A file that was only copied or touched is hashed once, not at every refresh."""
    return source_file(Path(path)).sha256
