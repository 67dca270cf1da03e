"""Brings a source into the store. Files are decoded once: its rows are reused until they change."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from engine import text
from engine.data import load
from engine.data.changes import source_problem
from engine.data.files import name_of
from engine.data.layout import source_files
from engine.data.model import Dataset
from engine.data.source import DEMO, DEMOS, IN_MEMORY, Source
from engine.data.stored import Storable, entity_record, pack_part, source_file, source_of
from engine.ladder.request import Request
from engine.measure.metrics import DEFAULT_BUFFER
from store import writer
from store.blobs import blob_name
from store.errors import UserError
from store.file import StoreFile
from store.reader import Catalogue
from store.records import AuditEvent, DatasetRecord, EntityRecord, SourceFile


@dataclass(frozen=True)
class ReadDataset:
    """A dataset that is ready to plan with. It has `parts` and `events` if the store does not hold it yet."""

    dataset: DatasetRecord
    entities: list[EntityRecord]
    parts: list[Storable] = field(default_factory=list)
    events: list[AuditEvent] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def commit(self, file: StoreFile) -> None:
        """Into a store that is there, under a lease on its folder."""
        if self.events:
            for part in self.parts:
                file.blobs.put(pack_part(part))
            writer.put_dataset(file, self.dataset, self.entities, self.events)


def datasets_for(request: Request, file: StoreFile, known: Catalogue) -> list[ReadDataset]:
    named = list(dict.fromkeys([*request.datasets, *(cell.dataset for cell in request.cells)]))
    for name in named:
        if name not in known.datasets:
            raise UserError(
                f"The store has no dataset {name!r}.", f"It has: {', '.join(known.datasets) or 'none'}."
            )
    if known.datasets and not request.sources:
        return [from_store(file, known, name) for name in named or known.datasets]
    if request.retime and not known.datasets:
        raise UserError(f"{file.path} has no runs to time again.", "Leave --retime out, or give --db.")
    sources = dict.fromkeys(request.sources or [Source(DEMO)])
    found = [from_source(file, known, source, request.name) for source in sources]
    for name, count in Counter(each.dataset.name for each in found).items():
        if count > 1:
            raise UserError(f"{count} sources would be called {name!r}.", "Run them one by one, with --name.")
    return found


def from_store(file: StoreFile, known: Catalogue, name: str) -> ReadDataset:
    dataset, entities = known.datasets[name], known.entities[name]
    source = source_of(dataset)
    if source.path == IN_MEMORY:
        if not _rows_are_stored(file, entities):
            raise UserError(
                f"The store's copy of {name} is missing.", "Add its frame again; finished runs are kept."
            )
        return ReadDataset(dataset, entities)
    try:
        source_files(source)
    except UserError as gone:
        if not _rows_are_stored(file, entities):
            raise UserError(
                f"{gone.problem} The store's copy of {name} is missing too.",
                "Run `engine run` on the file in its new place; finished runs are kept.",
            ) from gone
        return ReadDataset(dataset, entities, remarks=[str(source_problem(dataset) or gone)])
    return from_source(file, known, source, name)


def from_source(file: StoreFile, known: Catalogue, source: Source, chosen_name: str | None) -> ReadDataset:
    name, (files, fingerprint) = chosen_name or name_of(Path(source.path)), identify(source)
    before, old = known.datasets.get(name), known.entities.get(name, [])
    if before and before.fingerprint == fingerprint and _rows_are_stored(file, old):
        return ReadDataset(before, old)
    return from_rows(known, load.load(source), chosen_name, files, fingerprint)


def identify(source: Source) -> tuple[tuple[SourceFile, ...], str]:
    """The source's files, and a fingerprint of all that decides what is read from them."""
    files = tuple(map(source_file, source_files(source)))
    contents = [(known.path, known.sha256) for known in files]
    return files, blob_name(msgspec.json.encode([load.READER_VERSION, source, contents]))


def from_rows(
    known: Catalogue, read: Dataset, chosen_name: str | None, files: tuple[SourceFile, ...], fingerprint: str
) -> ReadDataset:
    name, source, blobs = chosen_name or read.name, read.source, dict[int, tuple[Storable, str]]()

    def blob_of(part: Storable) -> str:
        if id(part) not in blobs:
            blobs[id(part)] = part, blob_name(pack_part(part))
        return blobs[id(part)][1]

    entities = [
        entity_record(name, position, entity, blob_of)
        for position, entity in enumerate(each for each in read.entities if not each.duplicate)
    ]
    kept = {entity.entity_hash for entity in entities}
    changed = [entity.name for entity in known.entities.get(name, []) if entity.entity_hash not in kept]
    if changed and not chosen_name:
        origin = source_of(known.datasets[name]).path
        if origin != source.path and (origin in (*DEMOS, IN_MEMORY) or Path(origin).exists()):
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
    return ReadDataset(dataset, entities, [part for part, _ in blobs.values()], events, remarks)


def _rows_are_stored(file: StoreFile, entities: list[EntityRecord]) -> bool:
    return all(map(file.blobs.sound, {name for entity in entities for name in entity.blobs}))
