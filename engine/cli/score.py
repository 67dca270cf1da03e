"""`engine score`"""

import argparse
import io
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from engine import text
from engine.cli import arguments
from engine.cli.output import note, print_json
from engine.cli.reading import add_recording_arguments, reading_keywords
from engine.data.options import read_options, source_of
from store.errors import UserError

if TYPE_CHECKING:
    from engine.runtime.scorer import Scorer
    from engine.ship.exported import Manifest
    from engine.ship.live import Scored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder from `engine export`")
    parser.add_argument(
        "data", nargs="?", default="-", metavar="DATA", help="a recording, or - for standard input"
    )
    add_recording_arguments(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from engine.ship.exported import open_export
    from engine.ship.live import score_lines

    manifest, scorer = open_export(args.folder)
    live, threshold = args.data == "-", manifest.threshold
    if live and (args.time or args.dbc):
        raise UserError("--time and --dbc apply to files.", "Standard input takes rows of numbers.")
    if live:
        scored = score_lines(io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace"), manifest, scorer)
    else:
        scored = _score_file(args, manifest, scorer)
    kept, rows, alarms = [], 0, 0
    for row, seconds, score in scored:
        if score is not None and not math.isfinite(score):
            raise UserError(f"Row {row} gives a score that is not finite: its values are out of all range.")
        alarm = None if score is None or threshold is None else int(score > threshold)
        if args.json:
            kept.append((seconds, score, alarm))
        else:
            cells = ",".join("" if cell is None else repr(cell) for cell in (row, seconds, score, alarm))
            print(cells if rows else f"row,time,score,alarm\n{cells}", flush=live)
        rows, alarms = rows + 1, alarms + (alarm or 0)
    if args.json:
        columns = {
            name: [cells[at] for cells in kept] for at, name in enumerate(("times", "scores", "alarms"))
        }
        print_json({"threshold": threshold} | columns)
    note(" ".join([f"{alarms:,} of {text.count(rows, 'row')} alarm.", *manifest.warnings]))
    return 0


def _score_file(args: argparse.Namespace, manifest: "Manifest", scorer: "Scorer") -> Iterator["Scored"]:
    from engine.data.load import read_signals

    source = source_of(args.data, read_options(**reading_keywords(args)))
    recording = read_signals(
        source.path, source.options, [s.name for s in manifest.signals], manifest.rate_hz
    )
    manifest.check_units(recording.signals, args.data)
    for remark in recording.notes:
        note(remark)
    try:
        scores = [score for segment in recording.part.segments for score in scorer.batch(segment).tolist()]
    except ArithmeticError as error:
        raise UserError(f"Cannot score {args.data}: {error}. Its values are out of all range.") from error
    times = [None] * len(scores) if recording.times is None else recording.times.round(9).tolist()
    for row, (seconds, score) in enumerate(zip(times, scores, strict=True), recording.lead):
        yield row, seconds, None if math.isnan(score) else score
