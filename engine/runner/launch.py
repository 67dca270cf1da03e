"""Carries out an order in a process of its own, for a caller that must stay responsive."""

import tempfile
from collections.abc import Iterator

import msgspec

from engine.runner import child
from engine.runner.order import Order, Progress
from store.errors import UserError

__all__ = ["Launch", "Order", "Progress"]


class Launch:
    def __init__(self, order: Order) -> None:
        self._order, self._cancelled = order, False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (`updates` closes it)
        self._process = child.start("engine.runner.launched", self._errors)

    def updates(self) -> Iterator[Progress]:
        """Blocks between updates, and ends with the order or its cancellation."""
        assert self._process.stdin and self._process.stdout
        with self._errors, self._process.stdout as lines:
            try:
                self._process.stdin.write(msgspec.json.encode(self._order) + b"\n")
                self._process.stdin.flush()
                for line in lines:
                    update = msgspec.json.decode(line, type=Progress | tuple[str, str] | None)
                    if update is None:
                        return
                    if isinstance(update, tuple):
                        raise UserError(*update)
                    yield update
            except (OSError, ValueError):
                pass  # The process is gone, which is handled below.
            finally:
                child.kill(self._process)
            if not self._cancelled:
                cause = child.last_words(self._errors).rpartition("\n")[2] or "it was killed"
                raise UserError(
                    f"The run stopped: {cause}.", "Finished runs are stored; launch the rest again."
                )

    def cancel(self) -> None:
        """Safe at any moment, since every run commits as it ends."""
        self._cancelled = True
        child.kill(self._process)
