"""Work off the interface's thread. A job never touches a widget: its outcome is posted as a message.

Textual's thread workers cannot be stopped and are waited for on exit, so one would start for every key
press, and a locked store would hold up quitting. A queue runs only the newest job of each kind.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from textual.dom import DOMNode

from ecolad_tui.fields import in_fields
from engine.text import printable
from store.errors import UserError


def post(node: DOMNode, handler: Callable[..., object], *values: object) -> None:
    """From any thread, has `node` call `handler` in its own turn. Nothing happens once the app has closed."""
    with suppress(RuntimeError):
        node.call_later(handler, *values)


def warn(node: DOMNode, error: UserError) -> None:
    node.app.notify(printable(in_fields(error)), severity="error", timeout=10, markup=False)


def _crash(error: Exception) -> None:
    raise error


class JobQueue:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[object, Callable[[], None]] = {}
        self.busy = False

    def submit[T](
        self,
        node: DOMNode,
        job: Callable[[], T],
        done: Callable[[T], Any],
        failed: Callable[[UserError], Any] | None = None,
    ) -> None:
        """Replaces a job with the same `done` that has not started yet."""

        def run() -> None:
            try:
                post(node, done, job())
            except UserError as error:
                post(node, failed or partial(warn, node), error)
            except Exception as error:  # A bug: let it surface in the app, not die with this thread.
                post(node, _crash, error)

        with self._lock:
            self._waiting[done] = run
            if not self.busy:
                self.busy = True
                threading.Thread(target=self._work, daemon=True).start()

    def drop_waiting(self) -> None:
        with self._lock:
            self._waiting.clear()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self.busy = False
                    return
                run = self._waiting.pop(next(iter(self._waiting)))
            run()


COMPUTE = JobQueue()
"""For what is in memory. It never waits for a lock."""
FILES = JobQueue()
"""For the store's file."""
CALLS = JobQueue()
"""For calls in other processes that end on their own."""
QUEUES = (COMPUTE, FILES, CALLS)


def busy() -> bool:
    return any(queue.busy for queue in QUEUES)
