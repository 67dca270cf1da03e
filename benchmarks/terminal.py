"""Drives a program through a pseudo-terminal of 160 by 45 cells."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SCREENS = {
    "Pareto": "on the front", "Sweep": "with deadline", "Ladder": "on each tier", "Runs": "Finished: ",
    "Audit": " events", "Alarms": " missed, ",
}  # fmt: skip


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._since, self._output = descriptor, time.perf_counter(), b""

    def type(self, keys: str) -> None:
        self._since, self._output = time.perf_counter(), b""
        os.write(self._descriptor, keys.encode())

    def seconds_until(self, text: str) -> float:
        """From the start or the last key press until the terminal is sent this text."""
        while text.encode() not in self._output:
            if not self._read(30):
                raise TimeoutError(f"The app never showed {text!r}.")
        return time.perf_counter() - self._since

    def screens(self, most: int = len(_SCREENS)) -> Iterator[tuple[str, float]]:
        """In the app, the seconds from each screen's key until its content shows."""
        for key, (screen, sign) in enumerate(list(_SCREENS.items())[:most], 2):
            self.rest()
            self.type(str(key))
            yield screen, self.seconds_until(sign)

    def rest(self) -> None:
        while self._read(0.25):
            pass

    def _read(self, patience_s: float) -> bool:
        if ready := bool(select.select([self._descriptor], [], [], patience_s)[0]):
            self._output += os.read(self._descriptor, 1 << 20)
        return ready


@contextmanager
def started(folder: str, *arguments: str) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 45, 160, 0, 0))
    environment = os.environ | {
        "XDG_STATE_HOME": folder,
        "TERM": "xterm-256color",
        "COLUMNS": "160",
        "LINES": "45",
    }
    terminal = Terminal(ours)
    process = subprocess.Popen(
        [sys.executable, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )
    try:
        yield terminal
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
