"""Brings a source into the store. Files are decoded once: its rows are reused until they change."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from engine import text
from engine.data import load
from engine.data.files import name_of
from engine.data.model import Part
from engine.data.source import DEMO, Source
from engine.data.stored import entity_record, pack_part, source_file, source_of
from engine.measure.metrics import DEFAULT_BUFFER
from engine.selection.runs import source_problem
from store import writer
from store.blobs import blob_name
from store.errors import UserError
from store.file import StoreFile
from store.reader import Catalogue
from store.records import AuditEvent, DatasetRecord, EntityRecord


@dataclass(frozen=True)
class Intake:
    """A dataset that is ready to plan with. It has `parts` and `events` if the store does not hold it yet."""

    dataset: DatasetRecord
    entities: list[EntityRecord]
    parts: dict[str, Part] = field(default_factory=dict)
    events: list[AuditEvent] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def commit(self, file: StoreFile) -> None:
        if self.events:
            for part in self.parts.values():
                file.blobs.put(pack_part(part))
            writer.put_dataset(file, self.dataset, self.entities, self.events)


def from_store(file: StoreFile, known: Catalogue, name: str) -> Intake:
    dataset = known.datasets[name]
    source = source_of(dataset)
    try:
        load.source_files(source)
    except UserError as gone:
        if not _rows_are_stored(file, known.entities[name]):
            raise UserError(
                f"{gone.problem} The store's copy of {name} is missing too.",
                "Run `engine run` on the file in its new place; finished runs are kept.",
            ) from gone
        remark = source_problem(dataset) or f"{gone.problem} New runs use the store's copy of {name}."
        return Intake(dataset, known.entities[name], remarks=[str(remark)])
    return from_source(file, known, source, name)


def from_source(file: StoreFile, known: Catalogue, source: Source, chosen_name: str | None) -> Intake:
    name = chosen_name or name_of(Path(source.path))
    files = tuple(map(source_file, load.source_files(source)))
    contents = [(known.path, known.sha256) for known in files]
    fingerprint = blob_name(msgspec.json.encode([load.READER_VERSION, source, contents]))
    before, old = known.datasets.get(name), known.entities.get(name, [])
    if before and before.fingerprint == fingerprint and _rows_are_stored(file, old):
        return Intake(before, old)

    read = load.load(source)
    parts = {id(part): part for entity in read.entities for part in (entity.train, entity.test)}
    blobs = {key: blob_name(pack_part(part)) for key, part in parts.items()}
    entities = [
        entity_record(name, position, entity, blobs[id(entity.train)], blobs[id(entity.test)])
        for position, entity in enumerate(read.entities)
    ]
    kept = {entity.entity_hash for entity in entities}
    changed = [entity.name for entity in old if entity.entity_hash not in kept]
    if before and changed and not chosen_name:
        origin = source_of(before).path
        if origin != source.path and (origin == DEMO or Path(origin).exists()):
            raise UserError(
                f"The store's dataset {name!r} comes from {origin}, and {source.path} holds other data.",
                f"Give this one a --name of its own, or give --name {name} to replace it.",
            )
    encoded = msgspec.json.encode(source).decode()
    dataset = DatasetRecord(
        name, encoded, fingerprint, source.options.fit, read.label_origin, DEFAULT_BUFFER, files
    )
    log = [("read", f"{name}: {text.count(len(entities), 'entity', 'entities')} from {encoded}")]
    log += [("data", f"{name}/{entity.name}: {note}") for entity in read.entities for note in entity.notes]
    remarks = [f"{entity.name}: {warning}" for entity in read.entities for warning in entity.warnings]
    if changed:
        listed = ", ".join(changed[:5]) + (", …" if len(changed) > 5 else "")
        remark = f"The data or the reading options of {name} have changed: runs on {listed} are superseded."
        log.append(("superseded", remark))
        remarks.append(remark)
    events = [AuditEvent(name, None, event, detail) for event, detail in log]
    return Intake(dataset, entities, {blobs[key]: part for key, part in parts.items()}, events, remarks)


def _rows_are_stored(file: StoreFile, entities: list[EntityRecord]) -> bool:
    return all(map(file.blobs.sound, {blob for e in entities for blob in (e.train_blob, e.test_blob)}))
