"""Reads a source's files into aligned, labelled recordings that agree wherever one model spans them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from engine.data.align import Recording, align, natural_rate
from engine.data.bad_files import BadFiles
from engine.data.choose import check_patterns, choose
from engine.data.copies import stubs
from engine.data.formats import check_used, read_file
from engine.data.label_file import check_claims, names_healthy, read_labels, with_label_file
from engine.data.labels import take_labels
from engine.data.layout import SMAP_LABELS, Files, paths_of
from engine.data.names import same_unit
from engine.data.samples import Channel, Samples
from engine.data.smap import with_smap_labels
from engine.data.source import Fit, ReadOptions
from engine.data.tables.table import Table, is_unnamed
from store.errors import UserError


@dataclass(frozen=True, eq=False)
class EntityRecordings:
    """One entity as its files have it: not yet split, pooled or given faults."""

    files: Files
    test: Recording
    train: tuple[Recording, ...]


def _leave_misfits_out(group: Sequence[Samples], bad: BadFiles) -> list[Samples]:
    """One model needs the same signals in the same units. The files that differ from most are at fault."""
    units: dict[str, Counter[str]] = defaultdict(Counter)
    example: dict[tuple[str, str], Path] = {}
    for samples in group:
        for signal in (channel.signal for channel in samples.channels):
            units[signal.name][signal.unit] += 1
            example.setdefault((signal.name, signal.unit), samples.path)

    files = {name: own.total() for name, own in units.items()}
    usual_units = {
        name: next((unit for unit, _ in own.most_common() if unit), "") for name, own in units.items()
    }

    def commonness(samples: Samples) -> float:
        return fmean(files[channel.signal.name] for channel in samples.channels)

    typical = max(group, key=commonness)
    names = {channel.signal.name for channel in typical.channels}
    for samples in group:
        if names.isdisjoint(channel.signal.name for channel in samples.channels):
            bad.errors[samples.path] = _nothing_in_common(samples, typical)
    group = [samples for samples in group if samples.path not in bad]
    shared = names.intersection(*({channel.signal.name for channel in one.channels} for one in group))
    for samples in group:
        for signal in (channel.signal for channel in samples.channels if channel.signal.name in shared):
            if not same_unit(usual := usual_units[signal.name], signal.unit):
                bad.errors[samples.path] = UserError(
                    f"'{signal.name}' is in {usual} in {example[signal.name, usual]}, "
                    f"but in {signal.unit} in {samples.path}.",
                    f"Export both in one unit, add --exclude '{signal.name}', "
                    f"or if only the spelling differs, --unit '{signal.name}={usual}'.",
                )
    return [samples for samples in group if samples.path not in bad]


def _nothing_in_common(samples: Samples, other: Samples) -> UserError:
    return UserError(
        f"{samples.path} and {other.path} have no signal in common with all the other files.",
        "One model needs the same signal names in each; `engine inspect` lists them.",
    )


def _share_signals(group: Sequence[Samples]) -> None:
    """Leaves every file with the signals that all have, in the first file's order."""
    by_name = [{channel.signal.name: channel for channel in samples.channels} for samples in group]
    shared = list(by_name[0])
    for samples, channels in zip(group, by_name, strict=True):
        if not (shared := [name for name in shared if name in channels]):
            raise _nothing_in_common(samples, group[0])
    bare = [
        samples for samples, channels in zip(group, by_name, strict=True) if all(map(is_unnamed, channels))
    ]
    if len({len(samples.channels) + len(samples.dropped) for samples in bare}) > 1:
        narrow, *_, wide = sorted(bare, key=lambda samples: len(samples.channels) + len(samples.dropped))
        raise UserError(
            f"{narrow.path} and {wide.path} have different numbers of unnamed columns.",
            "One model needs the same signals in each: name the columns, or fit such files apart.",
        )
    kept = set(shared)
    for samples, channels in zip(group, by_name, strict=True):
        for name in [name for name in channels if name not in kept]:
            lacking = next(other for other, found in zip(group, by_name, strict=True) if name not in found)
            samples.dropped[name] = f"{lacking.dropped.get(name, 'absent')} in {lacking.path.name}"
    for samples, channels in zip(group, by_name, strict=True):
        pairs = ((channels[name], by_name[0][name].signal) for name in shared)
        samples.channels = [
            own if own.signal == usual else replace(own, signal=usual) for own, usual in pairs
        ]


