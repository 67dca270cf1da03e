"""Shows a run's progress on stderr."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from engine.cli.output import note
from engine.runner.progress import Progress


@contextmanager
def progress_on_stderr() -> Iterator[Callable[[Progress], None]]:
    """A line for each finished run, and on a terminal one more that says what is happening now."""
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""

    def show(progress: Progress) -> None:
        sys.stderr.write(clear)
        if progress.message:
            note(str(progress))
        if clear and progress.activity:
            sys.stderr.write(str(replace(progress, message=""))[: shutil.get_terminal_size()[0] - 1])
        sys.stderr.flush()

    try:
        yield show
    finally:
        sys.stderr.write(clear)
