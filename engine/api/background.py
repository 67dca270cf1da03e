"""Makes a call of a study in a process of its own, for a caller that must stay light and responsive.

Run as a program, this is that process.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from engine.api.calls import AnyCall
from engine.api.study import Study
from engine.runner import child
from engine.runner.progress import Progress
from store.errors import UserError


class Cancelled(UserError):
    def __init__(self) -> None:
        super().__init__("Cancelled.", "Finished runs are kept.")


class _Line(msgspec.Struct, omit_defaults=True):
    """Progress; or else the end, with an error or a result."""

    progress: Progress | None = None
    error: tuple[str, str] | None = None
    result: Any = None


class Background:
    def __init__(self, db: Path, call: AnyCall) -> None:
        self._db, self._call, self._cancelled = db, call, False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (`result` closes it)
        self._process = child.start("engine.api.background", self._errors)

    def result(self, progress: Callable[[Progress], object] = lambda progress: None) -> Any:
        """Blocks until the call has ended, and gives what it gives."""
        assert self._process.stdin and self._process.stdout
        with self._errors, self._process.stdout as lines:
            try:
                self._process.stdin.write(msgspec.json.encode((str(self._db), self._call)) + b"\n")
                self._process.stdin.flush()
                for line in (msgspec.json.decode(line, type=_Line) for line in lines):
                    if line.error:
                        raise UserError(*line.error)
                    if not line.progress:
                        return msgspec.convert(line.result, self._call.gives)
                    progress(line.progress)
            except OSError, ValueError:
                pass  # The process is gone, which is handled below.
            finally:
                child.kill(self._process)
            if self._cancelled:
                raise Cancelled
            cause = child.last_words(self._errors).rpartition("\n")[2] or "it was killed"
            raise UserError(f"The work stopped: {cause}.", "Finished runs are stored; start it again.")

    def cancel(self) -> None:
        """Safe at any moment, since every run commits as it ends."""
        self._cancelled = True
        child.kill(self._process)


def _serve() -> None:
    lines, reply = child.serve()
    db, call = msgspec.json.decode(next(lines), type=tuple[str, AnyCall])
    try:
        end = _Line(result=call.make(Study(db), lambda progress: reply(msgspec.json.encode(_Line(progress)))))
    except UserError as error:
        end = _Line(error=(error.problem, error.remedy))
    reply(msgspec.json.encode(end))


if __name__ == "__main__":
    _serve()
