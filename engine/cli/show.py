"""`engine show`"""

import argparse
from typing import Any

from engine import text
from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import print_json, print_table, say
from engine.display.table import Table
from engine.display.tables import CHANGES
from store.records import Change

_APART = ("changes", "alarms", "curve", "params", "scores", "targets")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run id, or its first few characters")
    parser.add_argument("--scores", action="store_true", help="also print the score of every test row")
    arguments.add_db(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    fields = Study(args.db).show(args.run, args.scores)
    if args.json:
        print_json(fields)
        return 0
    plain = [[name, _show(value)] for name, value in fields.items() if name not in _APART]
    print_table(plain[0], plain[1:], left=plain[0])
    say(f"\n{Table('parameters', CHANGES, [Change(**change) for change in fields['changes']])}")
    for points in filter(None, (fields["alarms"] + fields["curve"], fields["targets"])):
        say()
        print_table(list(points[0]), [list(map(_show, point.values())) for point in points])
    if args.scores:
        say("\nrow,score")
        say(
            "\n".join(f"{row},{'' if score is None else score}" for row, score in enumerate(fields["scores"]))
        )
    return 0


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_show(item)}" for name, item in value.items()) or text.ABSENT
    return text.ABSENT if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
