"""Parses the command line and turns errors into messages and exit statuses."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from engine.text import printable
from store.errors import UserError

COMMANDS = {
    "run": "evaluate detectors down the ladder",
    "inspect": "show what is read from a recording",
    "select": "recommend a detector for a target rate and a thread budget",
    "ladder": "quality and cost by detector and tier",
    "sweep": "coverage and achievable AUC-PR over the target rate",
    "show": "one run in full",
    "audit": "the log of every decision",
    "detectors": "the detectors and their parameters",
    "export": "write a run's model, manifest, test vectors and scorer to a folder",
    "score": "scores and alarms for a new recording, from an exported folder",
    "calibrate": "turn timings from a target board into an ECU profile",
    "report": "a decision report as HTML, or the results as CSV or Parquet",
    "forget": "remove a dataset and its runs from the store",
}
BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}.", f"See `{self.prog} --help`.")


def _dispatch(argv: Sequence[str]) -> int:
    parser = Parser(prog="engine", description="Pick an anomaly detector that fits an ECU.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        # Only the chosen command's module is imported, which keeps every command quick to start.
        if argv and argv[0] == name:
            module = importlib.import_module(f"engine.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(handler=module.run)
    args = parser.parse_args(argv or ["--help"])
    status: int = args.handler(args)
    sys.stdout.flush()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (UserError, OSError) as error:
        print(printable(f"engine: {error}"), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("\nInterrupted. Finished runs are stored; the same command resumes.", file=sys.stderr)
        return INTERRUPTED
