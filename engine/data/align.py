"""Puts signals of any rates on one grid by holding the last value, and ends a segment at each gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.limits import is_over, too_large
from engine.data.model import Part, Signal, runs_of
from engine.data.samples import Channel, Clock, Samples, Seconds
from engine.text import count, duration, number
from store.errors import UserError

# A gap is a silence of all signals for longer than both of these.
GAP_PERIODS, GAP_S = 10, 1.0


@dataclass(frozen=True, eq=False)
class Recording:
    """One file, aligned. `times` are seconds on its own clock, and `lead` rows were cut from its start.

    `start` is the time of the first row before that cut.
    At each of `fault_breaks` a new fault begins, even if the row before is faulty too.
    `longest_holds` are the most rows that each signal went without a sample, and `gap_s` what
    ended a segment.
    """

    path: Path
    signals: tuple[Signal, ...]
    part: Part
    times: Seconds | None
    rate_hz: float | None
    labels: NDArray[np.bool_] | None
    clock: Clock | None
    dropped: dict[str, str]
    notes: tuple[str, ...]
    lead: int = 0
    resampled: bool = False
    start: float = 0.0
    fault_breaks: tuple[int, ...] = ()
    longest_holds: tuple[int, ...] = ()
    gap_s: float | None = None


def longest_silence(rate_hz: float) -> float:
    """Seconds between samples that are still no gap, allowing for the rounding of times."""
    return max(GAP_PERIODS / rate_hz, GAP_S) * (1 + 1e-6)


def tolerance(times: Seconds, period: float) -> float:
    """How far apart two times may be and still count as one, given their rounding."""
    return max(1e-4 * period, 4 * float(np.spacing(max(abs(times[0]), abs(times[-1]), 1e6))))


def _period(times: Seconds) -> float | None:
    steps = np.diff(times)
    if not len(steps := steps[steps > 0]):
        return None
    median = np.quantile(steps, 0.5, method="lower")
    usual = np.abs(steps - median) < 0.55 * median
    if usual.mean() < 0.7:
        # Samples come in bursts: the mean tells the rate, as long as gaps are kept out of it.
        usual = steps <= 3 * np.quantile(steps, 0.9, method="lower")
    return float(steps[usual].mean())


def _round_rate(period: float) -> float:
    """The plainest rate or period that is close: 100 Hz for 99.7, and one row in 30 s for 0.0333."""
    for digits, error in ((0, 0.015), (1, 0.002)):
        for rate in (float(f"{1 / period:.{digits}e}"), 1 / float(f"{period:.{digits}e}")):
            if abs(rate * period - 1) < error:
                return rate
    return float(f"{1 / period:.3g}")


def _clocks(channels: Sequence[Channel]) -> list[Seconds]:
    return list(
        {id(channel.times): channel.times for channel in channels if channel.times is not None}.values()
    )


def natural_rate(channels: Sequence[Channel]) -> float | None:
    """The rate of the fastest signal that varies. One that is sent only now and then does not count."""
    sampled: dict[int, tuple[Seconds, bool]] = {}
    for channel in channels:
        if channel.times is not None and len(values := channel.present):
            times = (
                channel.times
                if len(values) == len(channel.times)
                else channel.times[~np.isnan(channel.values)]
            )
            varies = bool(values.min() < values.max()) or sampled.get(id(times), (None, False))[1]
            sampled[id(times)] = times, varies
    clocks = [times for times, varies in sampled.values() if varies] or [
        times for times, _ in sampled.values()
    ]
    most = max(map(len, clocks), default=0)
    periods = [period for times in clocks if 2 * len(times) >= most and (period := _period(times))]
    if not periods:
        periods = [period for times in _clocks(channels) if (period := _period(times))]
    return _round_rate(min(periods)) if periods else None


def _spans(clocks: Sequence[Seconds], gap: float) -> list[list[float]]:
    """The first and last time of each stretch without a gap."""
    pieces: list[tuple[float, float]] = []
    for times in clocks:
        breaks = np.flatnonzero(np.diff(times) > gap)
        pieces += zip(times[np.r_[0, breaks + 1]].tolist(), times[np.r_[breaks, -1]].tolist(), strict=True)
    spans: list[list[float]] = []
    for start, end in sorted(pieces):
        if spans and start - spans[-1][1] <= gap:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return spans


def _check_size(samples: Samples, rows: float) -> None:
    if is_over(rows, len(samples.channels)):
        raise too_large(
            f"{samples.path} would give {rows:,.0f}",
            len(samples.channels),
            "Give a lower --rate or fewer --signals, or cut the recording.",
        )


def rows_in(steps: Seconds | np.float64, period: float) -> Seconds:
    """The rows that a step from one sample to the next takes: one, and as many as have dropped out."""
    return np.asarray(np.maximum(np.round(steps / period - 0.2), 1))


def _own_rows(
    samples: Samples, times: Seconds, period: float, gap: float
) -> tuple[Seconds, NDArray[np.intp]] | None:
    """A table that is already at this rate keeps its rows: a rigid grid would turn jitter into lost rows."""
    times = times[np.diff(times, append=np.inf) > 0]
    steps = np.diff(times, append=np.inf)
    inner = steps[steps <= gap] / period
    usual = inner[np.abs(inner - 1) < 0.55]
    if len(usual) <= 0.7 * len(inner) or abs(usual.mean() - 1) > 0.03 or (inner < 0.45).mean() > 0.05:
        return None
    repeats = np.where(steps > gap, 1, rows_in(steps, period)).astype(np.intp)
    _check_size(samples, int(repeats.sum()))
    firsts = np.cumsum(repeats) - repeats
    grid = np.repeat(times, repeats) + period * (np.arange(repeats.sum()) - np.repeat(firsts, repeats))
    if held := len(grid) - len(times):
        samples.notes.append(f"Short dropouts are bridged by {count(held, 'held row')}.")
    return grid, np.r_[0, firsts[1:][steps[:-1] > gap]]


def _grid(
    samples: Samples, rate: float, natural: float, gap: float
) -> tuple[Seconds, NDArray[np.intp], bool]:
    """The time of each row, the first row of each segment, and whether rows differ from the file's."""
    clocks, period = _clocks(samples.channels), 1 / rate
    if repeated := sum(int((np.diff(times) == 0).sum()) for times in clocks):
        samples.notes.append(f"A time stamp repeats {count(repeated, 'time')}; the later value counts.")
    spans = _spans(clocks, gap)
    if len(spans) > 1:
        silence = spans[-1][1] - spans[0][0] - sum(end - start for start, end in spans)
        samples.notes.append(
            f"Gaps of over {duration(gap)}, {duration(silence)} in all, part the recording into "
            f"{len(spans):,} segments."
        )
    if (
        len(clocks) == 1
        and abs(natural / rate - 1) < 0.01
        and (own := _own_rows(samples, clocks[0], period, gap))
    ):
        return *own, len(own[0]) != len(clocks[0])
    slack = tolerance(clocks[0], period)
    sizes = np.floor([(end - start + slack) * rate + 1 for start, end in spans])
    _check_size(samples, sizes.sum())
    samples.notes.append(f"Each signal holds its last value on a grid of {number(rate)} Hz.")
    grid = np.concatenate(
        [start + np.arange(size) / rate for (start, _), size in zip(spans, sizes, strict=True)]
    )
    return grid, (np.cumsum(sizes) - sizes).astype(np.intp), True


