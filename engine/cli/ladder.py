"""`engine ladder`"""

import argparse

from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import print_json, say
from engine.cli.question import add_question


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(parser, ("dataset", "host"), host="part of a host's name (default: this kind of host)")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    ladder = Study(args.db).ladder(args.dataset, args.host)
    print_json(ladder.as_json()) if args.json else say(str(ladder))
    return 0
