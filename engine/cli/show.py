"""`engine show`"""

import argparse
import json
from typing import Any

import msgspec

from engine import text
from engine.cli import arguments
from engine.cli.output import print_json, print_table, say
from engine.ladder.cells import Cell
from engine.selection.grid import optionals
from engine.selection.missing import command_for_cell
from engine.selection.runs import changes_of, scores_of
from store import reader
from store.file import StoreFile

_INTERNAL = ("entity_hash", "cores", "fit_key", "fitted", "blobs", "event_auc_pr")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run id, or its first few characters")
    parser.add_argument("--scores", action="store_true", help="also print the score of every test row")
    arguments.add_db(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    file = StoreFile(args.db)
    found = reader.find_run(file, args.run)
    dataset = reader.catalogue(file).datasets[found.dataset]
    fields = {name: value for name, value in msgspec.to_builtins(found).items() if name not in _INTERNAL}
    fields |= {name: json.loads(fields[name]) for name in ("overrides", "params", "changes")}
    fields |= {
        "labels": dataset.label_origin,
        "command": command_for_cell(dataset, Cell.of(found.dataset, found)),
    }
    scores = optionals(scores_of(file, found)) if args.scores else None
    if args.json:
        print_json(fields if scores is None else fields | {"scores": scores})
        return 0
    plain = [
        [name, _show(value)] for name, value in fields.items() if name not in ("changes", "alarms", "params")
    ]
    print_table(plain[0], plain[1:], left=plain[0])
    changes = [list(map(str, vars(change).values())) for change in changes_of(found)]
    say()
    print_table(
        ["parameter", "role", "baseline", "scaled", "final", "repair"],
        changes,
        ("parameter", "role", "repair"),
    )
    if found.alarms:
        say()
        print_table(
            list(fields["alarms"][0]), [list(map(_show, alarm.values())) for alarm in fields["alarms"]]
        )
    if scores is not None:
        say("\nrow,score")
        say("\n".join(f"{row},{'' if score is None else score}" for row, score in enumerate(scores)))
    return 0


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_show(item)}" for name, item in value.items()) or text.ABSENT
    return text.ABSENT if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
