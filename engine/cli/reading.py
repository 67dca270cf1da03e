"""The flags that say how to read a recording, shared by `run`, `inspect` and `score`."""

import argparse
from typing import cast

from engine.data.options import ReadKeywords
from engine.data.source import Fit


def add_recording_arguments(parser: argparse.ArgumentParser | argparse._ArgumentGroup) -> None:
    parser.add_argument(
        "--time", metavar="COLUMN", help="the time column of a table (default: found by name)"
    )
    parser.add_argument("--time-unit", metavar="UNIT", help="what that column counts: ns, us, ms, s, min, h")
    parser.add_argument(
        "--dbc", metavar="FILE", action="append", help="DBC, ARXML, KCD or SYM files that decode a bus log"
    )
    parser.add_argument(
        "--unit",
        metavar="SIGNAL=UNIT",
        action="append",
        help="a signal's unit, where the file's is missing or wrong; converts nothing",
    )


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument("--train", metavar="FILE", help="another recording, or a folder of them, to train on")
    group.add_argument("--split", metavar="SHARE", type=float, help="share of rows that train (default: 0.5)")
    group.add_argument(
        "--label", metavar="COLUMN", help="the column that marks faults (default: found by name)"
    )
    group.add_argument(
        "--labels", metavar="FILE", help="a table of faults, with inclusive start and end times"
    )
    group.add_argument(
        "--healthy", metavar="VALUE", action="append", help="the label that means no fault; all others do"
    )
    group.add_argument("--inject", action="store_true", help="inject faults into an unlabelled recording")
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
        "--fit",
        choices=[fit.value for fit in Fit],
        help=(
            "a model per entity (the default); one for all; or, for a fleet, one that is judged "
            "on whole other recordings"
        ),
    )
    group.add_argument(
        "--split-seed",
        metavar="N",
        type=int,
        help="seed that draws a fleet's recordings into parts (default: 0)",
    )
    group.add_argument("--skip-bad", action="store_true", help="go on without a folder's unreadable files")


def reading_keywords(args: argparse.Namespace) -> ReadKeywords:
    """The reading flags that were given, as keywords of `read_options`."""
    values = {name: getattr(args, name, None) for name in ReadKeywords.__annotations__}
    given = {name: value for name, value in values.items() if value is not None and value is not False}
    return cast(ReadKeywords, given)
