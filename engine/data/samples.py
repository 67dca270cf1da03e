"""What one file holds before alignment: signals, each on its own times."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Signal
from store.errors import UserError

Seconds = NDArray[np.float64]
DAY_S = 86_400.0


@dataclass(frozen=True, eq=False)
class Channel:
    """NaN marks a missing value. `times` never fall, and are None in a file without a clock.

    In a label column of names, the values are places in `classes`.
    """

    signal: Signal
    values: NDArray[np.float32]
    times: Seconds | None
    classes: tuple[str, ...] = ()

    @property
    def present(self) -> NDArray[np.float32]:
        missing = np.isnan(self.values)
        return self.values[~missing] if missing.any() else self.values


@dataclass(frozen=True)
class Clock:
    """`unit_s` is the unit in which the file counts time, `origin` the Unix time of its zero if known."""

    unit_s: float = 1.0
    origin: float | None = None

    @property
    def zero(self) -> float:
        return self.origin or 0.0


@dataclass(eq=False)
class Samples:
    """A reader's findings, gathered as it goes.

    `dropped` gives the reason for each column that is no channel. An `unreadable` column is an
    error only if it is wanted, so that `--exclude` can get past it. `used` names the
    options that applied to this file.
    """

    path: Path
    clock: Clock | None = None
    channels: list[Channel] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, UserError] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)

    def note(self, sentence: str) -> None:
        """For what may be found several times in a file, but is said once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def add(self, signal: Signal, values: NDArray[np.generic], times: Seconds | None) -> None:
        """The one place where values become float32."""
        with np.errstate(over="ignore", invalid="ignore"):
            narrow = np.ascontiguousarray(values, np.float32)
        if (infinite := np.isinf(narrow)).any():
            narrow = np.where(infinite, np.float32(np.nan), narrow)
            self.notes.append(
                f"{signal.name}: values that are infinite or too large for float32 count as missing "
                f"({infinite.sum():,})."
            )
        self.channels.append(Channel(signal, narrow, times))
