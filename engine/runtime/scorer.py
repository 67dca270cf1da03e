"""Turns raw rows into one score per row, in a batch or one sample at a time.

This file needs only NumPy and ONNX Runtime. ecolad times it, judges its scores and exports it unchanged.
"""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

# On Windows the variable is not enough.
onnxruntime.disable_telemetry_events()

CPU = "CPUExecutionProvider"
_TOP_BYTES = slice(3 if np.little_endian else 0, None, 4)
PATIENCE_ROWS = 10
"""A signal may be missing for this many rows, unless the model knows it to be slower."""
_SHAPE = ("window", "delay", "smooth", "chunk", "settle")

Rows = NDArray[np.float32]
Scores = NDArray[np.float64]
WindowScores = Callable[..., Any]
"""From consecutive raw rows `[n + window - 1, signals]` to `[n]` window scores.

A model with state takes it as a second argument, and gives the scores and the next state.
"""


class OnnxModel:
    """An ONNX graph that runs on at most `threads` threads."""

    def __init__(self, model: str | bytes, threads: int = 1, provider: str = CPU) -> None:
        available = onnxruntime.get_available_providers()
        if provider not in available:
            raise ValueError(f"this ONNX Runtime has no {provider}, only {', '.join(available)}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(model, options, providers=[provider])
        self.session.disable_fallback()
        if self.session.get_providers()[0] != provider:
            raise ValueError(f"{provider} is installed but did not start")
        self._types = {output.name: output.type for output in self.session.get_outputs()}
        self.gives_blame = "blame" in self._types

    @property
    def pools(self) -> dict[str, int]:
        return {"onnxruntime": self.session.get_session_options().intra_op_num_threads}

    def __call__(self, rows: Rows, state: NDArray[Any] | None = None) -> Any:
        if state is None:
            return self.session.run(["scores"], {"rows": rows})[0]
        return self.session.run(["scores", "next_state"], {"rows": rows, "state": state})

    def blame(self, rows: Rows, state: NDArray[Any] | None = None) -> NDArray[Any]:
        """`[n, signals]`, in proportion to each signal's share of each window's score."""
        inputs = {"rows": rows} if state is None else {"rows": rows, "state": state}
        blame: NDArray[Any] = self.session.run(["blame"], inputs)[0]
        return blame

    def bind(self, window: Rows, state: NDArray[Any] | None) -> Callable[[], float] | None:
        """A call that scores whatever `window` then holds and advances `state`. The caller keeps both."""
        # Fixed buffers save time on every sample, but other providers would copy them only once.
        if self.session.get_providers()[0] != CPU or self._types["scores"] != "tensor(float)":
            return None
        score, wrap = np.zeros(1, dtype=np.float32), onnxruntime.OrtValue.ortvalue_from_numpy
        binding, run = self.session.io_binding(), self.session.run_with_iobinding
        binding.bind_ortvalue_input("rows", wrap(window))
        binding.bind_ortvalue_output("scores", wrap(score))

        def score_window() -> float:
            run(binding)
            return score.item()

        if state is None:
            return score_window
        after = np.empty_like(state)
        binding.bind_ortvalue_input("state", wrap(state))
        binding.bind_ortvalue_output("next_state", wrap(after))

        def score_and_advance() -> float:
            run(binding)
            state[...] = after
            return score.item()

        return score_and_advance


class Scorer:
    """Feeds windows to a model and averages their scores.

    With a `delay`, a row scores the mean of the `delay + 1` windows that cover it, so its score is known
    `delay` rows later. `smooth` is a trailing mean over the result. Both means use what there is at the
    ends of a segment. A model with `state` starts each segment from it, and its first `settle` windows
    have no score.

    In `step`, a value that is not finite is missing, and the last good one stands in. There is no score
    until every signal has had a value, nor while one has been missing for more than its `patience` rows.
    """

    def __init__(
        self,
        model: WindowScores,
        signals: int,
        window: int = 1,
        delay: int = 0,
        smooth: int = 1,
        chunk: int = 256,
        settle: int = 0,
        state: NDArray[Any] | None = None,
        patience: int | Sequence[int] = PATIENCE_ROWS,
    ) -> None:
        self.model, self.signals, self.state = model, signals, state
        self.window, self.delay, self.smooth, self.chunk, self.settle = window, delay, smooth, chunk, settle
        self.patience = np.broadcast_to(patience, signals)
        self.row: Rows = np.full(signals, np.nan, dtype=np.float32)
        """The last sample, with good values in the place of missing ones."""
        self.missing: tuple[int, ...] = ()
        """The signals that have been missing for too long."""
        self._good = self.row.tobytes()
        self._ages: NDArray[np.int64] | None = None
        self._rows = np.zeros((window, signals), dtype=np.float32) if window > 1 else self.row[None]
        self._state = None if state is None else state.copy()
        bound = model.bind(self._rows, self._state) if hasattr(model, "bind") else None
        self._score: Callable[[], float] = bound or self._score_window
        self._covering: deque[float] = deque(maxlen=delay + 1)
        self._recent: deque[float] = deque(maxlen=smooth)
        self._waiting = window - 1 + settle

    @classmethod
    def load(cls, folder: str | Path, threads: int | None = None, provider: str = CPU) -> "Scorer":
        """The scorer of an exported folder, by default on the threads that it was measured with."""
        manifest, state = read_manifest(folder, "model.onnx"), None
        if "state.npy" in manifest["sha256"]:
            read_manifest(folder, "state.npy")
            state = np.load(Path(folder, "state.npy"))
        model = OnnxModel(str(Path(folder, "model.onnx")), threads or manifest["threads"], provider)
        shape = {key: manifest[key] for key in (*_SHAPE, "patience") if key in manifest}
        return cls(model, len(manifest["signals"]), state=state, **shape)

    @property
    def first_score(self) -> int:
        """The rows of a segment that it takes to give a score."""
        return self.window + self.settle

    def step(self, row: ArrayLike) -> float | None:
        """Takes one sample. Gives the score of the row `delay` rows back, or None if it has none."""
        last = self.row
        if (row.shape if isinstance(row, np.ndarray) else np.shape(row)) != last.shape:
            raise ValueError(f"a row takes {self.signals} values, not an array of shape {np.shape(row)}")
        last[:] = row
        # NaN and infinity have all ones in their top byte but for the sign. NumPy takes longer to be called.
        tops = (sample := last.tobytes())[_TOP_BYTES]
        if 0x7F in tops or 0xFF in tops or self._ages is not None:
            if not self._hold():
                return None
        else:
            self._good = sample
        if self.window > 1:
            rows = self._rows
            rows[:-1] = rows[1:]
            rows[-1] = last
        if self._waiting:
            if self._waiting <= self.settle:
                self._score()
            self._waiting -= 1
            return None
        score = self._score()
        if self.smooth > 1 or self.delay:
            self._covering.append(score)
            score = self._emit()
        return None if self.missing else score

    def _hold(self) -> bool:
        """Puts the last good values in the place of missing ones. False while a signal has had none."""
        finite = np.isfinite(self.row)
        np.copyto(self.row, np.frombuffer(self._good, dtype=np.float32), where=~finite)
        self._good = self.row.tobytes()
        ages = np.where(finite, 0, 1 if self._ages is None else self._ages + 1)
        self._ages = ages if ages.any() else None
        self.missing = tuple(np.flatnonzero(ages > self.patience).tolist())
        return not np.isnan(self.row).any()

    def _score_window(self) -> float:
        if self._state is None:
            return float(self.model(self._rows).item())
        score, self._state[...] = self.model(self._rows, self._state)
        return float(score.item())

    def end_segment(self) -> list[float]:
        """Call at a gap in the data. Gives the scores of the last `delay` rows, and starts afresh."""
        pending = []
        if self._covering and not self.missing:
            for covering in range(self.delay, 0, -1):
                if len(self._covering) > covering:
                    self._covering.popleft()
                pending.append(self._emit())
        self._covering.clear()
        self._recent.clear()
        self._waiting = self.first_score - 1
        if self._state is not None:
            self._state[...] = self.state
        return pending

    def _emit(self) -> float:
        self._recent.append(sum(self._covering) / len(self._covering))
        return sum(self._recent) / len(self._recent)

    def batch(self, rows: Rows) -> Scores:
        """One score per row of an unbroken segment of finite values; NaN marks the rows without one."""
        return self.row_scores(self.window_scores(rows), len(rows))

    def window_scores(self, rows: Rows) -> Scores:
        """The model's own score of each window of a segment, the unsettled ones included."""
        values, state = np.empty(max(0, len(rows) - self.window + 1)), self.state
        for start in range(0, len(values), self.chunk):
            piece = rows[start : start + self.chunk + self.window - 1]
            if state is None:
                values[start : start + self.chunk] = self.model(piece)
            else:
                values[start : start + self.chunk], state = self.model(piece, state)
        return values

    def row_scores(self, values: Scores, rows: int) -> Scores:
        """From the window scores of a segment of so many rows."""
        scores, values = np.full(rows, np.nan), values[self.settle :]
        if not len(values):
            return scores
        if not np.isfinite(values).all():
            raise ArithmeticError(f"{np.count_nonzero(~np.isfinite(values))} scores are NaN or infinite")
        values = _moving_mean(values, self.delay + 1)
        scores[-len(values) :] = _moving_mean(values, self.smooth)[: len(values)]
        return scores


def read_manifest(folder: str | Path, *files: str) -> dict[str, Any]:
    """An export's manifest. Raises ValueError unless it, and the named files, are as they were exported."""
    path = Path(folder, "manifest.json")
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        checksums = manifest["sha256"]
        sound = checksums["manifest.json"] == manifest_checksum(manifest)
        damaged = [] if sound else [path]
        for name in files:
            if hashlib.sha256(Path(folder, name).read_bytes()).hexdigest() != checksums[name]:
                damaged.append(Path(folder, name))
    except OSError as error:
        raise ValueError(f"cannot read {error.filename}: {error.strerror}") from error
    except KeyError as error:
        raise ValueError(f"{path} lacks the key {error}") from error
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if damaged:
        raise ValueError(f"{damaged[0]} is damaged or was edited: its checksum is not the exported one")
    return manifest


def read_whole_export(folder: str | Path) -> dict[str, Any]:
    """The same, with every file checked."""
    names = (name for name in read_manifest(folder)["sha256"] if name != "manifest.json")
    return read_manifest(folder, *(name for name in names if Path(name).name == name))


def manifest_checksum(manifest: dict[str, Any]) -> str:
    """Of what decides the scores. The threshold and the debounce, among others, may be edited."""
    fixed = [manifest[key] for key in ("format", "signals", "rate_hz", *_SHAPE) if key in manifest]
    return hashlib.sha256(json.dumps(fixed, sort_keys=True).encode()).hexdigest()


def _moving_mean(values: NDArray[np.float64], span: int) -> NDArray[np.float64]:
    """The mean at each of the `len(values) + span - 1` overlaps of a span with the values."""
    if span == 1:
        return values
    # A running sum would be faster, but after one huge score it loses the digits of the small ones.
    sums = np.convolve(values, np.ones(span))
    counts = np.full(len(sums), float(min(span, len(values))))
    ramp = np.arange(1, counts[0])
    counts[: len(ramp)] = ramp
    counts[len(counts) - len(ramp) :] = ramp[::-1]
    sums /= counts
    return sums
