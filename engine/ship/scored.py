"""A recording as a monitor saw it, and its alarms as events. A file and a pipe both come to this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine import text
from engine.data.model import runs_of
from engine.display.table import Column, Table
from engine.measure import evidence
from engine.measure.alarms import Spans, counted
from engine.measure.budget import long_alarm_rows, rows_per_unit

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class AlarmEvent:
    """From its raising to the row at which it healed. Times count from the recording's start."""

    start_s: float | None
    end_s: float | None
    start_row: int
    end_row: int
    peak: float | None
    signals: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ScoredRecording:
    """`scores` are NaN where a row has none. `missing` has, per signal, the rows in which it was overdue.

    `suspects` are by the row at which an alarm was raised. `beyond_training` names the signals that left
    their training range, with the share of such rows.
    """

    name: str
    rate_hz: float | None
    times: Floats | None
    scores: Floats
    spans: Spans
    suspects: dict[int, tuple[str, ...]]
    missing: dict[str, NDArray[np.bool_]]
    beyond_training: dict[str, float]
    notes: tuple[str, ...] = ()

    @property
    def alarms(self) -> NDArray[np.bool_]:
        """Per row. A signal that stays missing is an alarm, too."""
        flags = np.any([np.zeros(len(self.scores), dtype=np.bool_), *self.missing.values()], axis=0)
        for start, stop in self.spans.tolist():
            flags[start:stop] = True
        return np.asarray(flags)

    @property
    def exposure(self) -> float:
        """The scored rows in hours, or in thousands without a clock."""
        return np.count_nonzero(~np.isnan(self.scores)) / rows_per_unit(self.rate_hz)

    @property
    def events(self) -> list[AlarmEvent]:
        return [self._event(start, stop, self.suspects[start]) for start, stop in self.spans.tolist()]

    @property
    def outages(self) -> list[AlarmEvent]:
        found = [self._event(*run, (name,)) for name, rows in self.missing.items() for run in runs_of(rows)]
        return sorted(found, key=lambda event: event.start_row)

    def _event(self, start: int, stop: int, signals: tuple[str, ...]) -> AlarmEvent:
        peak, times = float(np.fmax.reduce(self.scores[start:stop])), list[float | None]((None, None))
        if self.rate_hz:
            ends = [start, stop - 1]
            seconds = (
                np.array(ends) / self.rate_hz if self.times is None else self.times[ends] - self.times[0]
            )
            times = (seconds + np.array([0, 1 / self.rate_hz])).round(6).tolist()
        return AlarmEvent(times[0], times[1], start, stop, None if np.isnan(peak) else peak, signals)


@dataclass(frozen=True)
class RecordingEvents:
    """`counted_alarms` is above `alarms` where one stays on for long.

    `missing` are the outages of signals.
    """

    name: str
    hours: float | None
    rows: int
    alarms: int
    counted_alarms: int
    events: list[AlarmEvent]
    missing: list[AlarmEvent]
    beyond_training: dict[str, float]
    exposure: float

    @classmethod
    def of(cls, scored: ScoredRecording) -> RecordingEvents:
        return cls(
            scored.name, scored.exposure if scored.rate_hz else None, len(scored.scores), len(scored.spans),
            counted(scored.spans, long_alarm_rows(scored.rate_hz)), scored.events, scored.outages,
            scored.beyond_training, scored.exposure,
        )  # fmt: skip


@dataclass(frozen=True, repr=False)
class Events:
    """Its attributes are the keys of `engine score --events --json`. The rates are of the counted alarms."""

    hours: float | None
    alarms: int
    counted_alarms: int
    alarms_per_hour: float | None
    alarms_per_hour_upper: float | None
    alarms_per_1000_rows: float | None
    alarms_per_1000_rows_upper: float | None
    recordings: list[RecordingEvents]
    warnings: list[str]

    @classmethod
    def of(
        cls, recordings: Sequence[RecordingEvents], rate_hz: float | None, warnings: Sequence[str]
    ) -> Events:
        counts, exposure = np.array(
            [(each.counted_alarms, each.exposure) for each in recordings], np.float64
        ).T
        rates = (
            [counts.sum() / exposure.sum(), evidence.bounds(counts, exposure)[1]] if exposure.sum() else []
        )

        def per(rows: float) -> list[float | None]:
            return [float(rate * (rows / rows_per_unit(rate_hz))) for rate in rates] or [None, None]

        hourly, by_rows = per(rows_per_unit(rate_hz)) if rate_hz else [None, None], per(1000)
        hours, alarms = float(exposure.sum()) if rate_hz else None, sum(each.alarms for each in recordings)
        return cls(
            hours,
            alarms,
            int(counts.sum()),
            hourly[0],
            hourly[1],
            by_rows[0],
            by_rows[1],
            list(recordings),
            list(warnings),
        )

    @property
    def summary(self) -> str:
        clocked, exposure = self.hours is not None, sum(each.exposure for each in self.recordings)
        long = f", which count as {self.counted_alarms:,} since some stay on" * (
            self.counted_alarms > self.alarms
        )
        found = f"{text.count(self.alarms, 'alarm')} in {evidence.stretch(exposure, clocked)}{long}"
        if not exposure:
            return "No row has a score."
        if clocked:
            return (
                f"{found}: {text.number(self.alarms_per_hour)} an hour, at most "
                f"{text.number(self.alarms_per_hour_upper)} (95%)."
            )
        rate, upper = map(text.number, (self.alarms_per_1000_rows, self.alarms_per_1000_rows_upper))
        return f"{found}: {rate} per 1,000 rows, at most {upper} (95%)."

    @property
    def table(self) -> Table[tuple[str, str, AlarmEvent]]:
        rows = [
            (each.name, what, event)
            for each in self.recordings
            for what, events in (("alarm", each.events), ("missing", each.missing))
            for event in events
        ]
        show, unit = (text.number, "row") if self.hours is None else (text.clock, "s")
        columns: list[Column[Any]] = [
            Column("recording", lambda row: row[0], left=True),
            Column("event", lambda row: row[1], left=True),
            Column("from", lambda row: getattr(row[2], f"start_{unit}"), show),
            Column("to", lambda row: getattr(row[2], f"end_{unit}"), show),
            Column("peak", lambda row: row[2].peak, lambda peak: f"{peak:.4g}"),
            Column("signals", lambda row: ", ".join(row[2].signals), left=True),
        ]
        return Table("events", columns, rows)

    def __str__(self) -> str:
        table = self.table
        return text.printable(
            "\n".join([*([str(table), ""] if table.rows else []), self.summary, *self.warnings])
        )

    __repr__ = __str__
