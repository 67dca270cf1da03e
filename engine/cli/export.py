"""`engine export`"""

import argparse
from pathlib import Path

from engine import text
from engine.cli import arguments
from engine.cli.output import print_json, say
from engine.measure.alarms import DEFAULT_ALARM_RATE
from store.file import StoreFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run id, or its first few characters")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--alarm-rate", type=float, default=DEFAULT_ALARM_RATE, metavar="SHARE",
        help="share of held-out training rows above the alarm threshold (default: %(default)g)",
    )  # fmt: skip
    arguments.add_db(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from engine.ship.export import export

    manifest = export(StoreFile(args.db), args.run, args.out.expanduser(), args.alarm_rate)
    if args.json:
        print_json(manifest)
        return 0
    say(f"Exported {manifest['detector']}, fitted for {manifest['provenance']['entity']}, to {args.out}.")
    if alarms := manifest["alarms"]:
        hourly = alarms["false_alarms_per_hour"]
        false = hourly if hourly is not None else alarms["false_alarms_per_1000_rows"]
        caught = (
            f"catches {alarms['events_caught']} of {alarms['events']} faults and " if alarms["events"] else ""
        )
        say(
            f"It alarms above {manifest['threshold']:.6g}. On the test part that {caught}raises "
            f"{text.number(false)} false alarms per {'1,000 rows' if hourly is None else 'hour'}."
        )
    for warning in manifest["warnings"]:
        say(warning)
    say("On the target, `python check.py` in that folder checks its test vectors and times it.")
    return 0
