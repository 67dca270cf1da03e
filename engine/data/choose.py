"""Decides which channels are signals, by their names and values and never by the labels."""

import difflib
from collections.abc import Sequence

import numpy as np

from engine.data.clock_repair import UNIX_YEARS
from engine.data.labels import describes_labels
from engine.data.model import Signal
from engine.data.names import SECONDS_PER, exactly, is_named, matches, unwanted, words
from engine.data.samples import Channel, Samples
from engine.data.source import ReadOptions
from store.errors import UserError

# A signal that starts later than this share of the recording would cost all the rows before it.
# A constant, a flag or a signal that is sent only a few times is worth fewer.
LATEST_START, LATEST_FLAG_START = 0.2, 0.02
_FEW_SAMPLES = 5
_CLOCK = {"time", "epoch", "timestamp", "utc", "unix", "unixtime", "clock", "date", "datetime", "zeit"}
_CHECKSUM = {"checksum", "chksum", "chksm", "cksum", "csum", "crc", "chk", "chks", "cks"}
_COUNTER = {"counter", "alive", "rollcnt", "rollingcounter", "heartbeat", "sqc", "bz"}
_MAYBE_COUNTER = {"count", "cnt", "cntr", "ctr", "seq", "sequence", "zaehler"}
_ODOMETER = {"odometer", "odo", "mileage", "kilometerstand"}
_MAYBE_TOTAL = {
    "distance",
    "dist",
    "trip",
    "total",
    "hours",
    "time",
    "runtime",
    "uptime",
    "epoch",
    "timestamp",
}
_INDEX = {
    "index",
    "idx",
    "row",
    "id",
    "sample",
    "no",
    "nr",
    "n",
    "record",
    "line",
    "frame",
    "unnamed",
    "column",
}


def _rolls_over(values: np.ndarray, steps: np.ndarray) -> bool:
    """Whether the values count up by one and start again from 0 or 1, several times."""
    low, high = float(values.min()), float(values.max())
    if low not in (0, 1) or high - low < 3 or high % 1:
        return False
    wraps = np.count_nonzero(steps == low - high)
    return bool(wraps >= 2 and np.count_nonzero(steps == 1) + wraps >= 0.9 * len(steps))


def _is_unix_time(values: np.ndarray) -> bool:
    """In float32 such a clock moves only every two minutes, so it may never be seen to rise."""
    return any(UNIX_YEARS[0] < float(values[-1]) / scale < UNIX_YEARS[1] for scale in (1, 1e3, 1e6, 1e9))


def _nuisance(channel: Channel) -> str:
    """Why the channel says nothing about the vehicle's health, if it does not."""
    name = channel.signal.name
    found = set(words(name.partition(".")[2]) or words(name))
    if found & _CHECKSUM:
        return "a checksum"
    if found & _ODOMETER or ("distance" in found and found & {"total", "trip"}):
        return "an odometer"
    values = channel.present
    if describes_labels(channel.signal) and not (values % 1).any():
        return "a label column"
    if (found & _CLOCK or channel.signal.unit.lower() in SECONDS_PER) and _is_unix_time(values):
        return "a running total or clock"
    with np.errstate(over="ignore"):
        steps = np.diff(values)
    moves = np.count_nonzero(steps)
    rises = moves >= min(5, max(len(steps), 1)) and np.count_nonzero(steps < 0) <= 0.01 * moves
    if (found & _INDEX or not found) and found <= _INDEX | {"level", "number", "0", "1"} and rises:
        return "a row index"
    if found & _COUNTER or (found & _MAYBE_COUNTER and np.count_nonzero(steps > 0) > 0.7 * len(steps)):
        return "a counter"
    if not channel.signal.unit and moves and _rolls_over(values, steps):
        return "a rolling counter"
    return "a running total or clock" if found & _MAYBE_TOTAL and rises and "accuracy" not in found else ""


def _late(channels: Sequence[Channel]) -> list[Channel]:
    """Those whose first value comes after too much of the fullest channel has passed."""

    def places(channel: Channel) -> np.ndarray:
        return np.arange(len(channel.values)) if channel.times is None else channel.times

    firsts = [places(channel)[np.argmax(~np.isnan(channel.values))] for channel in channels]
    fullest = places(max(channels, key=lambda channel: len(channel.values)))
    passed = np.searchsorted(fullest, firsts)
    costs = dict(zip(channels, (passed - passed.min()).tolist(), strict=True))
    slack = min(100, max(0.1 * len(fullest), _FEW_SAMPLES))
    flags = {
        channel
        for channel, rows in costs.items()
        if rows > slack and (len(channel.present) <= _FEW_SAMPLES or len(np.unique(channel.present)) <= 2)
    }
    limit = max(LATEST_START * len(fullest), 2)
    lost_anyway = max(rows for channel, rows in costs.items() if rows <= limit and channel not in flags)
    flag_limit = max(LATEST_FLAG_START * len(fullest), lost_anyway + slack)
    return [
        channel for channel, rows in costs.items() if rows > limit or (channel in flags and rows > flag_limit)
    ]


def _all_signals(samples: Samples) -> list[Signal]:
    return [channel.signal for channel in samples.channels] + [
        Signal(name) for name in (*samples.dropped, *samples.unreadable)
    ]


def suggestion(name: str, files: Sequence[Samples]) -> str:
    names = list(dict.fromkeys(signal.name for samples in files for signal in _all_signals(samples)))
    close = difflib.get_close_matches(name, names, cutoff=0.5)
    return f"Did you mean {', '.join(close)}?" if close else "`engine inspect` lists the signals."


def check_patterns(files: Sequence[Samples], options: ReadOptions) -> None:
    """A pattern that matches nothing in any file is a typing error."""
    signals = {signal for samples in files for signal in _all_signals(samples)}
    plain = {spelling for signal in signals for spelling in (signal.name, exactly(signal.name))}
    for flag, patterns in (("--signals", options.signals), ("--exclude", options.exclude)):
        for pattern in (each for each in patterns if each not in plain):
            if not any(matches(signal, pattern) for signal in signals):
                raise UserError(
                    f"{flag} '{pattern}' matches no signal of {files[0].path}.", suggestion(pattern, files)
                )


def choose(samples: Samples, options: ReadOptions, defaults: bool) -> None:
    """Moves unwanted channels to `dropped`. Naming a signal in full keeps it, whatever it looks like."""

    def by_default(channel: Channel) -> bool:
        return defaults and not is_named(channel.signal, *options.signals)

    def drop(reasons: dict[Channel, str]) -> None:
        samples.dropped |= {channel.signal.name: reason for channel, reason in reasons.items() if reason}
        samples.channels = [channel for channel in samples.channels if not reasons.get(channel)]
        if not samples.channels:
            why = "; ".join(f"{name}: {reason}" for name, reason in list(samples.dropped.items())[:8])
            raise UserError(
                f"{samples.path} has no signal to use ({why or 'no column of numbers'}).",
                "Check the file, --signals and --exclude.",
            )

    for name, error in samples.unreadable.items():
        if not (reason := unwanted(Signal(name), options)):
            raise error
        samples.dropped[name] = reason
    drop(
        {
            channel: unwanted(channel.signal, options) or ("" if len(channel.present) else "no values")
            for channel in samples.channels
        }
    )
    drop({channel: _nuisance(channel) for channel in samples.channels if by_default(channel)})
    drop(
        {
            channel: "no value until late in the recording"
            for channel in _late(samples.channels)
            if by_default(channel)
        }
    )