def _read_files(
    entities: Sequence[Files], options: ReadOptions, bad: BadFiles, in_memory: Table | None
) -> tuple[dict[Path, Samples], dict[Path, Channel | None]]:
    """Each file's signals and its label column. It is read once, also where it trains several entities."""
    labelled = {files.test for files in entities if files.labels}
    tests = {files.test for files in entities}
    benchmarks = {path for files in entities if files.benchmark for path in (*files.train, files.test)}
    read: dict[Path, Samples] = {}
    labels: dict[Path, Channel | None] = {}
    for path in paths_of(entities):
        with bad.collecting(path):
            samples = read_file(path, options, in_memory if in_memory and in_memory.path == path else None)
            labels[path] = take_labels(samples, options, wanted=path not in labelled)
            if options.label is not None and labels[path] is None and path in tests:
                raise UserError(
                    f"{path} has no column '{options.label}' with labels in it.",
                    "Check --label against the file's heading.",
                )
            read[path] = samples
    # A flag that applies to no file that was read may be meant for one that was not.
    if read and not bad.is_fatal:
        check_used(list(read.values()), options)
        check_patterns(list(read.values()), options)
    for group in (tests - benchmarks, set(read) - tests - benchmarks):
        bad.skipped |= stubs({path: samples for path, samples in read.items() if path in group})
    for path, samples in read.items():
        with bad.collecting(path):
            if path not in bad:
                choose(samples, options, defaults=path not in benchmarks)
    return read, labels


def _with_labels(test: Recording, files: Files, table: Table | None, options: ReadOptions) -> Recording:
    if files.labels is None:
        return test
    if table is None and files.labels.name == SMAP_LABELS:
        return with_smap_labels(test, files.labels)
    return with_label_file(test, table or read_labels(files.labels), options.healthy)


def read_recordings(
    entities: Sequence[Files], options: ReadOptions, bad: BadFiles, in_memory: Table | None = None
) -> list[EntityRecordings]:
    """The entities whose files can be used; the others are in `bad`. `in_memory` stands in for its path."""
    table = read_labels(Path(options.labels)) if options.labels else None
    if table:
        check_claims(table, [files.test for files in entities])
    read, labels = _read_files(entities, options, bad, in_memory)
    named = any("healthy" in samples.used for samples in read.values())
    listed = [table] if table else (read_labels(one.labels) for one in entities if one.labels)
    unmet = options.healthy and not named and not any(names_healthy(one, options.healthy) for one in listed)
    if unmet and read and not bad.is_fatal:
        raise UserError(
            f"--healthy {', '.join(options.healthy)} is no label in {next(iter(read))}.",
            "Give the value that marks healthy rows, and its column with --label.",
        )
    together = options.fit is not Fit.PER_ENTITY or options.train is not None
    aligned: dict[Path, Recording] = {}
    for members in [list(read)] if together else [[*files.train, files.test] for files in entities]:
        group, rate = [read.pop(path) for path in members if path not in bad], options.rate
        if len(group) > 1:
            group = _leave_misfits_out(group, bad)
        if len(group) > 1:
            # Of files that only share a model in pairs, one pair need not stop the others.
            with nullcontext() if together else bad.collecting(members[-1]):
                _share_signals(group)
            rate = rate or max(filter(None, (natural_rate(one.channels) for one in group)), default=None)
        while group and (together or members[-1] not in bad):
            with bad.collecting((samples := group.pop()).path):
                aligned[samples.path] = align(samples, rate, labels[samples.path])
    found = []
    for files in entities:
        train = tuple(aligned[path] for path in files.train if path in aligned)
        if files.test in aligned and bool(train) == bool(files.train):
            with bad.collecting(files.test):
                found.append(
                    EntityRecordings(files, _with_labels(aligned[files.test], files, table, options), train)
                )
    return found
