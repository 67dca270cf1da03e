"""Parses the command line and turns errors into messages and exit statuses."""

import argparse
import importlib
import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from engine.text import printable
from store.errors import UserError

COMMANDS = {
    "run": "evaluate detectors down the ladder",
    "inspect": "show what is read from a recording",
    "select": "recommend a detector for a target rate and a thread budget",
    "search": "look beyond the ladder for the best monitor within the limits",
    "alarms": "every fault and every false alarm of the recommendation",
    "ladder": "quality and cost by detector and tier",
    "sweep": "coverage and achievable AUC-PR over the target rate",
    "show": "one run in full",
    "audit": "the log of every decision",
    "detectors": "the detectors and their parameters",
    "export": "write a run's monitor, with its model, manifest and test vectors, to a folder",
    "score": "scores and alarms for new recordings, from an exported folder",
    "calibrate": "turn timings from a board into an ECU profile",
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


def _signal_again(number: int) -> None:
    # On Windows, `os.kill` would end the process outright.
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        os.kill(os.getpid(), number)


@contextmanager
def _clean_interrupts() -> Iterator[None]:
    """Makes Ctrl-C a KeyboardInterrupt wherever it lands."""
    pressed = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal pressed
        pressed = True
        # A native module that is interrupted while it is imported may abort the process.
        if any("<frozen importlib" in outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)):
            threading.Timer(0.05, _signal_again, [number]).start()
        else:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        # DuckDB, for one, turns the interruption into an error of its own.
        if pressed:
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN if pressed else previous)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _clean_interrupts():
            return _dispatch(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (UserError, OSError) as error:
        print(
            printable(f"engine: {error.message if isinstance(error, UserError) else error}"), file=sys.stderr
        )
        return BAD_INPUT
    except KeyboardInterrupt:
        print("\nInterrupted. Any finished runs are stored, and the same command resumes.", file=sys.stderr)
        return INTERRUPTED
