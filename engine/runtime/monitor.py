"""The whole monitor: a scorer with its threshold, its debounce and the suspects of each alarm.

This file needs only NumPy and ONNX Runtime, and is exported with every model.
"""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING or __package__:
    from engine.runtime import debounce, scorer, suspects
else:
    import debounce
    import scorer
    import suspects


class Result(NamedTuple):
    """What is known of the row `delay` rows back. It is `ready` if it has a `score`.

    `signals` are the alarm's suspects, best first. A signal that stays `missing` is an alarm, too.
    """

    ready: bool
    score: float | None
    alarm: bool
    signals: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


class Monitor:
    def __init__(
        self, model: "scorer.Scorer", names: Sequence[str], threshold: float, steps: "debounce.Debounce"
    ) -> None:
        self.scorer, self.names, self.threshold, self.debounce = model, tuple(names), threshold, steps
        self._counter = debounce.Counter(steps)
        self._rows: deque[bytes] = deque(maxlen=suspects.context_rows(model, steps.rows_to_raise))
        self._suspects: tuple[str, ...] = ()

    @classmethod
    def load(cls, folder: str | Path, threads: int | None = None, provider: str = scorer.CPU) -> "Monitor":
        manifest = scorer.read_manifest(folder)
        if manifest["threshold"] is None:
            raise ValueError("this export has no threshold: set one in manifest.json")
        return cls(
            scorer.Scorer.load(folder, threads, provider),
            [signal["name"] for signal in manifest["signals"]],
            manifest["threshold"],
            debounce.Debounce(**manifest.get("debounce", {})),
        )

    def step(self, row: ArrayLike) -> Result:
        """Takes one sample. The step that raises an alarm also works out its suspects, which takes longer."""
        score = self.scorer.step(row)
        if self._rows or not np.isnan(self.scorer.row).any():
            self._rows.append(self.scorer.row.tobytes())
        return self._decide(score)

    def end_segment(self) -> list[Result]:
        """Call at a gap in the data. Gives the last `delay` rows' results, and starts afresh."""
        pending = [self._decide(score) for score in self.scorer.end_segment()]
        self._counter.reset()
        self._rows.clear()
        return pending

    def suspects(self) -> tuple[str, ...]:
        """Of an alarm that the last sample raised."""
        rows = np.frombuffer(b"".join(self._rows), dtype=np.float32).reshape(len(self._rows), -1).copy()
        return tuple(
            self.names[at] for at in suspects.suspects(self.scorer, rows, self.debounce.rows_to_raise)
        )

    def _decide(self, score: float | None) -> Result:
        if score is None:
            self._counter.reset()
            missing = tuple(self.names[at] for at in self.scorer.missing)
            return Result(False, None, bool(missing), missing, missing)
        # A score that overflows is as strange as a row can be.
        if score <= self.threshold:
            self._counter.below()
        elif self._counter.above() is not None:
            self._suspects = self.suspects()
        return Result(True, score, self._counter.alarm, self._suspects if self._counter.alarm else ())
