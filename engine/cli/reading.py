"""The flags that say how to read a recording, shared by `run`, `inspect` and `score`."""

import argparse
import math
import os
import re
from pathlib import Path

from engine.data.source import DEMO, Fit, ReadOptions, Source
from store.errors import UserError


def add_recording_arguments(parser: argparse.ArgumentParser | argparse._ArgumentGroup) -> None:
    parser.add_argument(
        "--time", metavar="COLUMN", help="the time column of a table (default: found by name)"
    )
    parser.add_argument("--dbc", metavar="FILE", action="append", help="DBC files that decode a bus log")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    training = group.add_mutually_exclusive_group()
    training.add_argument(
        "--train", metavar="FILE", help="another recording, or a folder of them, to train on"
    )
    training.add_argument(
        "--split", metavar="SHARE", type=float, help="share of rows that train (default: 0.5)"
    )
    labels = group.add_mutually_exclusive_group()
    labels.add_argument(
        "--label", metavar="COLUMN", help="the column that marks faults (default: found by name)"
    )
    labels.add_argument(
        "--labels", metavar="FILE", help="a table of faults, with inclusive start and end times"
    )
    labels.add_argument("--inject", action="store_true", help="inject faults into an unlabelled recording")
    group.add_argument(
        "--inject-seed", metavar="N", type=int, help="seed of the injected faults (default: 0)"
    )
    add_recording_arguments(group)
    group.add_argument(
        "--signals", metavar="PATTERNS", action="append", help="keep only these, as in 'WS_*,RPM'"
    )
    group.add_argument("--exclude", metavar="PATTERNS", action="append", help="leave these signals out")
    group.add_argument(
        "--rate", metavar="HZ", type=float, help="rows per second (default: the fastest signal's)"
    )
    group.add_argument(
        "--fit", choices=[fit.value for fit in Fit], help="a model per entity (the default), or one for all"
    )


def _absolute(path: str) -> str:
    if not path:
        raise UserError("A path is empty.", "Name a file or a folder.")
    # Links are not resolved: a dataset is named, and its format is told, by the name that was typed.
    return os.path.normpath(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111


def _items(flag: str, values: list[str] | None) -> tuple[str, ...]:
    """Comma-separated items. A comma within brackets belongs to a name, as in `Temp (bank 1, front)`."""
    items = [item.strip() for value in values or () for item in re.split(r",(?![^(\[]*[)\]])", value)]
    if values and not any(items):
        raise UserError(f"{flag} is empty.", "Give it a comma-separated list, or leave it out.")
    return tuple(dict.fromkeys(filter(None, items)))


def read_options(args: argparse.Namespace) -> ReadOptions:
    flag = vars(args).get
    split, rate, seed, train, labels = map(flag, ("split", "rate", "inject_seed", "train", "labels"))
    if split is not None and not 0 < split < 1:
        raise UserError(
            f"--split {split:g} is not between 0 and 1.", "Give the share that trains, such as 0.5."
        )
    if rate is not None and not 0 < rate < math.inf:
        raise UserError(f"--rate {rate:g} is not a positive number.", "Give rows per second, such as 100.")
    if seed is not None and not flag("inject"):
        raise UserError("--inject-seed has no effect without --inject.", "Add --inject, or drop the seed.")
    if seed is not None and seed < 0:
        raise UserError(f"--inject-seed {seed} is negative.", "Give 0 or more.")
    dbc = [
        name
        for value in flag("dbc") or ()
        for name in ((value,) if Path(value).is_file() else _items("--dbc", [value]))
    ]
    return ReadOptions(
        train=None if train is None else _absolute(train),
        split=split,
        label=flag("label"),
        labels=None if labels is None else _absolute(labels),
        time=flag("time"),
        signals=_items("--signals", flag("signals")),
        exclude=_items("--exclude", flag("exclude")),
        dbc=tuple(dict.fromkeys(map(_absolute, dbc))),
        rate=rate,
        inject=bool(flag("inject")),
        inject_seed=seed or 0,
        fit=Fit(flag("fit") or Fit.PER_ENTITY),
    )


def source_of(data: str, options: ReadOptions) -> Source:
    """`demo` is the synthetic vehicle; a file of that name is `./demo`."""
    return Source(DEMO if data == DEMO else _absolute(data), options)
