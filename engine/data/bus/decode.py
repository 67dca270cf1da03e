"""From a log's frames to signals, with a count of all that could not be decoded."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.data.bus.database import Database, Definition
from engine.data.bus.frames import ID_MASK, Frames
from engine.data.bus.signals import carried, fits, physical_values, raw_values
from engine.data.model import Signal
from engine.data.samples import Clock, Samples, Seconds
from engine.data.source import ReadOptions
from engine.text import count
from store.errors import UserError

# Below this share of the log's ids and of the DBC's messages alike, matches are taken for chance.
_LEAST_OVERLAP = 0.2
_LONGEST_DISORDER_S = 1.0


@dataclass(eq=False)
class _Stream:
    """The frames of one id on one bus."""

    definition: Definition
    bus: int
    frame_id: int
    times: list[Seconds] = field(default_factory=list)
    data: list[NDArray[np.uint8]] = field(default_factory=list)
    short: int = 0


@dataclass(eq=False)
class _Log:
    streams: dict[tuple[int, int], _Stream] = field(default_factory=dict)
    unknown: Counter[int] = field(default_factory=Counter)
    frames: int = 0
    skipped: int = 0
    origin: float | None = None

    def take(self, frames: Frames, database: Database) -> None:
        self.frames += len(frames.ids)
        self.skipped += frames.skipped
        self.origin = frames.origin
        keys = frames.buses << 32 | frames.ids
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else ():
            bus, frame_id = divmod(int(keys[rows[0]]), 1 << 32)
            if (definition := database.find(frame_id)) is None:
                self.unknown[frame_id] += len(rows)
                continue
            stream = self.streams.setdefault((bus, frame_id), _Stream(definition, bus, frame_id & ID_MASK))
            whole = rows[frames.lengths[rows] >= definition.message.length]
            stream.short += len(rows) - len(whole)
            if len(whole):
                stream.times.append(frames.times[whole])
                stream.data.append(frames.data[whole, : definition.message.length])


def _check_database(samples: Samples, log: _Log, database: Database, options: ReadOptions) -> None:
    if not log.frames:
        raise UserError(
            f"{samples.path} holds no CAN data frames.", "Give a candump, ASC, BLF, TRC or MDF4 log."
        )
    if not options.dbc:
        raise UserError(f"{samples.path} is a CAN log, which needs a DBC to be decoded.", "Add --dbc FILE.")
    seen = {stream.definition for stream in log.streams.values()}
    decoded = {stream.definition for stream in log.streams.values() if stream.times}
    ids = len(seen) + len(log.unknown)
    by_chance = len(decoded) < _LEAST_OVERLAP * min(ids, len(database.definitions)) or 2 * len(decoded) < len(
        seen
    )
    # A 29-bit id does not match by chance.
    if not decoded or (
        by_chance and not options.signals and not any(one.message.is_extended_frame for one in decoded)
    ):
        raise UserError(
            f"{', '.join(options.dbc)} does not fit {samples.path}: {len(decoded)} of its "
            f"{count(len(database.definitions), 'message')} match any of the log's {ids:,} in id and length.",
            "Give this vehicle's DBC with --dbc"
            + (", or if this is it, name --signals." if decoded else "."),
        )


def _prefixes(streams: list[_Stream]) -> list[str]:
    """The message's name, and where it comes from several buses or J1939 senders, which one this is."""
    prefixes = []
    for stream in streams:
        name = stream.definition.message.name
        twins = [other for other in streams if other.definition.message.name == name]
        if any(other.bus != stream.bus for other in twins):
            name += f"@bus{stream.bus}"
        prefixes.append(
            name
            + (f"@{stream.frame_id:x}" if any(other.frame_id != stream.frame_id for other in twins) else "")
        )
    return prefixes


def _in_order(samples: Samples, stream: _Stream) -> tuple[Seconds, NDArray[np.uint8]]:
    """Interfaces deliver frames slightly out of order; more than that is a clock that started again."""
    times, data = np.concatenate(stream.times), np.concatenate(stream.data)
    stream.times, stream.data = [], []
    steps = np.diff(times)
    if not (steps < 0).any():
        return times, data
    if steps.min() < -_LONGEST_DISORDER_S or (steps < 0).sum() > max(3, 0.25 * len(steps)):
        raise UserError(
            f"Time runs backwards in {samples.path}, after {times[np.argmin(steps)]:.6f} s.",
            "Put each drive in a file of its own and give their folder; log absolute times.",
        )
    order = np.argsort(times, kind="stable")
    return times[order], data[order]


def _add_signals(samples: Samples, stream: _Stream, prefix: str) -> None:
    message = stream.definition.message
    times, data = _in_order(samples, stream)
    for signal in message.signals:
        if not fits(signal, message):
            samples.dropped[f"{prefix}.{signal.name}"] = "does not fit its frame or 64 bits"
    unclaimed = np.full(len(data), message.is_multiplexed())
    for signal, rows in carried(message, data):
        name = f"{prefix}.{signal.name}"
        if signal.is_multiplexer:
            samples.dropped[name] = "a multiplexer"
            continue
        values = physical_values(
            signal, raw_values(signal, data if rows is None else data[rows]), stream.definition.j1939
        )
        if absent := int(np.isnan(values).sum()):
            samples.notes.append(f"{name} is 'not available' in {absent:,} of {count(len(values), 'frame')}.")
        samples.add(Signal(name, signal.unit or ""), values, times if rows is None else times[rows])
        if rows is not None:
            unclaimed &= ~rows
    if unclaimed.any():
        samples.notes.append(
            f"{prefix}: the DBC lacks the multiplexer value of {count(int(unclaimed.sum()), 'frame')}."
        )


def decode(samples: Samples, batches: Iterable[Frames], options: ReadOptions) -> None:
    """Adds the signals of a log, named MESSAGE.SIGNAL, in the order of the DBC files."""
    database, log = Database(options.dbc), _Log()
    for frames in batches:
        log.take(frames, database)
        if log.frames and not options.dbc:
            break
    _check_database(samples, log, database, options)
    samples.clock = Clock(origin=log.origin)
    samples.used.add("dbc")
    short, unknown = sum(stream.short for stream in log.streams.values()), log.unknown.total()
    samples.notes.append(f"Decoded {log.frames - short - unknown:,} of {count(log.frames, 'data frame')}.")
    if unknown:
        commonest = ", ".join(f"{frame_id & ID_MASK:#x}" for frame_id, _ in log.unknown.most_common(5))
        samples.notes.append(
            f"No DBC defines {count(unknown, 'frame')} of {count(len(log.unknown), 'id')}, "
            f"such as {commonest}."
        )
    if short:
        names = ", ".join(
            sorted({stream.definition.message.name for stream in log.streams.values() if stream.short})
        )
        samples.notes.append(f"Skipped {count(short, 'frame')} shorter than the DBC says, of {names}.")
    if log.skipped:
        samples.notes.append(
            f"Skipped {count(log.skipped, 'entry', 'entries')} other than data frames: "
            "headers, remote and error frames, events or damaged lines."
        )
    places = {definition: place for place, definition in enumerate(database.definitions)}
    streams = sorted(
        (stream for stream in log.streams.values() if stream.times),
        key=lambda stream: (places[stream.definition], stream.bus, stream.frame_id),
    )
    for stream, prefix in zip(streams, _prefixes(streams), strict=True):
        _add_signals(samples, stream, prefix)
