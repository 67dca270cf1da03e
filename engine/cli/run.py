"""`engine run`"""

import argparse
import shlex
from collections import Counter
from typing import TYPE_CHECKING, Any

from engine import backends, text
from engine.api.keywords import RunKeywords
from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import note, print_json, print_table, say
from engine.cli.progress import progress_on_stderr
from engine.cli.reading import add_reading_arguments
from engine.data.source import LabelOrigin
from engine.ladder.request import DEFAULT_TIMEOUT_S
from engine.ladder.tiers import SCALE
from engine.mcu.targets import TARGETS

if TYPE_CHECKING:
    from engine.api.running import RunPlan, RunReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="*",
        metavar="DATA",
        help="files, folders, `demo` or `demo-fleet` (default: the store's datasets)",
    )
    arguments.add_db(parser)
    parser.add_argument("--name", help="the dataset's name (default: that of the file or folder)")
    parser.add_argument(
        "--dataset", action="append", metavar="NAME", help="without DATA: only this one of the store's"
    )
    cells = parser.add_argument_group("cells")
    arguments.add_list(
        cells, "--detectors", str, "names from `engine detectors`, pyod:NAME, or an ensemble a+b"
    )
    arguments.add_list(cells, "--tiers", str, f"any of {', '.join(SCALE)}")
    arguments.add_list(cells, "--scales", float, "scales above 0 and up to 1, in place of tiers")
    arguments.add_list(cells, "--threads", int, "whole numbers of threads, in place of tiers")
    arguments.add_list(cells, "--runtimes", str, f"any of {', '.join(backends.every())}")
    arguments.add_list(cells, "--seeds", int, "whole numbers, such as 0,1,2 (default: 0)")
    cells.add_argument("--entities", action="append", metavar="LIST", help="default: all")
    arguments.add_list(
        cells,
        "--set",
        str,
        "baseline parameters, such as hbos.bins=20, or smooth=10 for all; each further value is run too",
    )
    arguments.add_list(cells, "--targets", str, f"also count each model's C on any of {', '.join(TARGETS)}")
    running = parser.add_argument_group("running")
    running.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT_S, metavar="SECONDS",
        help="limit for one fit or one measurement (default: %(default)g)",
    )  # fmt: skip
    running.add_argument("--retry-failed", action="store_true", help="run failed cells again")
    running.add_argument(
        "--retime", action="store_true", help="take the stored runs' timings again, without fitting"
    )
    running.add_argument("--dry-run", action="store_true", help="list what would run, and write nothing")
    running.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    arguments.add_json(running)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    study, given = Study(args.db), {name: getattr(args, name) for name in RunKeywords.__annotations__}
    keywords: Any = {name: value for name, value in given.items() if value is not False}
    if args.dry_run:
        _print_plan(study.plan(*args.data, **keywords), args.json)
        return 0
    with progress_on_stderr() as progress:
        made = study.run(*args.data, progress=progress, **keywords)
    if args.json:
        counts = {"runs": made.runs, "done_before": made.done_before, "failed": made.failed}
        more = {"renewed": made.renewed, "counted": made.counted}
        print_json(counts | {name: count for name, count in more.items() if count})
    else:
        _print_next_steps(made, arguments.db_flag(args.db))
    return 1 if made.failed else 0


def _print_plan(plan: "RunPlan", as_json: bool) -> None:
    for remark in plan.remarks:
        note(remark)
    cells = plan.cells
    if as_json:
        listed = [
            vars(cell.config) | {k: v for k, v in vars(cell).items() if k != "config"} for cell in cells
        ]
        print_json(
            {name: value for name, value in vars(plan).items() if name != "remarks"} | {"cells": listed}
        )
        return
    counts = Counter((cell.dataset, cell.config, cell.tier) for cell in cells)
    rows = [
        [dataset, config.variant, tier, f"{config.scale:g}", str(config.threads), config.runtime, str(count)]
        for (dataset, config, tier), count in counts.items()
    ]
    header = ["dataset", "detector", "tier", "scale", "threads", "runtime", "runs"]
    if rows:
        print_table(header, rows, left=("dataset", "detector", "tier", "runtime"))
    say(repr(plan))


def _print_next_steps(made: "RunReport", db: list[str]) -> None:
    say(repr(made))
    if made.failed:
        audit = shlex.join(["engine", "audit", "--event", "failed", *db])
        say(f"`{audit}` says why; --retry-failed tries again.")
    if made.disturbed:
        say(
            f"{text.count(made.disturbed, 'timing was', 'timings were')} disturbed: the same command "
            "takes them again."
        )
    for name, origin in made.labels.items():
        if origin in (LabelOrigin.INJECTED, LabelOrigin.SYNTHETIC):
            say(f"The quality figures of {name} are on {origin} faults.")
        say(f"Next: {shlex.join(['engine', 'select', '--dataset', name, *db])}")
