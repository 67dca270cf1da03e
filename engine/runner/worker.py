"""The worker process. Its thread caps are in its environment before it imports anything."""

import importlib
import os
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from engine.detectors.model import Skip
from engine.measure.threads import CapExceeded
from engine.runner import child
from engine.runner.messages import Measured, Reply, Stopped, Work
from store.errors import StoreError, UserError
from store.records import Status


def perform(work: Work) -> Reply:
    module, function = work.step.split(".")
    try:
        _pin(work.cpus)
        result = getattr(importlib.import_module(f"engine.runner.{module}"), function)(work)
    except StoreError as error:
        return Reply(abort=(error.problem, error.remedy))
    except Skip as skip:
        return Reply(stopped=Stopped(Status.SKIPPED, str(skip)))
    except Exception as error:  # A detector may raise anything; it fails its own run and no other.
        return Reply(stopped=Stopped(Status.FAILED, _describe(error), traceback.format_exc()))
    return Reply(measured=result) if isinstance(result, Measured) else Reply(fitted=result)


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return "out of memory; try a smaller scale or fewer signals"
    if isinstance(error, CapExceeded | UserError) or type(error) is ArithmeticError:
        return str(error)
    return f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"


def _pin(cpus: list[int]) -> None:
    if cpus and hasattr(os, "sched_setaffinity"):
        for thread in psutil.Process().threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cpus)


def main() -> None:
    child.die_with_parent_thread()
    with suppress(OSError):
        # When memory runs out, the kernel should take this process and not the runner.
        Path("/proc/self/oom_score_adj").write_text("1000")
    lines, reply = child.serve()
    for line in lines:
        reply(msgspec.json.encode(perform(msgspec.json.decode(line, type=Work))))


if __name__ == "__main__":
    main()
