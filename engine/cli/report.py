"""`engine report`"""

import argparse
from pathlib import Path

from engine.api.study import Study
from engine.cli.output import say
from engine.cli.question import add_question, question_keywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE",
        help="an .html page for the question, or the runs as .csv or .parquet",
    )  # fmt: skip
    add_question(parser)


def run(args: argparse.Namespace) -> int:
    Study(args.db).report(args.out, **question_keywords(args))
    say(f"Wrote {args.out}.")
    return 0
