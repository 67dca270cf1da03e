"""From a source to a dataset: read, align, label, split, and where asked, inject faults or pool."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from engine.data import split
from engine.data.align import Recording, align
from engine.data.bad_files import BadFiles
from engine.data.choose import suggestion
from engine.data.demo import demo_vehicle
from engine.data.files import name_of
from engine.data.findings import giveaways, outside_share
from engine.data.formats import read_samples
from engine.data.inject import inject
from engine.data.layout import Files, existing, files_in_memory, find_files, paths_of, refuse_options
from engine.data.model import Dataset, Entity, Event, Part, label_rows
from engine.data.names import mended
from engine.data.recordings import Recorded, read_recordings
from engine.data.source import DEMO, IN_MEMORY, Fit, LabelOrigin, ReadOptions, Source
from engine.data.tables.memory import table_in_memory
from engine.data.tables.table import Table
from engine.text import count, percent
from store.errors import UserError

# Raise this whenever the same files and options would give other rows, labels or notes.
READER_VERSION = 2


@dataclass(frozen=True, eq=False)
class Survey:
    """An entity's two parts as recorded, before injection and pooling, and what was found in them."""

    train: Part
    test: Part
    segments: int
    labelled_train_rows: int
    dropped: dict[str, str]
    giveaways: tuple[str, ...]


def source_files(source: Source) -> list[Path]:
    """Every file that `load` would read."""
    if source.path in (DEMO, IN_MEMORY):
        return []
    paths = [
        path for files in find_files(source) for path in (*files.train, files.test, files.labels) if path
    ]
    return list(dict.fromkeys([*paths, *map(Path, source.options.dbc)]))


def _joined(parts: Sequence[Part]) -> Part:
    return (
        parts[0] if len(parts) == 1 else Part.join([segment for part in parts for segment in part.segments])
    )


def _split(recorded: Recorded, options: ReadOptions) -> tuple[Part, Part, str]:
    whole, share = recorded.test.part, options.split or split.DEFAULT_SHARE
    if recorded.train:
        names = ", ".join(recording.path.name for recording in recorded.train)
        return (
            _joined([recording.part for recording in recorded.train]),
            whole,
            f"Training rows come from {names}.",
        )
    rows, fixed = len(whole.rows), recorded.files.train_rows
    if options.inject:
        train, test = split.alternate(rows, share)
    else:
        train, test = split.cut(rows, round(share * rows) if fixed is None else fixed - recorded.test.lead)
    if any(start >= stop for start, stop in (*train, *test)):
        raise UserError(
            f"{recorded.test.path} gives {count(rows, 'row')}, too few to train and to test.",
            "Give a longer recording, another --split, or --train.",
        )
    how = f"The first {count(train[0][1], 'row')} of {rows:,} train"
    if len(train) > 1:
        sizes = f"{train[0][1]:,} and {test[0][1] - test[0][0]:,}"
        how = f"Training and test alternate in {2 * len(train)} blocks, of about {sizes} rows"
    return split.take(whole, train), split.take(whole, test), f"{how}."


def _notes(recorded: Recorded, dropped: dict[str, str]) -> list[str]:
    notes = [
        f"Training file {recording.path.name}: {note}"
        for recording in recorded.train
        for note in recording.notes
    ]
    by_reason = defaultdict(list)
    for name, reason in dropped.items():
        by_reason[reason].append(name)
    left_out = [f"Left out {', '.join(names)}: {reason}." for reason, names in by_reason.items()]
    return [*notes, *recorded.test.notes, *left_out]


