"""In a worker: what an exception means for the run."""

import traceback

from engine.detectors.model import Skip
from engine.evaluation.stream_check import WrongScores
from engine.measure.threads import CapExceeded
from engine.runner.steps import Stopped
from store.errors import StoreError, UserError
from store.records import Status


def stopped_by(error: Exception) -> Stopped:
    """A detector may raise anything, and fails its own run and no other.

    A fault of the store is raised on.
    """
    if isinstance(error, StoreError):
        raise error
    if isinstance(error, Skip):
        return Stopped(Status.SKIPPED, str(error))
    trace = "".join(traceback.format_exception(error))
    return Stopped(Status.FAILED, _describe(error), trace, isinstance(error, WrongScores))


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return "out of memory; try a smaller scale or fewer signals"
    if isinstance(error, CapExceeded | WrongScores | UserError) or type(error) is ArithmeticError:
        return str(error)
    return f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
