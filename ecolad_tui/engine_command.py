"""Runs `engine` in a process of its own, so that readers and runtimes are never loaded into the app."""

import subprocess

from store.errors import UserError

_running: dict[subprocess.Popen[str], str] = {}


def run(command: str, *arguments: str) -> str:
    """The command's standard output. Its message is raised if it fails."""
    from engine.runner.child import python_module

    words = [*python_module("engine"), command, *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, errors="replace"
    ) as child:
        _running[child] = command
        try:
            output, message = child.communicate()
        finally:
            del _running[child]
    if child.returncode:
        last = message.strip().rpartition("engine: ")[2]
        raise UserError(last or f"engine {command} stopped with status {child.returncode}.")
    return output


def stop(command: str | None = None) -> None:
    for child, name in list(_running.items()):
        if command in (None, name):
            child.kill()
            child.wait()
