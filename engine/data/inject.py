"""Seeded sensor faults for recordings that have no labels."""

import math
from dataclasses import dataclass
from enum import StrEnum
from itertools import count

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Event, Part, Rows

Values = NDArray[np.float64]

FEWEST_EVENTS, MOST_EVENTS = 30, 300
# With the shortest lengths this puts 2.2% of the rows in faults, the share in the paper's telemetry.
ROWS_PER_EVENT = 1333
LONGEST_S, _LONGEST_WITHOUT_CLOCK = 30, 300
# Long faults get more room, but a short recording is not copied beyond this many rows for them.
_ROWS_PER_FAULT_ROW, _MOST_COPIED_ROWS = 12, 120_000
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
    GAIN = "gain"
    LAG = "lag"
    DROPOUT = "dropout"


@dataclass(frozen=True)
class FaultPlan:
    """What to inject: `count` faults, one in `spacing` rows. `first` is the place to start in their turns.

    Where faults may `creep`, every other offset and gain builds up over its first half.
    """

    kinds: tuple[Kind, ...] = tuple(Kind)
    lengths: tuple[int, ...] = (25, 30, 35, 40, 45)
    creep: bool = True
    spacing: int = ROWS_PER_EVENT
    count: int = FEWEST_EVENTS
    first: int = 0

    @classmethod
    def for_part(cls, healthy: Part, rate_hz: float | None) -> FaultPlan:
        """Faults of up to 30 s, or as long as the recording has room for."""
        size, (shortest, *_, least_longest) = len(healthy.rows), cls.lengths
        room = max(size, _MOST_COPIED_ROWS) // FEWEST_EVENTS
        longest = round(LONGEST_S * rate_hz) if rate_hz else _LONGEST_WITHOUT_CLOCK
        longest = max(least_longest, min(longest, max(map(len, healthy.segments)) // 4, room // 2))
        lengths = np.geomspace(shortest, longest, len(cls.lengths)).round().astype(int)
        spacing = max(ROWS_PER_EVENT, min(round(_ROWS_PER_FAULT_ROW * lengths.mean()), room))
        amount = min(max(FEWEST_EVENTS, size // spacing), MOST_EVENTS)
        return cls(lengths=tuple(lengths.tolist()), spacing=spacing, count=amount)

    def copies_of(self, rows: int) -> int:
        return min(self.count, max(1, round(self.count * self.spacing / rows)))


SHORT_FAULTS = FaultPlan(kinds=tuple(Kind)[:6], creep=False)
"""Those of the demo."""


class _Sensor:
    """One healthy signal, and what it would report under each kind of fault."""

    def __init__(self, rows: Rows, column: int) -> None:
        self.column = column
        self.values = rows[:, column]
        levels = np.unique(self.values).astype(np.float64)
        self.levels, self.low, self.high = len(levels), levels[0], levels[-1]
        self.step = np.diff(levels).min() if self.levels > 1 else 0.0
        self.spread = max(float(self.values.std(dtype=np.float64)), self.step)

    def faulty(
        self, kind: Kind, start: int, stop: int, strength: float, creeps: bool, rng: np.random.Generator
    ) -> Values:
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
            case Kind.LAG:
                late = np.arange(start, stop) - math.ceil(strength * length / 16)
                return self.values[np.maximum(late, max(start - 1, 0))].astype(np.float64)
            case Kind.DROPOUT:
                return np.full(length, rng.choice((0, self.low if inward < 0 else self.high)))
            case Kind.GAIN:
                error = sign * strength / 10 * healthy
            case Kind.OFFSET:
                error = np.full(length, sign * size)
            case Kind.DRIFT:
                error = sign * size * np.arange(1, length + 1) / length
            case Kind.SPIKE:
                error = np.full(length, 2 * sign * size)
            case Kind.NOISE:
                error = rng.normal(0, size / 2, length)
        if creeps:
            error *= np.minimum(1, 2 * np.arange(1, length + 1) / length)
        # A value between two steps of the sensor's resolution would give the fault away.
        values: Values = healthy + np.round(error / self.step) * self.step
        largest = float(np.finfo(np.float32).max)
        return values.clip(self.low, self.high) if strength <= MILD else values.clip(-largest, largest)

    def errors(self, values: Values, start: int) -> Values:
        """In standard deviations: a signal stuck while it rests shows nothing."""
        return np.abs(values - self.values[start : start + len(values)]) / self.spread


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


def _stride(sensors: int) -> int:
    """From one fault's signal to the next one's. With more signals than faults, they spread over all."""
    least = 1 if sensors <= FEWEST_EVENTS else round(_GOLDEN * sensors)
    return next(stride for stride in count(least) if math.gcd(stride, sensors) == 1)


def inject(healthy: Part, seed: int, faults: FaultPlan) -> tuple[Part, tuple[Event, ...]]:
    """Copies of the part, one after another, each with its own draw of faults, and those faults.

    Kinds, strengths, lengths and signals take turns and only places are random, so that two seeds
    pose equally hard problems. Where no signal varies there are none.
    """
    size = len(healthy.rows)
    sensors = _sensors(healthy.rows)
    if not sensors:
        return healthy, ()
    draws, rng = faults.copies_of(size), np.random.default_rng(seed)
    rows, bounds, kinds = np.tile(healthy.rows, (draws, 1)), np.array(healthy.bounds), faults.kinds
    taken = np.zeros(len(rows), dtype=np.bool_)
    rounds = math.lcm(len(kinds), len(sensors))
    events, phase, stride = [], rng.random(), _stride(len(sensors))
    for index in range(faults.first, faults.first + faults.count):
        turn, kind = index // len(kinds), kinds[index % len(kinds)]
        lengths = SPIKE_LENGTHS if kind is Kind.SPIKE else faults.lengths
        length = lengths[(turn + index % len(kinds)) % len(lengths)]
        creeps = faults.creep and kind in (Kind.OFFSET, Kind.GAIN) and (turn + (kind is Kind.GAIN)) % 2 == 1
        offset = index % draws * size
        best: tuple[float, int, _Sensor, Values] | None = None
        for attempt in range(_TRIES):
            # A signal on which this kind of fault does not show passes its turn to the next.
            sensor = sensors[(index + index // rounds + attempt // 20) * stride % len(sensors)]
            start, stop = _place(bounds, length, (phase + index * _GOLDEN + attempt * _NUDGE) % 1, rng)
            if taken[offset + max(start - CLEARANCE, 0) : offset + min(stop + CLEARANCE, size)].any():
                continue
            values = sensor.faulty(kind, start, stop, STRENGTHS[turn % len(STRENGTHS)], creeps, rng)
            visibility = float(sensor.errors(values, start).mean())
            if visibility > (best[0] if best else 0):
                best = visibility, start, sensor, values
            if visibility >= 0.25:
                break
        if best:
            _, start, sensor, values = best
            strength = round(float(sensor.errors(values, start).max()), 2)
            start, stop = offset + start, offset + start + len(values)
            rows[start:stop, sensor.column], taken[start:stop] = values, True
            events.append(Event(start, stop, kind.value, sensor.column, strength, creeps))
    starts = tuple(draw * size + start for draw in range(draws) for start in healthy.starts)
    return Part(rows, starts), tuple(sorted(events, key=lambda event: event.start))
