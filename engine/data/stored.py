"""An entity as the store keeps it: a record, and its two parts as files."""

import hashlib
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from engine.data.model import Entity, Event, Part, Signal, label_rows
from engine.data.source import Source
from store.blobs import Blobs, blob_name, pack
from store.records import DatasetRecord, EntityRecord, SourceFile


def pack_part(part: Part) -> bytes:
    return pack(part.rows, np.array(part.starts, dtype=np.int64))


def load_part(blobs: Blobs, name: str) -> Part:
    rows, starts = blobs.arrays(name)
    return Part(rows, tuple(starts.tolist()))


def entity_record(
    dataset: str, position: int, entity: Entity, train_blob: str, test_blob: str
) -> EntityRecord:
    events = None if entity.events is None else msgspec.json.encode(entity.events).decode()
    anomaly_rate = float(label_rows(entity.events or (), len(entity.test.rows)).mean())
    return EntityRecord(
        dataset=dataset,
        name=entity.name,
        position=position,
        entity_hash=blob_name(msgspec.json.encode([entity.name, train_blob, test_blob, events])),
        signals=msgspec.json.encode(entity.signals).decode(),
        events=events,
        n_events=len(entity.events or ()),
        anomaly_rate=anomaly_rate if 0 < anomaly_rate < 1 else None,
        rate_hz=entity.rate_hz,
        train_rows=len(entity.train.rows),
        test_rows=len(entity.test.rows),
        train_blob=train_blob,
        test_blob=test_blob,
    )


def events_of(entity: EntityRecord) -> tuple[Event, ...]:
    return msgspec.json.decode(entity.events or "[]", type=tuple[Event, ...])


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
