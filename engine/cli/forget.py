"""`engine forget`"""

import argparse

from engine import text
from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="its source files and its audit events are kept")
    arguments.add_db(parser)


def run(args: argparse.Namespace) -> int:
    say(f"Forgot {args.dataset} and its {text.count(Study(args.db).forget(args.dataset), 'run')}.")
    return 0
