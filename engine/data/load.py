"""From a source to a dataset: read, align, label, split, and where asked, inject faults or pool."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from engine.data import fleet
from engine.data.align import Recording, align
from engine.data.bad_files import BadFiles
from engine.data.choose import suggestion
from engine.data.copies import duplicates
from engine.data.data_warnings import label_leaks
from engine.data.demo import demo_fleet, demo_vehicle
from engine.data.entities import ReadReport, Training, entity_of, joined, require_faults, with_faults
from engine.data.files import name_of
from engine.data.formats import check_used, read_file
from engine.data.inject import FaultPlan
from engine.data.layout import Files, existing, files_in_memory, find_files, paths_of, refuse_options
from engine.data.limits import MOST_COPIED_CELLS
from engine.data.model import Dataset, Entity, label_rows
from engine.data.names import mended
from engine.data.recordings import read_recordings
from engine.data.source import DEMO_FLEET, DEMOS, IN_MEMORY, Fit, LabelOrigin, ReadOptions, Source
from engine.data.tables.memory import table_in_memory
from engine.data.tables.table import Table
from engine.text import count
from store.errors import UserError

# Raise this whenever the same files and options would give other rows, labels or notes.
READER_VERSION = 3


def _pooled(entities: Sequence[Entity], options: ReadOptions) -> list[Entity]:
    train = (
        entities[0].train
        if options.train
        else joined([entity.train for entity in entities if not entity.duplicate])
    )
    note = f"Pooled fit: one model, learnt from {count(len(train.rows), 'row')}, is judged on every entity."
    return [replace(entity, train=train, notes=(*entity.notes, note)) for entity in entities]


def _demo(source: Source) -> tuple[Dataset, list[ReadReport]]:
    is_fleet = source.path == DEMO_FLEET
    flags = tuple(
        option.name
        for option in fields(ReadOptions)
        if option.name != "fit" or source.options.fit is (Fit.POOLED if is_fleet else Fit.FLEET)
    )
    refuse_options(source.options, flags, "the demo is a finished dataset")
    entities, roles = demo_fleet() if is_fleet else ([demo_vehicle()], {})
    source = replace(source, options=replace(source.options, fit=Fit.FLEET)) if is_fleet else source
    reports = [
        ReadReport(
            each.train,
            each.healthy if is_fleet and each.healthy else each.test,
            1 if is_fleet else 2,
            0,
            {},
            label_leaks(each.signals, each.test.rows, label_rows(each.events or (), len(each.test.rows))),
        )
        for each in entities
    ]
    return Dataset(source.path, source, tuple(entities), LabelOrigin.SYNTHETIC, roles), reports


def _load_files(
    name: str, source: Source, found: Sequence[Files], in_memory: Table | None = None
) -> tuple[Dataset, list[ReadReport]]:
    options, pairs, copied = source.options, list[tuple[Entity, ReadReport]](), 0
    bad = BadFiles(paths_of(found), options.skip_bad)
    recorded, roles = read_recordings(found, options, bad, in_memory), dict[str, tuple[str, ...]]()
    advice, shared, in_a_fleet = fleet.advice(recorded, options), None, options.fit is Fit.FLEET
    # The files of a benchmark are paired with their own training files.
    twice = duplicates([each.test for each in recorded if not each.files.benchmark])
    if in_a_fleet and recorded and not bad.is_fatal:
        bad.skipped |= twice
        shared, recorded, roles = fleet.divide(
            [each for each in recorded if each.test.path not in twice], options.split_seed
        )
    elif options.train and recorded:
        bad.skipped |= duplicates(recorded[0].train)
        shared = fleet.training_of(
            [each for each in recorded[0].train if each.path not in bad], options.split_seed
        )
    for each in recorded if shared or not in_a_fleet else ():
        with bad.collecting(each.test.path):
            training = shared or (Training(each.train) if each.train else None)
            entity, report = entity_of(each, training, options, first=not (shared and pairs))
            if options.inject and not in_a_fleet:
                faults = FaultPlan.for_part(entity.test, entity.rate_hz)
                copied += entity.test.rows.size * faults.copies_of(len(entity.test.rows))
                if copied > MOST_COPIED_CELLS:
                    break
                entity = with_faults(entity, options.inject_seed, faults)
                require_faults([entity], each.test.path)
            if reason := twice.get(each.test.path):
                said = f"Not evaluated: {reason}"
                entity = replace(entity, notes=(*entity.notes, said), warnings=(said,), duplicate=True)
            pairs.append((entity, report))
    if copied > MOST_COPIED_CELLS:
        raise UserError(
            f"With faults of its own in each recording, {name} would take over {MOST_COPIED_CELLS:,} values.",
            "Add --fit fleet, which shares the faults among them; or give fewer files or --signals.",
        )
    if bad.is_fatal or not pairs:
        raise bad.refusal(any_left=bool(recorded) and (in_a_fleet or bool(pairs)))
    entities = [entity for entity, _ in pairs]
    if options.inject and in_a_fleet:
        entities = fleet.with_shared_faults(entities, options.inject_seed)
        require_faults(entities, Path(source.path))
    # What concerns the folder as a whole is said once, by its first entity.
    first, general = entities[0], (*bad.notes, *advice)
    entities[0] = replace(
        first, notes=(*found[0].notes, *general, *first.notes), warnings=(*general, *first.warnings)
    )
    if options.fit is Fit.POOLED:
        entities = _pooled(entities, options)
    origin = LabelOrigin.GIVEN if any(entity.events is not None for entity in entities) else LabelOrigin.NONE
    dataset = Dataset(
        name, source, tuple(entities), LabelOrigin.INJECTED if options.inject else origin, roles
    )
    return dataset, [report for _, report in pairs]


def load_with_reports(source: Source) -> tuple[Dataset, list[ReadReport]]:
    """The dataset, and for each of its entities what `engine inspect` shows."""
    if source.path in DEMOS:
        return _demo(source)
    if source.path == IN_MEMORY:
        raise UserError("This dataset was given as a frame, so no file holds it.", "Add the frame again.")
    return _load_files(name_of(Path(source.path)), source, find_files(source))


def load_frame_with_reports(
    frame: object, name: str, options: ReadOptions
) -> tuple[Dataset, list[ReadReport]]:
    """A pandas or polars frame, or an array of rows × signals, read as a file with those cells would be."""
    files = files_in_memory(name, options)
    return _load_files(name, Source(IN_MEMORY, options), [files], table_in_memory(frame, files.test, options))


def load(source: Source) -> Dataset:
    return load_with_reports(source)[0]


def read_signals(
    path: str,
    options: ReadOptions,
    names: Sequence[str],
    rate_hz: float | None,
    gap_s: float | None = None,
    in_memory: Table | None = None,
) -> Recording:
    """A whole recording with exactly these signals, in this order, at this rate: what a monitor is fed.

    A signal is NaN in the rows for which it has no new sample. `in_memory` stands in for the file.
    """
    for dbc in options.dbc:
        existing(dbc, "--dbc ")
    file = in_memory.path if in_memory else existing(path, "The recording ")
    samples = read_file(file, options := replace(options, signals=tuple(names)), in_memory)
    check_used([samples], options)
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
    return align(samples, rate_hz, gap_s=gap_s, hold=False)
