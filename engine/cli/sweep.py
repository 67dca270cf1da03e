"""`engine sweep`"""

import argparse

from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import print_json, say
from engine.cli.question import add_question, question_keywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(
        parser, tau="the rates to show, comma-separated (default: the usual one and every power of ten)"
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    taus = [] if args.tau is None else args.tau.split(",")
    swept = Study(args.db).sweep(**question_keywords(args) | {"tau": taus})
    print_json(swept.as_json()) if args.json else say(str(swept))
    return 0
