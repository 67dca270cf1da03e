"""`engine search`"""

import argparse

from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import print_json
from engine.cli.progress import progress_on_stderr
from engine.cli.question import add_question, question_keywords
from engine.cli.select import print_answer
from engine.search.options import DEFAULT_BUDGET


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(parser)
    group = parser.add_argument_group("searching")
    group.add_argument(
        "--budget", metavar="TIME", help=f"such as 90s or 1h (default: {DEFAULT_BUDGET}, unless --trials)"
    )
    group.add_argument(
        "--trials", type=int, metavar="N", help="stop after so many; with a seed, it then repeats"
    )
    group.add_argument("--seed", type=int, default=0, metavar="N", help="of the proposals (default: 0)")
    arguments.add_list(
        group, "--detectors", str, "those to try and combine (default: the defaults, and those run)"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    options = args.budget, args.trials, args.seed, args.detectors, args.scheduler
    with progress_on_stderr() as progress:
        answer = Study(args.db).search(*options, progress, **question_keywords(args))
    print_json(answer.as_json()) if args.json else print_answer(answer, args.db)
    return 0 if answer.accepted else 1
