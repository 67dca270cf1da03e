"""Runs the suites, each in a fresh process on one thread, and prints a Markdown table for each."""

import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

from engine import text
from engine.measure.host import this_host
from engine.measure.threads import capped_environment

SUITES = (
    "classical",
    "metrics",
    "neural",
    "observer",
    "firmware",
    "host_c",
    "reading",
    "app",
    "commands",
    "growth",
)


def print_suite(name: str, data: Path | None) -> None:
    print(
        f"\n### {name}\n\n| What | Data | Ours | Against | Theirs | Ratio | Target | Remark |\n{'|---' * 8}|"
    )
    for result in importlib.import_module(f"benchmarks.{name}").run(data):
        ratio = None if result.theirs is None else result.theirs / result.ours
        missed = ratio is not None and result.target is not None and ratio < result.target
        cells = (
            result.what,
            result.workload,
            result.show(result.ours),
            result.against,
            result.show(result.theirs),
            text.times(ratio),
            text.times(result.target) + (" **missed**" if missed else ""),
            result.remark,
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(SUITES)}")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("ECOLAD_DATA"), help="folder with smd/ and vehicle/leon/"
    )
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        print_suite(args.suites[0], args.data and args.data.resolve())
        return 0
    print(this_host().name, flush=True)
    environment = capped_environment(1)
    # These two pin OpenBLAS to older kernels, which would slow the peers and not us.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(name, None)
    command = [sys.executable, "-m", "benchmarks", "--here", *(["--data", args.data] if args.data else [])]
    return max(subprocess.call([*command, name], env=environment) != 0 for name in args.suites or SUITES)


raise SystemExit(main())
