"""`engine run`"""

import argparse
import shlex
from collections import Counter
from contextlib import closing

from engine import text
from engine.cli import arguments
from engine.cli.output import note, print_json, print_table, say
from engine.cli.progress import follow
from engine.cli.reading import add_reading_arguments, reading_keywords
from engine.data.options import read_options, source_of
from engine.data.source import LabelOrigin
from engine.detectors.spec import Runtime
from engine.ladder.request import Request
from engine.ladder.tiers import SCALE, Tier
from engine.runner.local import LocalExecutor
from engine.runner.order import DEFAULT_TIMEOUT_S, Order
from engine.runner.session import Executor, Session
from engine.selection.question import REFERENCE_TAU
from store.errors import UserError

_LONGEST_TIMEOUT_S = 1e6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="*", metavar="DATA", help="files, folders or `demo` (default: the store's datasets)"
    )
    arguments.add_db(parser)
    parser.add_argument("--name", help="the dataset's name (default: that of the file or folder)")
    cells = parser.add_argument_group("cells")
    arguments.add_list(cells, "--detectors", str, "names from `engine detectors`, or pyod:NAME")
    arguments.add_list(cells, "--tiers", _tier, f"any of {', '.join(SCALE)}")
    arguments.add_list(cells, "--scales", float, "scales above 0 and up to 1, in place of tiers")
    arguments.add_list(cells, "--threads", int, "whole numbers of threads, in place of tiers")
    arguments.add_list(cells, "--runtimes", Runtime, f"any of {', '.join(Runtime)}")
    arguments.add_list(cells, "--seeds", int, "whole numbers, such as 0,1,2 (default: 0)")
    cells.add_argument("--entities", action="append", default=[], metavar="LIST", help="default: all")
    arguments.add_list(cells, "--set", str, "baseline parameters, such as hbos.bins=20")
    running = parser.add_argument_group("running")
    running.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT_S, metavar="SECONDS",
        help="limit for one fit or one measurement (default: %(default)g)",
    )  # fmt: skip
    running.add_argument("--retry-failed", action="store_true", help="run failed cells again")
    running.add_argument("--dry-run", action="store_true", help="list what would run, and write nothing")
    running.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    arguments.add_json(running)
    add_reading_arguments(parser)


def _tier(name: str) -> Tier:
    if name not in SCALE:
        raise ValueError(name)
    return Tier(name)


def _order(args: argparse.Namespace) -> Order:
    options = read_options(**reading_keywords(args))
    if not args.data and options.given:
        raise UserError(
            "The reading options need a file or folder to apply to.", "Name it after `engine run`."
        )
    if not 0 < args.timeout <= _LONGEST_TIMEOUT_S:
        raise UserError(f"--timeout must be above 0 and at most {_LONGEST_TIMEOUT_S:,.0f} seconds.")
    lists = (args.detectors, args.tiers, args.scales, args.threads, args.runtimes, args.seeds or [0])
    request = Request(*map(tuple, (*lists, args.entities, args.set)))
    sources = tuple(source_of(data, options) for data in args.data)
    return Order(args.db, sources, args.name, request, retry=args.retry_failed, timeout_s=args.timeout)


def _executor(scheduler: str | None) -> Executor:
    if scheduler is None:
        return LocalExecutor()
    from engine.runner.cluster import ClusterExecutor

    return ClusterExecutor(scheduler)


def run(args: argparse.Namespace) -> int:
    order = _order(args)
    with closing(_executor(args.scheduler)) as executor:
        session = Session(order, executor)
        plan = session.plan
        to_do = f"{text.count(plan.runs, 'run')} to do, about {text.roughly(session.left_s)}"
        outline = f"{to_do}; {plan.done:,} done before."
        if args.dry_run:
            _print_plan(session, outline, args.json)
            return 0
        note(outline)
        progress = follow(session)
    failed = progress.failed + plan.failed
    if args.json:
        print_json({"runs": progress.done, "done_before": plan.done, "failed": failed})
    else:
        say(f"{text.count(progress.done, 'run')} finished, {plan.done:,} done before, {failed:,} failed.")
        _print_next_steps(session, failed)
    return 1 if failed else 0


def _print_plan(session: Session, outline: str, as_json: bool) -> None:
    for remark in (remark for taken in session.intakes for remark in taken.remarks):
        note(remark)
    plan = session.plan
    cells = [task.cell for job in plan.jobs for task in job.tasks]
    if as_json:
        listed = [
            vars(cell.config) | {k: v for k, v in vars(cell).items() if k != "config"} for cell in cells
        ]
        print_json({"runs": plan.runs, "done_before": plan.done, "seconds": session.left_s, "cells": listed})
        return
    counts = Counter((cell.dataset, cell.config, cell.tier) for cell in cells)
    rows = [
        [dataset, config.variant, tier, f"{config.scale:g}", str(config.threads), config.runtime, str(count)]
        for (dataset, config, tier), count in counts.items()
    ]
    header = ["dataset", "detector", "tier", "scale", "threads", "runtime", "runs"]
    if rows:
        print_table(header, rows, left=("dataset", "detector", "tier", "runtime"))
    say(outline)


def _print_next_steps(session: Session, failed: int) -> None:
    db = arguments.db_flag(session.order.db)
    if failed:
        audit = shlex.join(["engine", "audit", "--event", "failed", *db])
        say(f"`{audit}` says why; --retry-failed tries again.")
    for taken in session.intakes:
        if taken.dataset.label_origin in (LabelOrigin.INJECTED, LabelOrigin.SYNTHETIC):
            say(f"The quality figures of {taken.dataset.name} are on {taken.dataset.label_origin} faults.")
        rate = max(entity.rate_hz or 0 for entity in taken.entities)
        question = [
            "--dataset",
            taken.dataset.name,
            "--tau",
            f"{rate or REFERENCE_TAU:g}",
            "--threads",
            "1",
            *db,
        ]
        hint = " (τ is the recording's own rate)" if rate else ""
        say(f"Next: {shlex.join(['engine', 'select', *question])}{hint}")
