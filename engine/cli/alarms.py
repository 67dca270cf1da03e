"""`engine alarms`"""

import argparse

import msgspec

from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import print_json, say
from engine.cli.question import add_question, question_keywords
from engine.display import alarm_tables, charts
from engine.display.chart import Chart
from store.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "detector", nargs="?", metavar="DETECTOR", help="its best configuration (default: the recommendation)"
    )
    add_question(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    study = Study(args.db)
    answer = study.select(**question_keywords(args))
    named = [each for each in answer.configs if args.detector in (None, each.detector)]
    if not named:
        raise UserError(f"There is no run of {args.detector or 'any detector'} within the thread budget.")
    log = study.alarms(answer, named[0])
    if args.json:
        listed = msgspec.to_builtins(log)
        for entry in listed["entries"]:
            del entry["scores_blob"]
        print_json(listed)
        return 0
    say(f"{log.label} on {answer.question.dataset}")
    for table in (alarm_tables.entries(log), alarm_tables.by_signal(log), alarm_tables.by_kind(log)):
        say(f"\n{table if table.rows else table.empty}".rstrip())
    if not isinstance(figure := charts.trade_off(log), str):
        say(f"\n{Chart(figure, height=250)}")
    return 0
