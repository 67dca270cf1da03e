"""The `ecolad-tui` command: checks the flags, then opens the app."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ecolad_tui.asked import Asked
from engine.cli.main import BAD_INPUT, Parser
from engine.text import printable
from store.errors import UserError


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="ecolad-tui",
        description="Explore the results in a store. What a flag does not set is as it was last time.",
        allow_abbrev=False,
    )
    parser.add_argument("--db", default="runs.duckdb", metavar="FILE", help="default: runs.duckdb")
    parser.add_argument("--tau", help="the target, as a rate (500, 50k) or a period (2ms)")
    parser.add_argument("--threads", metavar="N", help="the thread budget")
    parser.add_argument("--dataset", metavar="NAME", help="the dataset to open")
    parser.add_argument("--host", metavar="NAME", help="any unique part of the name of the measuring host")
    parser.add_argument("--mode", choices=("stream", "batch"), help="batch judges by throughput alone")
    parser.add_argument("--ecu", metavar="FILE", help="project the timings onto this ECU profile")
    parser.add_argument("--demo", action="store_true", help="evaluate the synthetic demo vehicle at once")
    return parser.parse_args(argv)


def _presets(args: argparse.Namespace) -> dict[str, str]:
    names = ("tau", "threads", "dataset", "host", "mode", "ecu")
    presets = {name: value for name in names if (value := getattr(args, name)) is not None}
    if args.demo and presets.setdefault("dataset", "demo") != "demo":
        raise UserError("--demo opens the dataset demo.", "Leave --dataset out.")
    if presets.keys() & {"tau", "threads", "ecu"}:
        from ecolad_tui.posing import pose, with_ecu

        if args.ecu:
            asked = with_ecu(Asked(), str(Path(args.ecu).absolute()))
            presets = {"threads": asked.threads} | presets | {"ecu": asked.ecu}
        pose(Asked(**presets))
    return presets


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = _parse(argv)
        presets = _presets(args)

        from ecolad_tui import background
        from ecolad_tui.app import EcoladApp

        # A key press waits this long for a worker to hand over the interpreter, several times per frame.
        sys.setswitchinterval(0.0005)
        app = EcoladApp(Path(os.path.expanduser(args.db)).resolve(), presets, demo=args.demo)  # noqa: PTH111
        if refusal := app.run():
            raise refusal
    except UserError as error:
        print(printable(f"ecolad-tui: {error}"), file=sys.stderr)
        return BAD_INPUT
    if background.busy():
        # The interpreter cannot shut down cleanly around a thread that is inside DuckDB, and it only reads.
        sys.stdout.flush()
        os._exit(app.return_code or 0)
    return app.return_code or 0
