"""A graph's C as a shared library: built once into the user's cache, and called through ctypes."""

import ctypes
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from engine import codegen
from engine.backends._base import Trained
from engine.data.model import Rows, Signal
from engine.mcu import toolchain
from store.records import Shape

_MOST_KEPT = 500


class _Job(ctypes.Structure):
    """As in `library.c.jinja`."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("s", "rows", "memory", "scores", "blame", "before")),
        ("count", ctypes.c_int64),
    )


def library_of(graph: bytes, trained: Trained) -> Path:
    toolchain.require()
    made_by = codegen.VERSION, ctypes.sizeof(_Job), toolchain.name(), toolchain.processor()
    recipe = f"{made_by} {trained.shape.window}".encode()
    path = toolchain.cache_folder() / f"{hashlib.sha256(recipe + graph).hexdigest()[:32]}.library"
    if not path.exists():
        built, draft = (
            build(graph, trained.shape.window, trained.state),
            path.with_suffix(f".{uuid4().hex}.library"),
        )
        try:
            draft.write_bytes(built)
            draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise toolchain.unwritable(error) from error
        with suppress(OSError):  # Another process may be clearing up too.
            newest_first = sorted(path.parent.glob("*.library"), key=lambda each: -each.stat().st_mtime)
            for old in newest_first[_MOST_KEPT:]:
                old.unlink()
    return path


def build(graph: bytes, window: int, state: NDArray[Any] | None) -> bytes:
    from engine.codegen.c_text import c_type, render
    from engine.codegen.monitor import DEFAULT_PREFIX, Settings, monitor_files
    from engine.codegen.program import Program

    program, shape = Program(graph, window, state), Shape(window)
    files = monitor_files(program, Settings([Signal(str(at)) for at in range(program.signals)], shape))
    memory_type = "void" if program.state is None else c_type(program.state.dtype)
    way_in = render("library.c", prefix=DEFAULT_PREFIX, program=program, shape=shape, memory_type=memory_type)
    return toolchain.for_host(files | {"library.c": way_in}, "library.c")


class Library:
    def __init__(self, path: Path, window: int) -> None:
        self._window, library = window, ctypes.CDLL(str(path))
        # The second keeps the interpreter's lock, which a single sample would take longer to hand over.
        self._score, self._score_one = library.score_windows, ctypes.PyDLL(str(path)).score_windows
        self._score.restype = self._score_one.restype = ctypes.c_float
        self._state_bytes, self._signals, gives_blame = (
            ctypes.c_int64.in_dll(library, name).value for name in ("state_bytes", "signals", "gives_blame")
        )
        self.gives_blame = bool(gives_blame)

    def __call__(self, rows: Rows, state: NDArray[Any] | None = None) -> Any:
        scores, after = self._run(rows, state, None)
        return scores if after is None else (scores, after)

    def blame(self, rows: Rows, state: NDArray[Any] | None = None) -> NDArray[Any]:
        blame = np.empty((len(rows) - self._window + 1, self._signals), np.float32)
        self._run(rows, state, blame)
        return blame

    def bind(self, window: Rows, state: NDArray[Any] | None) -> Callable[[], float] | None:
        if state is not None and state.dtype != np.float32:
            return None
        before = np.full_like(window, np.nan) if self._window > 1 else None
        job = self._job(window, state, np.empty(1, np.float32), None, before)
        return partial(self._score_one, ctypes.byref(job))

    def _run(
        self, rows: Rows, state: NDArray[Any] | None, blame: Rows | None
    ) -> tuple[Rows, NDArray[Any] | None]:
        rows, scores = (
            np.ascontiguousarray(rows, np.float32),
            np.empty(len(rows) - self._window + 1, np.float32),
        )
        memory = (
            None if state is None else state.astype(np.float32 if state.dtype.kind == "f" else np.int32, "C")
        )
        self._score(ctypes.byref(self._job(rows, memory, scores, blame)))
        return scores, None if state is None or memory is None else memory.astype(state.dtype, copy=False)

    def _job(
        self,
        rows: Rows,
        memory: NDArray[Any] | None,
        scores: Rows,
        blame: Rows | None,
        before: Rows | None = None,
    ) -> _Job:
        if rows.shape[1:] != (self._signals,):
            raise ValueError(f"the model takes {self._signals} signals, not rows of shape {rows.shape}")
        arrays = np.zeros(self._state_bytes // 4 + 1, np.float32), rows, memory, scores, blame, before
        job = _Job(*(None if each is None else each.ctypes.data for each in arrays), len(scores))
        job.arrays = arrays  # It holds their addresses, so they have to live as long as it does.
        return job
