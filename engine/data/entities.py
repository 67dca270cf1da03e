"""From recordings to entities: the split into parts, the labels or injected faults, and the notes on both."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.data import split
from engine.data.align import Recording
from engine.data.copies import Fingerprints
from engine.data.data_warnings import label_leaks, outside_share
from engine.data.files import short_names
from engine.data.glitches import NO_MEASUREMENT, without_glitches
from engine.data.inject import FaultPlan, inject
from engine.data.model import Entity, Event, Part
from engine.data.notes import shared
from engine.data.recordings import EntityRecordings
from engine.data.source import ReadOptions
from engine.text import count, duration, percent
from store.errors import UserError


@dataclass(frozen=True, eq=False)
class ReadReport:
    """An entity's two parts as recorded, before injection and pooling, and what was found in them."""

    train: Part
    test: Part
    segments: int
    labelled_train_rows: int
    dropped: dict[str, str]
    label_leaks: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Training:
    """Whole recordings to learn from, and others to set thresholds on, if there are enough.

    Entities share it.
    """

    recordings: tuple[Recording, ...]
    validation: tuple[Recording, ...] = ()

    def __post_init__(self) -> None:
        self.fingerprints.check(self.validation)

    @cached_property
    def part(self) -> Part:
        return joined([recording.part for recording in self.recordings])

    @cached_property
    def without_glitches(self) -> tuple[Part, int]:
        return without_glitches(self.part)

    @cached_property
    def longest_holds(self) -> tuple[int, ...]:
        return _longest([each.longest_holds for each in (*self.recordings, *self.validation)])

    @cached_property
    def validation_part(self) -> Part | None:
        return joined([recording.part for recording in self.validation]) if self.validation else None

    @cached_property
    def validation_events(self) -> tuple[Event, ...]:
        events, first = list[Event](), 0
        for recording in self.validation:
            own = (
                ()
                if recording.labels is None
                else split.events_from_labels(recording.labels, recording.fault_breaks)
            )
            events += [Event(first + event.start, first + event.stop) for event in own]
            first += len(recording.part.rows)
        return tuple(events)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints([(recording.path, recording.part) for recording in self.recordings])

    @cached_property
    def notes(self) -> list[str]:
        names = short_names(each.path for each in (*self.recordings, *self.validation))

        def listed(recordings: Sequence[Recording]) -> str:
            rows, rate = sum(len(each.part.rows) for each in recordings), recordings[0].rate_hz
            size = f" ({duration(rows / rate)})" if rate and len(recordings) > 1 else ""
            return ", ".join(names[each.path] for each in recordings) + size

        notes = [f"Training rows come from {listed(self.recordings)}."]
        return notes + ([f"Thresholds are set on {listed(self.validation)}."] if self.validation else [])


def _longest(holds: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(np.max(holds, axis=0).tolist())


def joined(parts: Sequence[Part]) -> Part:
    return (
        parts[0] if len(parts) == 1 else Part.join([segment for part in parts for segment in part.segments])
    )


def labelled_rows(recording: Recording) -> int:
    return 0 if recording.labels is None else int(recording.labels.sum())


def _split(recorded: EntityRecordings, options: ReadOptions) -> tuple[Part, split.Ranges, str]:
    """Of one recording: its training rows, and where its test rows lie."""
    whole, share = recorded.test.part, options.split or split.DEFAULT_SHARE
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
    return split.take(whole, train), test, f"{how}."


def _notes(recording: Recording, others: Sequence[Recording], dropped: dict[str, str]) -> list[str]:
    notes, names = [], short_names(other.path for other in others)
    for note in shared({names[other.path]: other.notes for other in others}):
        amount, first = len(note.entities), note.entities[0]
        who = f"{amount:,} training files, such as {first}" if amount > 1 else f"Training file {first}"
        notes.append(f"{who}: {note.text}")
    by_reason = defaultdict(list)
    for name, reason in dropped.items():
        by_reason[reason].append(name)
    left_out = [f"Left out {', '.join(names)}: {reason}." for reason, names in by_reason.items()]
    return [*notes, *recording.notes, *left_out]


def entity_of(
    recorded: EntityRecordings, training: Training | None, options: ReadOptions, first: bool
) -> tuple[Entity, ReadReport]:
    """Without `training`, the recording is split. Notes on shared files go with the `first` entity."""
    recording = recorded.test
    others = (*training.recordings, *training.validation) if training else ()
    if training:
        train, ranges, how = training.part, [(0, len(recording.part.rows))], training.notes
    else:
        train, ranges, said = _split(recorded, options)
        how = [said]
    test = split.take(recording.part, ranges)
    known = training.fingerprints if training else Fingerprints([(recording.path, train)])
    known.check([replace(recording, part=test)])
    files = (*others, recording)
    dropped = {name: reason for file in files for name, reason in file.dropped.items()}
    notes = [*_notes(recording, others if first else (), dropped), *how]
    train, glitches = training.without_glitches if training else without_glitches(train)
    if glitches:
        wild = f"{count(glitches, 'training value')} beyond ±{NO_MEASUREMENT:g}"
        notes.append(f"The last good value stands in for {wild}, which no sensor measures.")
    notes.append(f"{percent(outside_share(train, test))} of the test rows lie outside the training range.")
    labelled = sum(map(labelled_rows, (*(training.recordings if training else ()), recording)))
    if options.inject and (marked := sum(map(labelled_rows, files))):
        raise UserError(
            f"--inject needs healthy data, but {recording.path} or its training data has "
            f"{count(marked, 'row')} labelled as faulty.",
            "Leave --inject out to use those labels.",
        )
    events: tuple[Event, ...] | None = None
    telling: tuple[str, ...] = ()
    if recording.labels is not None and not options.inject:
        start = len(recording.labels) - len(test.rows)
        events = split.events_from_labels(
            recording.labels[start:], [row - start for row in recording.fault_breaks]
        )
        labelled -= int(recording.labels[start:].sum())
        telling = label_leaks(recording.signals, recording.part.rows, recording.labels)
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
    times = recording.times
    entity = Entity(
        recorded.files.name,
        recording.signals,
        train,
        test,
        events,
        recording.rate_hz,
        (*notes, *warnings),
        tuple(warnings),
        validation=training.validation_part if training else None,
        validation_events=training.validation_events if training else (),
        whole_recording=training is not None,
        longest_holds=_longest([recording.longest_holds, (training or recording).longest_holds]),
        gap_s=max((file.gap_s for file in files if file.gap_s), default=None),
        times=None
        if times is None
        else np.concatenate([times[slice(*each)] for each in ranges]) - recording.start,
    )
    segments = sum(len(file.part.starts) for file in files)
    return entity, ReadReport(train, test, segments, labelled, dropped, telling)


def with_faults(entity: Entity, seed: int, faults: FaultPlan) -> Entity:
    # The rows go into the seed, so that the vehicles of a fleet get different faults.
    test, events = inject(entity.test, seed << 32 | zlib.crc32(entity.test.rows[:100].tobytes()), faults)
    draws = count(len(test.rows) // len(entity.test.rows), "copy", "copies")
    note = f"The labels are injected: {count(len(events), 'fault')} in {draws} of the test rows, seed {seed}."
    return replace(entity, test=test, healthy=entity.test, events=events, notes=(*entity.notes, note))


def require_faults(entities: Sequence[Entity], path: Path) -> None:
    if not any(entity.events for entity in entities):
        raise UserError(
            f"No signal varies in the test part of {path}, so no fault can be injected.",
            "Leave --inject out.",
        )