def _filled(channel: Channel) -> NDArray[np.float32]:
    """Missing values hold the last one, and stay NaN before the first."""
    missing = np.isnan(channel.values)
    if not missing.any():
        return channel.values
    return channel.values[np.maximum.accumulate(np.where(missing, 0, np.arange(len(missing))))]


def _first_row(channel: Channel, due: Seconds | None) -> int:
    first = int(np.argmax(~np.isnan(channel.values)))
    return first if due is None or channel.times is None else int(np.searchsorted(due, channel.times[first]))


def _latest(times: Seconds | None, due: Seconds | None, lead: int) -> NDArray[np.intp] | slice:
    """For each row from `lead` on, the last sample at or before it; −1 if there is none."""
    return (
        slice(lead, None) if times is None or due is None else np.searchsorted(times, due[lead:], "right") - 1
    )


def _labels(samples: Samples, channel: Channel, due: Seconds | None, lead: int) -> NDArray[np.bool_]:
    flags, latest = _filled(channel) == 1, _latest(channel.times, due, lead)
    labels: NDArray[np.bool_] = flags[latest] if isinstance(latest, slice) else flags[latest] & (latest >= 0)
    before, after = len(runs_of(flags)), len(runs_of(labels))
    if after < before:
        samples.notes.append(
            f"Only {after:,} of {count(before, 'labelled fault')} remain apart on the aligned rows."
        )
    return labels


