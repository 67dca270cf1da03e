"""Calls of the study that end on their own.

Each has a process, so that readers and runtimes never load here.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from store.errors import UserError

if TYPE_CHECKING:
    from engine.api.background import Background
    from engine.api.calls import AnyCall

_running: dict["Background", type] = {}


def make(db: Path, call: "AnyCall") -> Any:
    """Blocks, so it is for the queue `CALLS`."""
    from engine.api.background import Background

    process = Background(db, call)
    _running[process] = type(call)
    try:
        return process.result()
    finally:
        del _running[process]


def attempt[Call: "AnyCall"](db: Path, call: Call) -> tuple[Call, Any]:
    """With what it gives or with its error, for a caller that may want another call by then."""
    try:
        return call, make(db, call)
    except UserError as error:
        return call, error


def cancel(kind: type | None = None) -> None:
    for process, own in list(_running.items()):
        if kind in (None, own):
            process.cancel()
