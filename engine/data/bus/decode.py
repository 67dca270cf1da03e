"""From a log's frames to signals, with a count of all that could not be decoded."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from engine.data.bus.database import Database, contradiction
from engine.data.bus.frames import ID_MASK, Bytes, Frames
from engine.data.bus.signals import bytes_needed, carried, claimed, fits, physical_values, raw_values
from engine.data.bus.streams import Lengths, Log, Stream
from engine.data.clock_repair import MOST_REPEATS, in_order_mask, spread_evenly, stepped_back
from engine.data.labels import is_label
from engine.data.model import Signal
from engine.data.names import matches, unwanted
from engine.data.samples import Clock, Samples, Seconds
from engine.data.source import ReadOptions
from engine.data.units import given_units
from engine.text import count
from store.errors import UserError

# Below this share of the log's ids and of the DBC's messages alike, matches are taken for chance.
_LEAST_OVERLAP = 0.2
_LONGEST_DISORDER_S = 1.0


def _is_long_enough(stream: Stream) -> bool:
    message = stream.definition.message
    return stream.reassembled or message.is_multiplexed() or stream.longest >= message.length


def _check_database(samples: Samples, log: Log, streams: list[Stream], options: ReadOptions) -> None:
    if not log.frames:
        unread = f": all {log.skipped:,} entries are damaged or of other kinds" if log.skipped else ""
        raise UserError(
            f"{samples.path} holds no CAN data frames{unread}.", "Give a candump, ASC, BLF, TRC or MDF4 log."
        )
    if not options.dbc:
        raise UserError(f"{samples.path} is a CAN log, which needs a DBC to be decoded.", "Add --dbc FILE.")
    seen = {stream.definition for stream in streams}
    decoded = {stream.definition for stream in streams if _is_long_enough(stream)}
    ids, defined = len(seen) + len(log.unknown), len(log.database.definitions)
    by_chance = len(decoded) < _LEAST_OVERLAP * min(ids, defined) or 2 * len(decoded) < len(seen)
    # Neither a 29-bit id nor a whole transfer matches by chance.
    certain = any(one.message.is_extended_frame for one in decoded) or any(one.reassembled for one in streams)
    if not seen or (by_chance and not options.signals and not certain):
        raise UserError(
            f"{', '.join(options.dbc)} does not fit {samples.path}: {len(decoded)} of its "
            f"{count(defined, 'message')} match any of the log's {ids:,} in id and length.",
            "Give this vehicle's DBC with --dbc" + (", or if this is it, name --signals." if seen else "."),
        )


def _prefixes(streams: list[Stream]) -> list[str]:
    """The message's name, and where it comes from several buses or J1939 senders, which one this is."""
    prefixes = []
    for stream in streams:
        name = stream.definition.message.name
        twins = [other for other in streams if other.definition.message.name == name]
        if any(other.bus != stream.bus for other in twins):
            name += f"@bus{stream.bus}"
        if any(other.frame_id != stream.frame_id for other in twins):
            name += f"@{stream.frame_id & ID_MASK:x}"
        prefixes.append(name)
    return prefixes


def _in_order(samples: Samples, stream: Stream, prefix: str) -> tuple[Seconds, Lengths, Bytes]:
    """Interfaces deliver frames slightly out of order; more than that is a clock that was set back."""
    times, lengths, data = stream.take()
    steps = np.diff(times)
    if not (steps < 0).any():
        return times, lengths, data
    slightly = steps.min() >= -_LONGEST_DISORDER_S and (steps < 0).sum() <= max(3, 0.25 * len(steps))
    if slightly or stream.reassembled:
        order = np.argsort(times, kind="stable")
    elif (keep := in_order_mask(times)) is not None:
        order = np.flatnonzero(keep)
        samples.notes.append(f"{stepped_back(times, keep, 'frame')} of {prefix}.")
    else:
        raise UserError(
            f"Time runs backwards in {samples.path}, after {times[np.argmin(steps)]:.6f} s.",
            "Put each drive in a file of its own and give their folder; log absolute times.",
        )
    return times[order], lengths[order], data[order]


def _spread(samples: Samples, stream: Stream, times: Seconds, data: Bytes, tick: float) -> Seconds:
    """Where the log's clock ticks more slowly than a signal changes, the frames of a tick share it evenly."""
    if np.count_nonzero(np.diff(times) == 0) <= MOST_REPEATS * len(times):
        return times
    for signal, rows in carried(stream.definition.message, data):
        own = slice(None) if rows is None else rows
        lost = (np.diff(times[own]) == 0) & (data[own][1:] != data[own][:-1]).any(axis=1)
        if not signal.is_multiplexer and lost.sum() > MOST_REPEATS * len(lost):
            found = spread_evenly(times)
            # Under a fine clock, frames of one time are a burst.
            if found and found[1] < 1.5 * tick:
                samples.note(f"Frames that share a time stamp are spread evenly over its {found[1]:.3g} s.")
                return found[0]
            break
    return times


