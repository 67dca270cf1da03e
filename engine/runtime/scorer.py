"""Turns raw rows into one score per row, in a batch or one sample at a time.

This file needs only NumPy and ONNX Runtime. ecolad times it, judges its scores and exports it unchanged.
"""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

CPU = "CPUExecutionProvider"

WindowScores = Callable[[NDArray[np.float32]], NDArray[Any]]
"""From consecutive raw rows `[n + window - 1, signals]` to `[n]` window scores."""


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

    def __call__(self, rows: NDArray[np.float32]) -> NDArray[Any]:
        scores: NDArray[Any] = self.session.run(["scores"], {"rows": rows})[0]
        return scores

    def bind(self, window: NDArray[np.float32]) -> Callable[[], float]:
        """A call that scores whatever `window` then holds. The caller keeps that array alive."""
        # Fixed buffers save time on every sample, but other providers would copy them only once.
        if self.session.get_providers()[0] != CPU or self.session.get_outputs()[0].type != "tensor(float)":
            return lambda: self(window).item()
        score = np.zeros(1, dtype=np.float32)
        binding = self.session.io_binding()
        binding.bind_ortvalue_input("rows", onnxruntime.OrtValue.ortvalue_from_numpy(window))
        binding.bind_ortvalue_output("scores", onnxruntime.OrtValue.ortvalue_from_numpy(score))

        def score_window() -> float:
            self.session.run_with_iobinding(binding)
            return score.item()

        return score_window


class Scorer:
    """Feeds windows to a model and averages their scores.

    With a `delay`, a row scores the mean of the `delay + 1` windows that cover it, so its score is known
    `delay` rows later. `smooth` is a trailing mean over the result. Both means use what there is at the
    ends of a segment.
    """

    def __init__(
        self,
        model: WindowScores,
        signals: int,
        window: int = 1,
        delay: int = 0,
        smooth: int = 1,
        chunk: int = 256,
    ) -> None:
        self.model = model
        self.window, self.delay, self.smooth, self.chunk = window, delay, smooth, chunk
        self._rows = np.zeros((window, signals), dtype=np.float32)
        self._score: Callable[[], float] = (
            model.bind(self._rows) if isinstance(model, OnnxModel) else lambda: model(self._rows).item()
        )
        self._covering: deque[float] = deque(maxlen=delay + 1)
        self._recent: deque[float] = deque(maxlen=smooth)
        self._waiting = window - 1

    @classmethod
    def load(cls, folder: str | Path, threads: int | None = None, provider: str = CPU) -> "Scorer":
        """The scorer of an exported folder, by default on the threads that it was measured with."""
        manifest = read_manifest(folder, "model.onnx")
        model = OnnxModel(str(Path(folder, "model.onnx")), threads or manifest["threads"], provider)
        shape = {key: manifest[key] for key in ("window", "delay", "smooth", "chunk")}
        return cls(model, len(manifest["signals"]), **shape)

    def step(self, row: ArrayLike) -> float | None:
        """Takes one sample. Gives the score of the row `delay` rows back, or None until a window is full."""
        rows = self._rows
        if self.window > 1:
            rows[:-1] = rows[1:]
        rows[-1] = row
        if self._waiting:
            self._waiting -= 1
            return None
        if self.smooth == 1 and not self.delay:
            return self._score()
        self._covering.append(self._score())
        return self._emit()

    def end_segment(self) -> list[float]:
        """Call at a gap in the data. Gives the scores of the last `delay` rows, and starts afresh."""
        pending = []
        if self._covering:
            for covering in range(self.delay, 0, -1):
                if len(self._covering) > covering:
                    self._covering.popleft()
                pending.append(self._emit())
        self._covering.clear()
        self._recent.clear()
        self._waiting = self.window - 1
        return pending

    def _emit(self) -> float:
        self._recent.append(sum(self._covering) / len(self._covering))
        return sum(self._recent) / len(self._recent)

    def batch(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        """One score per row of an unbroken segment; NaN marks the rows before the first window."""
        scores = np.full(len(rows), np.nan)
        count = len(rows) - self.window + 1
        if count < 1:
            return scores
        values = np.empty(count)
        for start in range(0, count, self.chunk):
            values[start : start + self.chunk] = self.model(
                rows[start : start + self.chunk + self.window - 1]
            )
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


def manifest_checksum(manifest: dict[str, Any]) -> str:
    """Of what decides the scores. The threshold, among others, may be edited."""
    fixed = [manifest[key] for key in ("format", "signals", "rate_hz", "window", "delay", "smooth", "chunk")]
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
