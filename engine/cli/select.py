"""`engine select`"""

import argparse
import json
import shlex
from contextlib import closing
from typing import Any

import msgspec

from engine.cli import arguments
from engine.cli.asking import add_question, ask
from engine.cli.output import print_json, print_table, say
from engine.measure.alarms import DEFAULT_ALARM_RATE
from engine.selection import missing, tables, wording
from engine.selection.answer import Answer, answer
from engine.selection.capacity import false_alarm_unit
from engine.selection.grid import Grid
from engine.selection.question import Question
from engine.selection.verdicts import Row
from store.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(parser)
    parser.add_argument(
        "--run-missing", action="store_true", help="first make the runs that the question lacks"
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    grid, question = ask(args)
    failed = 0
    if args.run_missing:
        if grid.source_problem and missing.can_run_here(grid):
            _read_again(grid)
            grid, question = ask(args)
        if gaps := missing.missing_runs(grid, question.threads):
            failed = _run_missing(grid, question, gaps, args.db)
            grid, question = ask(args)
    found = answer(grid, question)
    if args.json:
        print_json(_as_json(found))
    else:
        _print(found, args.db)
    return 0 if found.accepted and not failed else 1


def _read_again(grid: Grid) -> None:
    from engine.runner import intake

    file = grid.snapshot.file
    intake.from_store(file, grid.snapshot.catalogue, grid.dataset.name).commit(file)


def _run_missing(grid: Grid, question: Question, gaps: list[missing.Missing], db: str) -> int:
    from engine.cli.progress import follow
    from engine.runner.local import LocalExecutor
    from engine.runner.order import Order
    from engine.runner.session import Session

    if not missing.can_run_here(grid):
        raise UserError(
            f"The missing runs belong on {grid.host}, and this is another kind of host.",
            f"Copy the store there and run: {missing.command_for_missing(grid, question.threads, db)}",
        )
    with closing(LocalExecutor()) as executor:
        return follow(Session(Order(db, cells=tuple(missing.cells(grid, gaps))), executor)).failed


def _print(found: Answer, db: str) -> None:
    grid = found.grid
    say(found.question.describe())
    say()
    say(wording.headline(found))
    for line in wording.details(found):
        say(line)
    if found.missing:
        there = missing.command_for_missing(grid, found.question.threads, db)
        how = "Add --run-missing" if missing.can_run_here(grid) else f"On {grid.host}, run `{there}`"
        say(f"{how} to make the missing runs.")
    if best := found.recommendation:
        first, *others = grid.run_ids(best.index).items()
        more = f" (for {first[0]}; --json lists the other {len(others)})" if others else ""
        command = ["engine", "export", first[1], "--out", "DIR", *arguments.db_flag(db)]
        if found.question.alarm_rate != DEFAULT_ALARM_RATE:
            command += ["--alarm-rate", f"{found.question.alarm_rate:g}"]
        say(f"To ship it: {shlex.join(command)}{more}")
    shown = (
        tables.ranked(found, found.rows),
        tables.reaches(grid, found.detectors),
        tables.by_fault_kind(grid, tables.best_of_each_detector(found)),
    )
    for table in shown:
        if table.rows:
            say()
            print_table(table.header, table.rows, table.left)
    if found.rows:
        say(f"\n{tables.MARKS}")


def _config(found: Answer, row: Row) -> dict[str, Any]:
    figures = {name: value for name, value in vars(row).items() if name not in ("index", "config")}
    extras = {"kind_auc_pr": found.grid.kind_auc_pr.get(row.index, {}), "projected": bool(found.question.ecu)}
    return vars(row.config) | {"overrides": json.loads(row.config.overrides)} | figures | extras


def _as_json(found: Answer) -> dict[str, Any]:
    grid, mode, best = found.grid, found.question.mode, found.recommendation
    return {
        "question": msgspec.to_builtins(found.question),
        "labels": grid.label_origin,
        "fit": grid.dataset.fit,
        "events": grid.events,
        "false_alarms_per": false_alarm_unit(grid),
        "answer": [wording.headline(found), *wording.details(found)],
        "recommendation": best and _config(found, best) | {"runs": grid.run_ids(best.index)},
        "configs": [_config(found, row) for row in found.rows],
        "detectors": [reach.as_json(mode) for reach in found.detectors],
        "missing": missing.count(found.missing),
    }
