"""The flags that make up a question, shared by `select`, `sweep` and `report`."""

import argparse

from engine.cli import arguments
from engine.measure.alarms import DEFAULT_ALARM_RATE
from engine.selection.ecu import load_ecu, parse_bytes
from engine.selection.grid import Grid
from engine.selection.question import REFERENCE_TAU, Metric, Mode, Question, parse_delay, parse_tau
from engine.selection.results import Results
from store.file import StoreFile


def add_question(parser: argparse.ArgumentParser, tau_help: str = "") -> None:
    arguments.add_db(parser)
    arguments.add_dataset(parser)
    add = parser.add_argument
    add(
        "--tau",
        metavar="RATE",
        help=tau_help or "windows per second, or a period: 500, 50k, 2ms (default: 500)",
    )
    add("--threads", type=int, metavar="N", help="the thread budget (default: 1, or the ECU's)")
    add(
        "--mode",
        choices=list(map(str, Mode)),
        default=Mode.STREAM,
        help="batch drops the per-sample deadline",
    )
    add(
        "--min-coverage",
        type=float,
        default=1.0,
        metavar="SHARE",
        help="share of entities that must be feasible",
    )
    add(
        "--rank-by",
        choices=list(map(str, Metric)),
        default=Metric.AUC_PR,
        type=_metric,
        help="default: auc_pr",
    )
    add("--ecu", metavar="FILE", help="project the figures onto this ECU profile")
    add("--max-memory", metavar="SIZE", help="bytes, or such as 512kB or 8MB")
    add("--max-delay", metavar="ROWS", help="rows, or a time at τ such as 50ms")
    add("--max-false-alarms", type=float, metavar="N", help="per hour, or per 1,000 rows without a clock")
    add(
        "--alarm-rate", type=float, default=DEFAULT_ALARM_RATE, metavar="SHARE",
        help="share of held-out rows above the threshold: 0.01, 0.001 (default) or 0.0001",
    )  # fmt: skip


def _metric(name: str) -> str:
    return name.lower().replace("-", "_")


def ask(args: argparse.Namespace) -> tuple[Grid, Question]:
    tau = REFERENCE_TAU if args.tau is None else parse_tau(args.tau)
    ecu = None if args.ecu is None else load_ecu(args.ecu)
    results = Results(StoreFile(args.db))
    grid = results.grid(args.dataset, args.host or (ecu.host if ecu else None))
    return grid, Question(
        dataset=grid.dataset.name,
        host=grid.host,
        tau=tau,
        threads=args.threads if args.threads is not None else ecu.threads if ecu else 1,
        mode=Mode(args.mode),
        min_coverage=args.min_coverage,
        rank_by=Metric(args.rank_by),
        alarm_rate=args.alarm_rate,
        max_memory=None if args.max_memory is None else parse_bytes(args.max_memory),
        max_delay=None if args.max_delay is None else parse_delay(args.max_delay, tau),
        max_false_alarms=args.max_false_alarms,
        ecu=ecu,
    )
