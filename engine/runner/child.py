"""Starts Python subprocesses that cannot outlive their parent."""

import ctypes
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

import psutil

CAN_FORK = sys.platform == "linux"
"""Elsewhere the system's own libraries do not survive a fork."""
_PR_SET_PDEATHSIG = 1


def python_module(name: str) -> list[str]:
    """With -P, a folder called `engine` or `store` in the user's directory cannot stand in for ours."""
    return [sys.executable, "-P", "-m", name]


def start(module: str, errors: IO[Any], env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches the parent alone and is not taken for a crash."""
    # Windows has no sessions, and keeps Ctrl-C from a new process group instead.
    flags, pipe = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0), subprocess.PIPE
    return subprocess.Popen(
        python_module(module), stdin=pipe, stdout=pipe, stderr=errors, env=env, start_new_session=True,
        creationflags=flags,
    )  # fmt: skip


def cause_of(status: int) -> str:
    if status >= 0:
        return f"the worker exited with status {status}"
    name = signal.Signals(-status).name
    return (
        "the worker was killed, probably out of memory"
        if name == "SIGKILL"
        else f"the worker crashed ({name})"
    )


def kill(process: subprocess.Popen[bytes]) -> None:
    """Ends the process and everything that it started."""
    descendants = []
    if process.poll() is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    process.wait()
    assert process.stdin
    with suppress(OSError):
        process.stdin.close()


def last_words(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - 4000))
    return errors.read().decode(errors="replace").strip()


def die_with_parent_thread() -> None:
    """Linux can end even a child that is stuck in native code."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def serve() -> tuple[Iterator[bytes], Callable[[bytes], None]]:
    """In the child: the parent's lines, and a way to reply. The child exits when the parent's pipe closes."""
    # The pipes move to new descriptors, out of reach of libraries that print or prompt.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            lines.put(line)
        os._exit(0)

    def reply(line: bytes) -> None:
        replies.write(line + b"\n")
        replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    return iter(lines.get, b""), reply
