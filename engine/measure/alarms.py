"""What a threshold and a debounce make of scores: the alarms, the faults caught, and the false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Event
from engine.runtime.debounce import Counter, Debounce
from store.records import Alarms

Ints = NDArray[np.int64]
Spans = Ints
"""`[n, 2]` half-open ranges of rows, in order and apart."""


@dataclass(frozen=True, eq=False)
class Trace:
    """A part's scores, NaN where a row has none, with the first row of each segment and its faults."""

    scores: NDArray[np.float64]
    starts: Sequence[int] = (0,)
    events: Sequence[Event] = ()
    _runs: dict[float, list[list[int]]] = field(default_factory=dict, repr=False)

    @cached_property
    def stretches(self) -> Spans:
        """The unbroken stretches of scored rows. The debounce starts afresh in each."""
        return _spans(~np.isnan(self.scores), self.starts)

    @cached_property
    def faults(self) -> Spans:
        return np.array([(event.start, event.stop) for event in self.events], dtype=np.int64).reshape(-1, 2)

    def alarms(self, threshold: float, debounce: Debounce) -> Spans:
        """From the row at which each alarm is raised to the one at which it heals."""
        counter, spans, raised = Counter(debounce), [], 0
        for start, stop, quiet_until, last in self._above(threshold):
            if (at := counter.above(stop - start)) is not None:
                raised = start + at
            if (at := counter.below(quiet_until - stop)) is not None:
                spans.append((raised, stop + at))
            elif last:
                spans += [(raised, quiet_until)] * counter.alarm
                counter.reset()
        return np.array(spans, dtype=np.int64).reshape(-1, 2)

    def _above(self, threshold: float) -> list[list[int]]:
        """Each run above the threshold, where the quiet after it ends, and if its stretch ends there."""
        if threshold not in self._runs:
            starts, stops = _spans(self.scores > threshold, self.starts).T
            ends = self.stretches[np.searchsorted(self.stretches[:, 0], starts, "right") - 1, 1]
            quiet_until = np.minimum(np.append(starts[1:], len(self.scores))[: len(ends)], ends)
            self._runs[threshold] = np.column_stack(
                (starts, stops, quiet_until, quiet_until == ends)
            ).tolist()
        return self._runs[threshold]


@dataclass(frozen=True, eq=False)
class Judge:
    """Faults are looked for in `faulty`, and false alarms in `healthy`: the same rows before any injection.

    A row's score draws on `history` earlier rows and `delay` later ones. It counts as healthy only if none of
    them is in a fault and its alarm has had time to heal: the tail of a true alarm is not a false one.
    """

    faulty: Trace
    healthy: Trace
    delay: int
    history: int
    long_alarm_rows: int
    _healthy: dict[int, Spans] = field(default_factory=dict, repr=False)

    def outcome_of(self, point: Alarms) -> Alarms:
        """The point's threshold and debounce, with what they do here."""
        debounce = Debounce(*point.debounce)
        false, raised = self.false_alarms(point.threshold, debounce), self.catches(point.threshold, debounce)
        waits = (raised - self.faulty.faults[:, 0]).clip(0)[raised >= 0] + self.delay
        return replace(
            point,
            caught=len(waits),
            rows_to_detect=float(waits.mean()) if len(waits) else None,
            false_alarms=counted(false, self.long_alarm_rows),
            flagged_rows=int(np.diff(false).sum()),
            healthy_rows=int(np.diff(self.healthy_spans(debounce)).sum()),
        )

    def catches(self, threshold: float, debounce: Debounce) -> Ints:
        """Per fault, the row at which its alarm was raised, or -1.

        An alarm that was on before the fault could show, and simply stays on, has caught nothing.
        """
        (starts, stops), never = self.faulty.faults.T, np.iinfo(np.int64).max
        raised, healed = np.vstack((self.faulty.alarms(threshold, debounce), [never, never])).T
        first = np.maximum(
            np.searchsorted(raised, starts - self.delay), np.searchsorted(healed, starts, "right")
        )
        return np.where(raised[first] < stops + debounce.rows_to_raise - 1, raised[first], -1)

    def false_alarms(self, threshold: float, debounce: Debounce) -> Spans:
        alarms = self.healthy.alarms(threshold, debounce)
        return _overlaps(alarms, self.healthy_spans(debounce)) if self.healthy.events else alarms

    def healthy_spans(self, debounce: Debounce) -> Spans:
        tail, trace = self.history + debounce.rows_to_heal - 1, self.healthy
        if tail not in self._healthy:
            healthy, edges = ~np.isnan(trace.scores), np.array([*trace.starts, len(trace.scores)])
            for start, stop in trace.faults.tolist():
                first, last = (
                    edges[np.searchsorted(edges, start, "right") - 1],
                    edges[np.searchsorted(edges, stop)],
                )
                healthy[max(first, start - self.delay) : min(last, stop + tail)] = False
            self._healthy[tail] = _spans(healthy, trace.starts)
        return self._healthy[tail]


def counted(alarms: Spans, long_alarm_rows: int) -> int:
    """How many the alarms count as against a budget."""
    return int((-(-np.diff(alarms) // long_alarm_rows)).sum())


def _spans(flags: NDArray[np.bool_], starts: Sequence[int]) -> Spans:
    """The runs of true values, cut where a segment starts."""
    edges, inner = np.flatnonzero(np.diff(flags, prepend=False, append=False)), np.array(starts[1:], np.int64)
    cuts = inner[flags[inner] & flags[inner - 1]]
    return np.sort(np.concatenate((edges, cuts, cuts))).reshape(-1, 2)


def _overlaps(some: Spans, others: Spans) -> Spans:
    first = np.searchsorted(others[:, 1], some[:, 0], "right")
    counts = np.searchsorted(others[:, 0], some[:, 1]) - first
    theirs = others[np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())]
    ours = np.repeat(some, counts, axis=0)
    return np.column_stack((np.maximum(ours[:, 0], theirs[:, 0]), np.minimum(ours[:, 1], theirs[:, 1])))