def _fresh(channel: Channel, latest: NDArray[np.intp] | slice) -> NDArray[np.bool_]:
    """The rows for which the signal has a sample that the row before did not have."""
    present = ~np.isnan(channel.values)
    if isinstance(latest, slice):
        return present[latest]
    so_far = np.where(latest >= 0, present.cumsum()[latest], 0)
    return np.diff(so_far, prepend=0) > 0


def align(
    samples: Samples,
    rate: float | None,
    labels: Channel | None = None,
    gap_s: float | None = None,
    hold: bool = True,
) -> Recording:
    """Rows start once every signal has had a value, since filling backwards would leak the future.

    Without `hold` they start with the file, and are NaN where a signal has no new sample.
    """
    channels = samples.channels
    grid: Seconds | None = None
    due, starts, resampled, size = None, np.zeros(1, dtype=np.intp), False, len(channels[0].values)
    if samples.clock:
        natural = natural_rate(channels)
        rate, gap_s = rate or natural, gap_s or longest_silence(natural or rate or 1.0)
        grid, starts, resampled = _grid(samples, rate or 1.0, natural or rate or 1.0, gap_s)
        due, size = grid + tolerance(grid, 1 / (rate or 1.0)), len(grid)
    else:
        _check_size(samples, size)
        grid = np.arange(size) / rate if rate else None
    lead, last = max((_first_row(channel, due), channel.signal.name) for channel in channels)
    if lead >= size:
        raise UserError(
            f"{samples.path}: '{last}' has no value until after the last row.",
            "Raise --rate or --exclude it.",
        )
    if lead := lead * hold:
        samples.notes.append(f"Left out the first {count(lead, 'row')}, until '{last}' has a value.")
    rows = np.empty((size - lead, len(channels)), dtype=np.float32)
    held, longest, was_whole = {}, [], False
    for index, channel in enumerate(channels):
        if new_clock := not index or channel.times is not channels[index - 1].times:
            latest = _latest(channel.times, due, lead)
        filled = _filled(channel)
        # Signals of one clock that lack no value are fresh in the same rows.
        if new_clock or not was_whole or filled is not channel.values:
            fresh = _fresh(channel, latest)
            longest_hold = int(np.diff(np.flatnonzero(np.r_[True, fresh, True])).max()) - 1
            stale = len(fresh) - np.count_nonzero(fresh)
        was_whole = filled is channel.values
        rows[:, index] = filled[latest] if hold else np.where(fresh, filled[latest], np.nan)
        longest.append(longest_hold)
        if stale:
            held[channel.signal.name] = stale
    if held:
        most = ", ".join(
            f"{name} {held[name]:,}" for name in sorted(held, key=held.__getitem__, reverse=True)[:5]
        )
        samples.notes.append(
            f"{sum(held.values()):,} of {rows.size:,} values are held, in {count(len(held), 'signal')}; "
            f"most in {most}."
        )
    flags = _labels(samples, labels, due, lead) if labels else None
    return Recording(
        samples.path,
        tuple(channel.signal for channel in channels),
        Part(rows, (0, *(starts[starts > lead] - lead).tolist())),
        None if grid is None else grid[lead:],
        rate,
        flags,
        samples.clock,
        samples.dropped,
        tuple(samples.notes),
        lead,
        resampled,
        0.0 if grid is None else float(grid[0]),
        longest_holds=tuple(longest),
        gap_s=gap_s if samples.clock else None,
    )