def _not_asked_for(signal: Signal, options: ReadOptions) -> str:
    """Why a signal need not be decoded: `--signals` leaves it out, and no other option names it."""
    if not options.signals or matches(signal, *options.exclude):
        return ""
    return (
        "" if is_label(signal, options.label) or given_units(signal, options) else unwanted(signal, options)
    )


def _add_signals(samples: Samples, stream: Stream, prefix: str, tick: float, options: ReadOptions) -> int:
    """Gives the number of frames that were too short for their signals."""
    message = stream.definition.message
    times, lengths, data = _in_order(samples, stream, prefix)
    short = np.zeros(len(data), dtype=np.bool_)
    if lengths.min() < message.length and not stream.reassembled:
        # A multiplexed frame may end with its own last signal. Any other has the length that its DBC says.
        short = lengths < (
            0 if message.is_multiplexed() or lengths.max() < message.length else message.length
        )
        for signal, rows in carried(message, data):
            short |= (lengths < bytes_needed(signal)) & (True if rows is None else rows)
        times, lengths, data = times[~short], lengths[~short], data[~short]
    if not len(data):
        return len(short)
    times = _spread(samples, stream, times, data, tick)
    for signal in message.signals:
        if not fits(signal, message):
            samples.dropped[f"{prefix}.{signal.name}"] = "does not fit its frame or 64 bits"
    for signal, rows in carried(message, data):
        name = f"{prefix}.{signal.name}"
        if signal.is_multiplexer:
            samples.dropped[name] = "a multiplexer"
            continue
        if reason := _not_asked_for(own := Signal(name, signal.unit or ""), options):
            samples.dropped[name] = reason
            continue
        if stream.reassembled and not (within := lengths >= bytes_needed(signal)).all():
            rows = within if rows is None else rows & within
        raw = raw_values(signal, data if rows is None else data[rows])
        values = physical_values(signal, raw, stream.definition.j1939)
        if absent := int(np.isnan(values).sum()):
            samples.notes.append(f"{name} is 'not available' in {absent:,} of {count(len(values), 'frame')}.")
        samples.add(own, values, times if rows is None else times[rows])
    if message.is_multiplexed() and (unclaimed := int((~claimed(message, data)).sum())):
        samples.notes.append(f"{prefix}: the DBC lacks the multiplexer value of {count(unclaimed, 'frame')}.")
    return int(short.sum())


def _counts(log: Log, short: Counter[str]) -> list[str]:
    unknown = log.unknown.total()
    notes = [f"Decoded {log.frames - short.total() - unknown:,} of {count(log.frames, 'data frame')}."]
    if unknown:
        commonest = ", ".join(f"{frame_id & ID_MASK:#x}" for frame_id, _ in log.unknown.most_common(5))
        notes.append(
            f"No DBC defines {count(unknown, 'frame')} of {count(len(log.unknown), 'id')}, "
            f"such as {commonest}."
        )
    if short.total():
        names = ", ".join(sorted(+short))
        notes.append(f"Skipped {count(short.total(), 'frame')} shorter than the DBC says, of {names}.")
    if log.skipped:
        notes.append(
            f"Skipped {count(log.skipped, 'entry', 'entries')} other than data frames: "
            "headers, remote and error frames, events or damaged lines."
        )
    return notes


def decode(samples: Samples, batches: Iterable[Frames], database: Database, options: ReadOptions) -> None:
    """Adds the signals of a log, named MESSAGE.SIGNAL, in the order of the DBC files."""
    log = Log(database)
    for frames in batches:
        log.take(frames)
        if log.frames and not options.dbc:
            break
    streams = log.finish()
    _check_database(samples, log, streams, options)
    samples.clock = Clock(origin=log.origin)
    samples.used.add("dbc")
    short, first_note = Counter[str](), len(samples.notes)
    for stream, prefix in zip(streams, _prefixes(streams), strict=True):
        message = stream.definition.message
        if len(rivals := database.find(stream.frame_id)) > 1:
            error = contradiction(*rivals[:2])
            samples.unreadable |= {f"{prefix}.{signal.name}": error for signal in message.signals}
        else:
            short[message.name] += _add_signals(samples, stream, prefix, log.tick, options)
    samples.notes[first_note:first_note] = [*_counts(log, short), *log.notes, *database.notes]
