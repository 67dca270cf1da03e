"""`engine export`"""

import argparse
from pathlib import Path

from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import print_json, say
from engine.cli.question import add_question, question_keywords
from engine.display.wording import exported


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run id, or its first few characters")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    add_question(
        parser,
        ("max_false_alarms", "alarm_rate"),
        max_false_alarms=(
            "per hour, or per 1,000 rows without a clock; it sets threshold and debounce (default: 1)"
        ),
        alarm_rate="sets the threshold by the share of validation rows above it instead, with no debounce",
    )
    parser.add_argument("--c", action="store_true", help="add the monitor in C, and its self-test")
    parser.add_argument("--prefix", metavar="NAME", help="of the C's files and names (default: monitor)")
    arguments.add_list(
        parser, "--targets", str, "cores to check the C on (default: those it was counted on, or cortex-m4f)"
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    manifest = Study(args.db).export(
        args.run, args.out, c=args.c, prefix=args.prefix, targets=args.targets, **question_keywords(args)
    )
    print_json(manifest) if args.json else say(exported(manifest, str(args.out)))
    return 0
