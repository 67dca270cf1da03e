"""Zig's clang, which builds for every target and for this host."""

import errno
import importlib.util
import os
import platform
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

import platformdirs

from engine.mcu.targets import Target
from store.errors import StoreError, UserError

_PACKAGES = ("ziglang", "unicorn", "elftools", "capstone")
_FLAGS = ("-std=c99", "-O2", "-g0", "-fno-sanitize=all", "-fno-stack-protector")
_BARE = (
    "-ffreestanding",
    "-fomit-frame-pointer",
    "-fno-unwind-tables",
    "-ffunction-sections",
    "-fdata-sections",
)
_LONGEST_S = 900
_FULL_DISK = ("NoSpaceLeft", "No space left", "DiskQuota", "FileTooBig")


class BuildError(Exception):
    """The message is the compiler's first error."""


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, _PACKAGES))


def require() -> None:
    if not is_installed():
        raise UserError(
            "Building C needs a compiler and an emulator, which the extra `mcu` brings.",
            'Install it with `pip install ".[mcu]"` in ecolad\'s folder.',
        )


@cache
def name() -> str:
    return f"zig cc {metadata.version('ziglang')} -O2"


@cache
def processor() -> str:
    """The instruction sets of this host, which what is built for it depends on."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text(errors="replace").splitlines() if info.exists() else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), platform.node())


def cache_folder() -> Path:
    folder = platformdirs.user_cache_path("ecolad")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot make {folder}: {error.strerror}.", "Set XDG_CACHE_HOME to a folder."
        ) from error
    return folder


def for_target(target: Target, files: Mapping[str, str], entry: str, more: Sequence[str] = ()) -> bytes:
    """An ELF file of the sources among the files, with what `entry` reaches."""
    machine = "-target", target.triple, f"-mcpu={target.cpu}"
    sources = [each for each in files if each.endswith(".c")]
    return _build(files, [*machine, *_BARE, f"-Wl,--entry={entry}", "-Wl,--gc-sections", *more, *sources])


def for_host(files: Mapping[str, str], source: str) -> bytes:
    """A shared library for this very processor."""
    return _build(files, ["-mcpu=native", "-shared", "-fPIC", "-fvisibility=hidden", source])


def _build(files: Mapping[str, str], arguments: Sequence[str]) -> bytes:
    """Only a BuildError says something about the code. Other errors are this host's, and pass."""
    try:
        with tempfile.TemporaryDirectory(prefix="ecolad-") as folder:
            for file, content in files.items():
                Path(folder, file).write_text(content, encoding="utf-8")
            _compile(folder, arguments)
            return Path(folder, "built").read_bytes()
    except OSError as error:
        raise unwritable(error) from error
    except subprocess.TimeoutExpired:
        raise UserError(f"The compiler took over {_LONGEST_S} s.") from None


def unwritable(error: OSError) -> StoreError:
    return StoreError(
        f"Cannot build C in {tempfile.gettempdir()} and {cache_folder()}: {error.strerror}.",
        "Free some space or fix their permissions; the same command then resumes.",
    )


def _compile(folder: str, arguments: Sequence[str]) -> None:
    found = importlib.util.find_spec("ziglang")
    assert found and found.origin
    # Only Zig's own libraries are worth keeping from one build to the next.
    caches = {"ZIG_GLOBAL_CACHE_DIR": str(cache_folder() / "zig"), "ZIG_LOCAL_CACHE_DIR": folder}
    command = [str(Path(found.origin).with_name("zig")), "cc", *_FLAGS, *arguments, "-o", "built"]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | caches, capture_output=True, timeout=_LONGEST_S, check=False
    )
    said = done.stderr.decode(errors="replace")
    if done.returncode and any(sign in said for sign in _FULL_DISK):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if done.returncode < 0:
        raise UserError("The compiler was killed, probably for lack of memory or space.")
    if done.returncode:
        lines = said.splitlines() or [f"exit status {done.returncode}"]
        raise BuildError(
            f"the compiler failed: {next((line for line in lines if 'error' in line), lines[0])}"
        )
