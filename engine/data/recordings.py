"""Reads a source's files into aligned, labelled recordings that agree wherever one model spans them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.data.align import Recording, align, natural_rate
from engine.data.choose import check_patterns, choose
from engine.data.formats import read_samples, read_table
from engine.data.label_file import entity_column, rows_for, with_label_file
from engine.data.labels import take_labels
from engine.data.layout import SMAP_LABELS, Files
from engine.data.names import same_unit
from engine.data.samples import Samples
from engine.data.smap import with_smap_labels
from engine.data.source import Fit, ReadOptions
from engine.data.tables.table import Table
from store.errors import UserError


@dataclass(frozen=True, eq=False)
class Recorded:
    """One entity as its files have it: not yet split, pooled or given faults."""

    files: Files
    test: Recording
    train: tuple[Recording, ...]


def _share_signals(group: Sequence[Samples]) -> None:
    """Leaves every file with the signals that all have, in the first file's order."""
    by_name = [{channel.signal.name: channel for channel in samples.channels} for samples in group]
    shared = list(by_name[0])
    for samples, channels in zip(group, by_name, strict=True):
        if not (shared := [name for name in shared if name in channels]):
            raise UserError(
                f"{samples.path} and {group[0].path} have no signal in common with all the other files.",
                "One model needs the same signal names in each; `engine inspect` lists them.",
            )
    bare = [samples for samples, channels in zip(group, by_name, strict=True) if "s1" in channels]
    if len({len(samples.channels) + len(samples.dropped) for samples in bare}) > 1:
        narrow, *_, wide = sorted(bare, key=lambda samples: len(samples.channels) + len(samples.dropped))
        raise UserError(
            f"{narrow.path} and {wide.path} have different numbers of unnamed columns.",
            "One model needs the same signals in each: name the columns, or fit such files apart.",
        )
    units: dict[str, tuple[str, Path]] = {}
    for samples, channels in zip(group, by_name, strict=True):
        for name in [name for name in channels if name not in shared]:
            lacking = next(other for other, found in zip(group, by_name, strict=True) if name not in found)
            samples.dropped[name] = f"{lacking.dropped.get(name, 'absent')} in {lacking.path.name}"
        for name in shared:
            unit = channels[name].signal.unit
            first, path = units.setdefault(name, (unit, samples.path)) if unit else ("", samples.path)
            if not same_unit(first, unit):
                raise UserError(
                    f"'{name}' is in {first} in {path}, but in {unit} in {samples.path}.",
                    f"Export both in one unit, or add --exclude '{name}'.",
                )
    for samples, channels in zip(group, by_name, strict=True):
        samples.channels = [replace(channels[name], signal=by_name[0][name].signal) for name in shared]


def _with_layout_labels(test: Recording, labels: Path | None) -> Recording:
    if labels is None:
        return test
    return (
        with_smap_labels(test, labels)
        if labels.name == SMAP_LABELS
        else with_label_file(test, read_table(labels))
    )


def _with_label_files(
    entities: Sequence[Files], tests: list[Recording], options: ReadOptions
) -> list[Recording]:
    if options.labels is None:
        return [_with_layout_labels(test, files.labels) for files, test in zip(entities, tests, strict=True)]
    table = read_table(Path(options.labels))
    column = entity_column(table)
    if column is None and len(tests) > 1:
        raise UserError(
            f"{table.path} does not say which recording each fault is in.",
            "Add a column `file` with the file's name.",
        )
    claimed = np.any([rows_for(table, test) for test in tests], axis=0)
    if column and (not claimed.any() if len(tests) == 1 else not claimed.all()):
        raise UserError(
            f"{table.cell(column, int(claimed.argmin()))}, which names no recording here.",
            "Give the file's name.",
        )
    return [with_label_file(test, table) for test in tests]


def read_recordings(
    entities: Sequence[Files], options: ReadOptions, held: Table | None = None
) -> list[Recorded]:
    """Each file is read once, also where it trains several entities. `held` stands in for its path."""
    paths = list(dict.fromkeys(path for files in entities for path in (*files.train, files.test)))
    read = dict(zip(paths, read_samples(paths, options, held), strict=True))
    labelled = {files.test for files in entities if files.labels}
    labels = {path: take_labels(read[path], options, wanted=path not in labelled) for path in paths}
    for files in entities:
        if options.label is not None and labels[files.test] is None:
            raise UserError(
                f"{files.test} has no column '{options.label}' with labels in it.",
                "Check --label against the file's heading.",
            )
    check_patterns(list(read.values()), options)
    benchmarks = {path for files in entities if files.benchmark for path in (*files.train, files.test)}
    for path, samples in read.items():
        choose(samples, options, defaults=path not in benchmarks)
    together = options.fit is Fit.POOLED or options.train is not None
    aligned: dict[Path, Recording] = {}
    for members in [paths] if together else [[*files.train, files.test] for files in entities]:
        group = [read.pop(path) for path in members]
        rate = options.rate
        if len(group) > 1:
            _share_signals(group)
            rate = rate or max(
                filter(None, (natural_rate(samples.channels) for samples in group)), default=None
            )
        while group:
            samples = group.pop()
            aligned[samples.path] = align(samples, rate, labels[samples.path])
    tests = _with_label_files(entities, [aligned[files.test] for files in entities], options)
    return [
        Recorded(files, test, tuple(aligned[path] for path in files.train))
        for files, test in zip(entities, tests, strict=True)
    ]