def _injected(entity: Entity, path: Path, labelled: int, seed: int) -> Entity:
    if labelled:
        raise UserError(
            f"--inject needs healthy data, but {path} or its training data has {count(labelled, 'row')} "
            "labelled as faulty.",
            "Leave --inject out to use those labels.",
        )
    # The rows go into the seed, so that the vehicles of a fleet get different faults.
    test, events = inject(entity.test, seed << 32 | zlib.crc32(entity.test.rows[:100].tobytes()))
    if not events:
        raise UserError(
            f"No signal varies in the test part of {path}, so no fault can be injected.",
            "Leave --inject out.",
        )
    draws = count(len(test.rows) // len(entity.test.rows), "copy", "copies")
    note = f"The labels are injected: {count(len(events), 'fault')} in {draws} of the test rows, seed {seed}."
    return replace(entity, test=test, events=events, notes=(*entity.notes, note))


def _entity(recorded: Recorded, options: ReadOptions) -> tuple[Entity, Survey]:
    recording, files = recorded.test, (*recorded.train, recorded.test)
    train, test, how = _split(recorded, options)
    dropped = {name: reason for file in files for name, reason in file.dropped.items()}
    notes = [*_notes(recorded, dropped), how]
    notes.append(f"{percent(outside_share(train, test))} of the test rows lie outside the training range.")
    labelled = sum(int(file.labels.sum()) for file in files if file.labels is not None)
    events: tuple[Event, ...] | None = None
    telling: tuple[str, ...] = ()
    if recording.labels is not None and not options.inject:
        first = len(recording.labels) - len(test.rows)
        events = split.events_of(recording.labels[first:], [row - first for row in recording.fault_breaks])
        labelled -= int(recording.labels[first:].sum())
        telling = giveaways(recording.signals, recording.part.rows, recording.labels)
    warnings = []
    if telling:
        warnings.append(
            f"Each of these gives the labels away by itself, the most exact first: {', '.join(telling)}. "
            "Use --exclude on any that only reports the fault."
        )
    if labelled:
        warnings.append(
            f"The training part has {count(labelled, 'row')} labelled as faulty, learnt as normal."
        )
    entity = Entity(
        recorded.files.name,
        recording.signals,
        train,
        test,
        events,
        recording.rate_hz,
        (*notes, *warnings),
        tuple(warnings),
    )
    if options.inject:
        entity = _injected(entity, recording.path, labelled, options.inject_seed)
    segments = sum(len(file.part.starts) for file in files)
    return entity, Survey(train, test, segments, labelled, dropped, telling)


def _pooled(entities: Sequence[Entity], options: ReadOptions) -> list[Entity]:
    train = entities[0].train if options.train else _joined([entity.train for entity in entities])
    note = f"Pooled fit: one model, learnt from {count(len(train.rows), 'row')}, is judged on every entity."
    return [replace(entity, train=train, notes=(*entity.notes, note)) for entity in entities]


def _demo(source: Source) -> tuple[Dataset, list[Survey]]:
    flags = tuple(option.name for option in fields(ReadOptions) if option.name != "fit")
    refuse_options(source.options, flags, "the demo is a finished dataset")
    entity = demo_vehicle()
    telling = giveaways(
        entity.signals, entity.test.rows, label_rows(entity.events or (), len(entity.test.rows))
    )
    return Dataset(DEMO, source, (entity,), LabelOrigin.SYNTHETIC), [
        Survey(entity.train, entity.test, 2, 0, {}, telling)
    ]


def _survey(
    name: str, source: Source, found: Sequence[Files], held: Table | None = None
) -> tuple[Dataset, list[Survey]]:
    options, pairs = source.options, []
    bad = BadFiles(paths_of(found), options.skip_bad)
    for recorded in read_recordings(found, options, bad, held):
        with bad.watching(recorded.test.path):
            pairs.append(_entity(recorded, options))
    if bad.is_fatal or not pairs:
        raise bad.refusal(any_left=bool(pairs))
    entities = [entity for entity, _ in pairs]
    # What concerns the folder as a whole is said once, by its first entity.
    first, skipped = entities[0], bad.notes
    entities[0] = replace(
        first, notes=(*found[0].notes, *skipped, *first.notes), warnings=(*skipped, *first.warnings)
    )
    if options.fit is Fit.POOLED:
        entities = _pooled(entities, options)
    origin = LabelOrigin.GIVEN if any(entity.events is not None for entity in entities) else LabelOrigin.NONE
    dataset = Dataset(name, source, tuple(entities), LabelOrigin.INJECTED if options.inject else origin)
    return dataset, [surveyed for _, surveyed in pairs]


def survey(source: Source) -> tuple[Dataset, list[Survey]]:
    """The dataset, and for each of its entities what `engine inspect` shows."""
    if source.path == DEMO:
        return _demo(source)
    if source.path == IN_MEMORY:
        raise UserError("This dataset was given as a frame, so no file holds it.", "Add the frame again.")
    return _survey(name_of(Path(source.path)), source, find_files(source))


def survey_frame(frame: object, name: str, options: ReadOptions) -> tuple[Dataset, list[Survey]]:
    files = files_in_memory(name, options)
    return _survey(name, Source(IN_MEMORY, options), [files], table_in_memory(frame, files.test, options))


def load_frame(frame: object, name: str, options: ReadOptions) -> Dataset:
    """A pandas or polars frame, or an array of rows × signals, read as a file with those cells would be."""
    return survey_frame(frame, name, options)[0]


def load(source: Source) -> Dataset:
    return survey(source)[0]


def read_signals(path: str, options: ReadOptions, names: Sequence[str], rate_hz: float | None) -> Recording:
    """A whole recording with exactly these signals, in this order, at this rate: what a model is fed."""
    for dbc in options.dbc:
        existing(dbc, "--dbc ")
    (samples,) = read_samples([existing(path, "The recording ")], replace(options, signals=tuple(names)))
    channels = {channel.signal.name: channel for channel in samples.channels}
    names = [name if name in channels else mended(name) for name in names]
    for name in names:
        if name in samples.unreadable:
            raise UserError(samples.unreadable[name].problem, "Correct the file.")
        if name not in channels or np.isnan(channels[name].values).all():
            raise UserError(
                f"{path} has no values of the signal '{name}'.",
                "" if name in channels else suggestion(name, [samples]),
            )
    samples.channels = [channels[name] for name in names]
    return align(samples, rate_hz)
