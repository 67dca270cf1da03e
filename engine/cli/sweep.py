"""`engine sweep`"""

import argparse

from engine.cli import arguments
from engine.cli.asking import add_question, ask
from engine.cli.output import print_json, print_table, say
from engine.selection import tables, wording
from engine.selection.coverage import sweep
from engine.selection.question import parse_tau


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(parser, tau_help="the rates to show, comma-separated (default: 500 and every power of ten)")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    listed = [] if args.tau is None else args.tau.split(",")
    taus = sorted(set(map(parse_tau, listed)))
    args.tau = listed[0] if listed else None
    grid, question = ask(args)
    reaches = [reach for found in sweep(grid, question, taus).values() for reach in found]
    if args.json:
        points = [reach.as_json(question.mode) for reach in reaches]
        about = {"dataset": question.dataset, "host": question.host, "labels": grid.label_origin}
        print_json(about | {"projected": bool(question.ecu), "sweep": points})
        return 0
    say(f"{question.describe(with_target=False)}. {wording.basis(grid)}")
    say("Achievable AUC-PR picks each entity's best configuration with hindsight: it is an upper bound.\n")
    table = tables.reaches(grid, reaches)
    print_table(table.header, table.rows, table.left)
    return 0
