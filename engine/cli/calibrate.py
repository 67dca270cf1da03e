"""`engine calibrate`"""

import argparse
from pathlib import Path

from engine.cli.output import note, say
from engine.ship.calibration import as_toml, calibrate, read_result
from store.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", type=Path, metavar="RESULT",
        help="result files from check.py on the board, or exported folders to time on this machine",
    )  # fmt: skip
    parser.add_argument(
        "--provider", metavar="NAME", help="an ONNX Runtime provider, which must be the one used"
    )
    parser.add_argument("--name", help="the ECU's name (default: that of the --out file)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new TOML file (default: standard output)")


def run(args: argparse.Namespace) -> int:
    if args.out and args.out.exists():
        raise UserError(f"{args.out} exists, and may hold your own limits.", "Give a new file as --out.")
    results = [read_result(path, args.provider) for path in args.results]
    ecu = calibrate(results, args.name or (args.out.stem if args.out else "calibrated ECU"))
    profile = as_toml(ecu, f"{results[0].board} with {results[0].provider}")
    for path, result in zip(args.results, results, strict=True):
        if result.on_board.noisy or result.on_host.noisy:
            note(f"The batch timing behind {path} was noisy, so its slowdown is rough.")
    if args.out:
        args.out.write_text(profile, encoding="utf-8")
        say(f"Wrote {args.out}. Use it with `engine select --ecu`.")
    else:
        say(profile.rstrip())
    return 0
