"""`engine ladder`"""

import argparse

from engine.cli import arguments
from engine.cli.output import print_json, print_table, say
from engine.selection import tables, wording
from engine.selection.degradation import ladder_table
from engine.selection.results import Results
from store.file import StoreFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_db(parser)
    arguments.add_dataset(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    grid = Results(StoreFile(args.db)).grid(args.dataset, args.host)
    ladder = ladder_table(grid)
    if args.json:
        lines = [
            {
                "detector": line.name,
                "rank_drift": line.rank_drift,
                "degradation": line.degradation,
                "tiers": [
                    {name: value for name, value in vars(rung).items() if name != "index"}
                    | {"kind_auc_pr": grid.kind_auc_pr.get(rung.index, {})}
                    for tier in ladder.tiers
                    if (rung := line.rungs.get(tier))
                ],
            }
            for line in ladder.lines
        ]
        print_json(
            {"dataset": grid.dataset.name, "host": grid.host, "labels": grid.label_origin, "detectors": lines}
        )
        return 0
    say(f"{grid.dataset.name} on {grid.host}. {wording.basis(grid)}")
    if not ladder.lines:
        say("No run lies on a tier of the ladder yet; `engine run` makes them.")
    for table in (tables.ladder(grid, ladder), tables.by_fault_kind(grid, tables.top_rungs(ladder))):
        if table.rows:
            say()
            print_table(table.header, table.rows, table.left)
    return 0
