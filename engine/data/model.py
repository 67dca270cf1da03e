"""What every reader produces: a dataset of entities, each with a training and a test part."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.data.source import LabelOrigin, Source

Rows = NDArray[np.float32]
_STRETCH_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Part:
    """Finite float32 rows `[T, D]` in unbroken segments. `starts` holds each segment's first row."""

    rows: Rows
    starts: tuple[int, ...] = (0,)

    @classmethod
    def join(cls, segments: Sequence[Rows]) -> Part:
        starts = np.cumsum([0, *(len(segment) for segment in segments[:-1])])
        return cls(np.concatenate(segments), tuple(starts.tolist()))

    @property
    def bounds(self) -> list[tuple[int, int]]:
        return list(zip(self.starts, (*self.starts[1:], len(self.rows)), strict=True))

    @property
    def segments(self) -> list[Rows]:
        return [self.rows[start:stop] for start, stop in self.bounds]

    @cached_property
    def ranges(self) -> tuple[Rows, Rows]:
        """Each signal's lowest and highest value."""
        return self.rows.min(axis=0), self.rows.max(axis=0)

    @cached_property
    def sums(self) -> NDArray[np.float64]:
        return np.asarray(self.rows.sum(axis=0, dtype=np.float64))

    def sampled(self, most_values: int, shortest: int = 0) -> Part:
        """Stretches from all over the part, of about so many values in all; itself if it has no more."""
        if (every := -(-self.rows.size // most_values)) <= 1:
            return self
        size = max(_STRETCH_ROWS, 2 * shortest)
        stretches = [rows[at : at + size] for rows in self.segments for at in range(0, len(rows), size)]
        return Part.join([max(stretches[at : at + every], key=len) for at in range(0, len(stretches), every)])

    def window_starts(self, window: int) -> NDArray[np.int64]:
        """The first row of every window that lies within one segment."""
        return np.concatenate([np.arange(start, stop - window + 1) for start, stop in self.bounds])


@dataclass(frozen=True)
class Signal:
    name: str
    unit: str = ""


@dataclass(frozen=True)
class Event:
    """A fault on rows `start` to `stop - 1`. The rest is known for injected faults.

    `column` is its signal's, and `strength` its largest error in standard deviations of that signal.
    """

    start: int
    stop: int
    kind: str = ""
    column: int | None = None
    strength: float | None = None
    creeps: bool = False


@dataclass(frozen=True, eq=False)
class Entity:
    """One vehicle, drive or machine.

    `events` is None without labels. `notes` are the reader's decisions, one sentence each, for the
    audit log; `warnings` are those of them that cast doubt on the results.
    Where one model serves all, every entity holds the same `train` and `validation`. Without a `validation`
    part, blocks of `train` stand in. `healthy` is `test` before faults were injected into copies of it.
    `whole_recording` says that no row of the test recording is trained on. `longest_holds` are the most rows
    that each signal goes without a sample, and `gap_s` is the silence of all that ends a segment.
    `times` are the seconds into its recording of each healthy test row. A `duplicate` of an earlier entity
    is shown as read, and is not evaluated.
    """

    name: str
    signals: tuple[Signal, ...]
    train: Part
    test: Part
    events: tuple[Event, ...] | None
    rate_hz: float | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    validation: Part | None = None
    validation_events: tuple[Event, ...] = ()
    healthy: Part | None = None
    whole_recording: bool = False
    longest_holds: tuple[int, ...] = ()
    gap_s: float | None = None
    times: NDArray[np.float64] | None = None
    duplicate: bool = False


@dataclass(frozen=True, eq=False)
class Dataset:
    """`roles` names the recordings of a fleet that train, validate and test."""

    name: str
    source: Source
    entities: tuple[Entity, ...]
    label_origin: LabelOrigin
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)


def label_rows(events: Sequence[Event], rows: int) -> NDArray[np.bool_]:
    labels = np.zeros(rows, dtype=np.bool_)
    for event in events:
        labels[event.start : event.stop] = True
    return labels


def runs_of(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The half-open ranges of consecutive true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
