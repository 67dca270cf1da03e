"""Carries out a session, with its progress on stderr."""

import shutil
import sys

from engine import text
from engine.cli.output import note
from engine.runner.order import Progress
from engine.runner.session import Session


def follow(session: Session) -> Progress:
    """A line for each finished run, and on a terminal one more that says what is happening now."""
    live = sys.stderr.isatty()
    progress = Progress(0, 0, 0, 0)
    try:
        for progress in session.run():
            done = str(progress.done).rjust(len(str(progress.total)))
            count = f"[{done}/{progress.total}, {text.roughly(progress.left_s)} left]"
            if live:
                sys.stderr.write("\r\x1b[K")
            if progress.message:
                note(f"{count} {progress.message}")
            if live and progress.activity:
                sys.stderr.write(
                    text.printable(f"{count} {progress.activity}")[: shutil.get_terminal_size()[0] - 1]
                )
            sys.stderr.flush()
    finally:
        if live:
            sys.stderr.write("\r\x1b[K")
    return progress
