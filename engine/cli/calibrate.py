"""`engine calibrate`"""

import argparse
from pathlib import Path

from msgspec.structs import replace

from engine.cli.output import note, say
from engine.results.profiles import as_toml, load_ecu
from engine.selection.ecu import PARTS
from engine.ship.calibration import calibrate, read_result
from engine.ship.selftest_results import SelftestResult, calibrated, read_selftests
from store.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", type=Path, metavar="RESULT",
        help="what selftest.c printed on the board; results of check.py; or exported folders to time here",
    )  # fmt: skip
    parser.add_argument(
        "--provider", metavar="NAME", help="an ONNX Runtime provider, which must be the one used"
    )
    parser.add_argument("--ecu", metavar="NAME|FILE", help="for selftest.c: the part or profile of the board")
    parser.add_argument("--name", help="the ECU's name (default: that of the --out file)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new TOML file (default: standard output)")


def run(args: argparse.Namespace) -> int:
    if args.out and args.out.exists():
        raise UserError(f"{args.out} exists, and may hold your own limits.", "Give a new file as --out.")
    name, selftests = args.name or (args.out and args.out.stem), list(map(read_selftests, args.results))
    if any(selftests) and not all(selftests):
        raise UserError(
            "Some of these are from selftest.c, and some are not.", "Make a profile of each kind."
        )
    profile = _of_selftests(selftests, args.ecu, name) if any(selftests) else _of_checks(args, name)
    if args.out:
        args.out.write_text(profile, encoding="utf-8")
        say(f"Wrote {args.out}. Use it with `engine select --ecu`.")
    else:
        say(profile.rstrip())
    return 0


def _of_selftests(results: list[list[SelftestResult]], board: str | None, name: str | None) -> str:
    if not (board and (ecu := load_ecu(board)).target):
        raise UserError(
            "A self-test does not know the board's clock and limits.",
            f"Give --ecu with one of {', '.join(PARTS)}, or with a profile that has a target.",
        )
    ecu = calibrated([each for own in results for each in own], replace(ecu, name=name or ecu.name))
    return as_toml(ecu, "cycles_per_instruction is the worst that selftest.c measured on the board.")


def _of_checks(args: argparse.Namespace, name: str | None) -> str:
    if args.ecu:
        raise UserError("--ecu is for what selftest.c prints, and these files have no line of it.")
    results = [read_result(path, args.provider) for path in args.results]
    ecu = calibrate(results, name or "calibrated ECU")
    for path, result in zip(args.results, results, strict=True):
        if result.on_board.noisy or result.on_host.noisy:
            note(f"The batch timing behind {path} was noisy, so its slowdown is rough.")
    return as_toml(
        ecu,
        f"Measured on {results[0].board} with {results[0].provider}. slowdown is the worst of all, for "
        "detectors without a result. Add what the ECU allows: memory, cpu_share, streams, retrain_period.",
    )
