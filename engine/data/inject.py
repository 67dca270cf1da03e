"""Seeded sensor faults for recordings that have no labels."""

import math
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Event, Part, Rows

Values = NDArray[np.float64]

FEWEST_EVENTS, MOST_EVENTS = 30, 300
# With the lengths below this puts 2.2% of the rows in faults, the share in the paper's telemetry.
ROWS_PER_EVENT = 1333
LENGTHS = (25, 30, 35, 40, 45)
SPIKE_LENGTHS = (1, 2, 3, 2, 1)
# In standard deviations of the signal. Faults up to `MILD` stay within the signal's own range.
STRENGTHS = (1.0, 4.0, 2.0, 8.0, 6.0)
MILD = 2.0
# Healthy rows before a fault, so that a detector's window is full and clear of the last fault.
CLEARANCE = 100
ANALOGUE_LEVELS = 16
_TRIES, _NUDGE = 200, 0.013
# Steps of the golden ratio spread any number of faults evenly over the segments, from any start.
_GOLDEN = (math.sqrt(5) - 1) / 2


class Kind(StrEnum):
    STUCK = "stuck"
    OFFSET = "offset"
    DRIFT = "drift"
    SPIKE = "spike"
    NOISE = "noise"
    REPLAY = "replay"


class _Sensor:
    """One healthy signal, and what it would report under each kind of fault."""

    def __init__(self, rows: Rows, column: int) -> None:
        self.column = column
        self.values = rows[:, column]
        levels = np.unique(self.values).astype(np.float64)
        self.levels, self.low, self.high = len(levels), levels[0], levels[-1]
        self.step = np.diff(levels).min() if self.levels > 1 else 0.0
        self.spread = max(float(self.values.std(dtype=np.float64)), self.step)

    def faulty(self, kind: Kind, start: int, stop: int, strength: float, rng: np.random.Generator) -> Values:
        healthy = self.values[start:stop].astype(np.float64)
        length, size = stop - start, strength * self.spread
        inward = 1 if healthy.mean() < (self.low + self.high) / 2 else -1
        sign = inward if strength <= MILD else rng.choice((-1, 1))
        match kind:
            case Kind.STUCK:
                return np.full(length, self.values[max(start - 1, 0)], dtype=np.float64)
            case Kind.REPLAY:
                source = rng.integers(len(self.values) - length + 1)
                return self.values[source : source + length].astype(np.float64)
            case Kind.OFFSET:
                error = np.full(length, sign * size)
            case Kind.DRIFT:
                error = sign * size * np.arange(1, length + 1) / length
            case Kind.SPIKE:
                error = np.full(length, 2 * sign * size)
            case Kind.NOISE:
                error = rng.normal(0, size / 2, length)
        # A value between two steps of the sensor's resolution would give the fault away.
        values: Values = healthy + np.round(error / self.step) * self.step
        largest = float(np.finfo(np.float32).max)
        return values.clip(self.low, self.high) if strength <= MILD else values.clip(-largest, largest)

    def visibility(self, values: Values, start: int) -> float:
        """The mean error in standard deviations: a signal stuck while it rests shows nothing."""
        return float(np.abs(values - self.values[start : start + len(values)]).mean() / self.spread)


def _sensors(rows: Rows) -> list[_Sensor]:
    """The analogue signals, or where there is none, all that vary."""
    varying = [sensor for column in range(rows.shape[1]) if (sensor := _Sensor(rows, column)).levels > 1]
    return [sensor for sensor in varying if sensor.levels >= ANALOGUE_LEVELS] or varying


def _place(bounds: NDArray[np.int64], length: int, share: float, rng: np.random.Generator) -> tuple[int, int]:
    """A random range in the segment at this share of the part, where long segments weigh more."""
    sizes = bounds[:, 1] - bounds[:, 0]
    weights = np.cumsum(sizes * np.minimum(sizes, CLEARANCE + length))
    first, end = bounds[np.searchsorted(weights, share * weights[-1])].tolist()
    length = min(length, max(1, (end - first) // 4))
    start = int(rng.integers(first + min(CLEARANCE, (end - first) // 2), end - length + 1))
    return start, start + length


def inject(healthy: Part, seed: int) -> tuple[Part, tuple[Event, ...]]:
    """Copies of the part, one after another, each with its own draw of faults, and those faults.

    Kinds, strengths, lengths and signals take turns and only places are random, so that two seeds
    pose equally hard problems. Where no signal varies there are none.
    """
    size = len(healthy.rows)
    sensors = _sensors(healthy.rows)
    if not sensors:
        return healthy, ()
    total = min(max(FEWEST_EVENTS, size // ROWS_PER_EVENT), MOST_EVENTS)
    draws = min(total, max(1, round(total * ROWS_PER_EVENT / size)))
    rng = np.random.default_rng(seed)
    rows, bounds, kinds = np.tile(healthy.rows, (draws, 1)), np.array(healthy.bounds), list(Kind)
    taken = np.zeros(len(rows), dtype=np.bool_)
    rounds = math.lcm(len(kinds), len(sensors))
    events, phase = [], rng.random()
    for index in range(total):
        turn, kind = index // len(kinds), kinds[index % len(kinds)]
        length = (SPIKE_LENGTHS if kind is Kind.SPIKE else LENGTHS)[
            (turn + index % len(kinds)) % len(LENGTHS)
        ]
        offset = index % draws * size
        best: tuple[float, int, int, Values] | None = None
        for attempt in range(_TRIES):
            # A signal on which this kind of fault does not show passes its turn to the next.
            sensor = sensors[(index + index // rounds + attempt // 20) % len(sensors)]
            start, stop = _place(bounds, length, (phase + index * _GOLDEN + attempt * _NUDGE) % 1, rng)
            if taken[offset + max(start - CLEARANCE, 0) : offset + min(stop + CLEARANCE, size)].any():
                continue
            values = sensor.faulty(kind, start, stop, STRENGTHS[turn % len(STRENGTHS)], rng)
            visibility = sensor.visibility(values, start)
            if visibility > (best[0] if best else 0):
                best = visibility, offset + start, sensor.column, values
            if visibility >= 0.25:
                break
        if best:
            _, start, column, values = best
            stop = start + len(values)
            rows[start:stop, column], taken[start:stop] = values, True
            events.append(Event(start, stop, kind.value))
    starts = tuple(draw * size + start for draw in range(draws) for start in healthy.starts)
    return Part(rows, starts), tuple(sorted(events, key=lambda event: event.start))
