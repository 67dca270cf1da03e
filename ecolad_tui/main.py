"""The `ecolad-tui` command: checks the flags, then opens the app."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from engine.cli.main import BAD_INPUT, Parser
from engine.results.profiles import ecu_of, is_part
from engine.selection.form import OPTIONS, form_of, parse_question
from engine.text import printable
from store.errors import UserError


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="ecolad-tui",
        description="Explore the results in a store. What a flag does not set is as it was last time.",
        allow_abbrev=False,
    )
    parser.add_argument("--db", default="runs.duckdb", metavar="FILE", help="default: runs.duckdb")
    for option in OPTIONS.values():
        parser.add_argument(option.flag, metavar=option.metavar, help=option.help)
    parser.add_argument("--demo", action="store_true", help="evaluate the synthetic demo vehicle at once")
    return parser.parse_args(argv)


def _presets(args: argparse.Namespace) -> dict[str, str]:
    presets = form_of({key: getattr(args, key) for key in OPTIONS})
    if args.demo and presets.setdefault("dataset", "demo") != "demo":
        raise UserError("--demo opens the dataset demo.", "Leave --dataset out.")
    if args.ecu and not is_part(args.ecu):
        presets["ecu"] = str(Path(args.ecu).absolute())
    parse_question(presets, ecu_of(presets))
    return presets


def main(argv: Sequence[str] | None = None) -> int:
    # An answer is many small objects, and the collector would otherwise go through all of them at each key.
    gc.set_threshold(200_000)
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
