"""`engine score`"""

import argparse
import io
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine import text
from engine.cli import arguments
from engine.cli.output import note, print_json, say
from engine.cli.reading import add_recording_arguments, reading_keywords
from engine.data.options import read_options, source_of
from store.errors import UserError

if TYPE_CHECKING:
    from engine.ship.exported import Exported
    from engine.ship.live import LiveScoring
    from engine.ship.scored import ScoredRecording

_HEADER = "row,time,score,alarm"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder from `engine export`")
    parser.add_argument(
        "data",
        nargs="?",
        default="-",
        metavar="DATA",
        help="a recording, a folder of them, or - for standard input",
    )
    parser.add_argument(
        "--events", action="store_true", help="list the alarms and their rate, and not every row"
    )
    add_recording_arguments(parser)
    parser.add_argument("--skip-bad", action="store_true", help="go on without a folder's unreadable files")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from engine.ship import files
    from engine.ship.exported import open_export
    from engine.ship.live import LiveScoring

    model, options = open_export(args.folder), read_options(**reading_keywords(args))
    recordings: Iterable[ScoredRecording]
    if args.data == "-":
        if options.given.keys() - {"unit"}:
            raise UserError(
                "Of the reading flags, only --unit applies to standard input.", "Give the file as DATA."
            )
        lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace")
        live = LiveScoring(model, lines, options)
        if not (args.events or args.json):
            _print_live(model, live)
            return 0
        recordings = [live.whole()]
    elif Path(args.data).is_dir() and not args.events:
        raise UserError(f"{args.data} is a folder.", "Add --events, or give one of its recordings.")
    else:
        recordings = files.score_files(model, source_of(args.data, options))
    if args.events:
        events = files.events_of(model, recordings)
        print_json(asdict(events)) if args.json else say(str(events))
    else:
        (scored,) = recordings
        _print_rows(model, scored, args.json)
    return 0


def _print_live(model: "Exported", live: "LiveScoring") -> None:
    rows, alarms, missing = 0, 0, dict[str, None]()
    for row, seconds, result in live:
        alarm = _alarm(model, result.ready, result.alarm)
        line = _line(row, None if seconds is None else round(seconds, 9), result.score, alarm)
        print(line if rows else f"{_HEADER}\n{line}", flush=True)
        for name in (name for name in result.missing if name not in missing):
            note(f"From row {row}, {name} has been missing for too long.")
        rows, alarms, missing = rows + 1, alarms + (alarm or 0), missing | dict.fromkeys(result.missing)
    _sum_up(model, rows, alarms, missing, live.beyond_training)


def _print_rows(model: "Exported", scored: "ScoredRecording", as_json: bool) -> None:
    scores = [None if score != score else score for score in scored.scores.tolist()]
    times = [None] * len(scores) if scored.times is None else scored.times.round(9).tolist()
    alarms = [
        _alarm(model, score is not None, on) for score, on in zip(scores, scored.alarms.tolist(), strict=True)
    ]
    for remark in scored.notes:
        note(remark)
    if as_json:
        print_json(
            {"threshold": model.manifest.threshold, "times": times, "scores": scores, "alarms": alarms}
        )
    else:
        print(_HEADER, *map(_line, range(len(scores)), times, scores, alarms, strict=True), sep="\n")
    _sum_up(model, len(scores), alarms.count(1), scored.missing, scored.beyond_training)


def _alarm(model: "Exported", ready: bool, alarm: bool) -> int | None:
    """Nothing where a row is not known to be healthy."""
    return int(alarm) if alarm or (ready and model.manifest.threshold is not None) else None


def _line(*cells: object) -> str:
    return ",".join(["" if cell is None else repr(cell) for cell in cells])


def _sum_up(
    model: "Exported", rows: int, alarms: int, missing: dict[str, Any], beyond: dict[str, float]
) -> None:
    from engine.ship.files import warnings_about

    warnings = [*warnings_about(missing, [beyond]), *model.manifest.warnings]
    note(" ".join([f"{alarms:,} of {text.count(rows, 'row')} alarm.", *warnings]))
