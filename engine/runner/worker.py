"""The worker process. Its thread caps are in its environment before it imports anything."""

import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from engine.runner import child, evaluating, fitting, measuring
from engine.runner.steps import (
    Aborted,
    BuildStep,
    Built,
    CountStep,
    EvaluateStep,
    FitStep,
    Fitted,
    Reply,
    Step,
    Stopped,
    TimeStep,
    TrialStep,
    Tried,
)
from engine.runner.stopping import stopped_by
from store.errors import StoreError
from store.records import Status


def perform(step: Step) -> Reply | Aborted:
    try:
        try:
            _pin(step.cpus if isinstance(step, FitStep) else _ALL_CPUS)
            match step:
                case FitStep():
                    return Fitted(fitting.fit(step))
                case BuildStep():
                    return Built(fitting.build(step))
                case EvaluateStep():
                    return evaluating.evaluate(step)
                case TimeStep():
                    return measuring.measure(step)
                case CountStep():
                    return measuring.count(step)
                case TrialStep():
                    # It loads onnx and the emulator, which a worker that only times has no use for.
                    from engine.runner.trying import attempt

                    return Tried(attempt(step))
        except Exception as error:
            return stopped_by(error)
    except StoreError as error:
        return Aborted(error.problem, error.remedy)


_ALL_CPUS = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def _pin(cpus: list[int]) -> None:
    if cpus and hasattr(os, "sched_setaffinity"):
        for thread in psutil.Process().threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cpus)


def _perform_in_a_fork(step: Step, reply: Callable[[bytes], None]) -> None:
    """A fresh process for each timing, without the wait for its imports."""
    if sys.platform != "linux":
        raise NotImplementedError
    # The only other thread waits for the parent's next line, and holds no lock that the fork needs.
    with warnings.catch_warnings(action="ignore"):
        pid = os.fork()
    if not pid:
        try:
            child.die_with_parent_thread()
            reply(msgspec.json.encode(perform(step)))
            os._exit(0)
        finally:
            os._exit(1)
    if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        reply(msgspec.json.encode(Stopped(Status.FAILED, child.cause_of(status))))


def main() -> None:
    child.die_with_parent_thread()
    with suppress(OSError):
        # When memory runs out, the kernel should take this process and not the runner.
        Path("/proc/self/oom_score_adj").write_text("1000")
    lines, reply = child.serve()
    for line in lines:
        step = msgspec.json.decode(line, type=Step)
        if isinstance(step, TimeStep) and child.CAN_FORK:
            _perform_in_a_fork(step, reply)
        else:
            reply(msgspec.json.encode(perform(step)))


if __name__ == "__main__":
    main()
