"""ASAM MDF measurement files: decoded channels, logged CAN frames, or both."""

import logging
import mmap
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from engine.data.bus.database import Database
from engine.data.bus.decode import decode
from engine.data.bus.frames import EXTENDED, ID_MASK, LARGEST_STANDARD_ID, Frames
from engine.data.bus.mdf_blocks import is_whole
from engine.data.bus.mdf_values import physical
from engine.data.clock_repair import in_order_mask, stepped_back
from engine.data.files import is_zipped, nameless_copy, path_to
from engine.data.model import Signal
from engine.data.samples import Clock, Samples, Seconds
from engine.data.source import ReadOptions
from engine.text import count
from store.errors import UserError

_FRAME = "CAN_DataFrame"
_BATCH = 1 << 17
_UNFINALISED_FLAGS, _IDENTIFICATION = 60, 64
_BUS_EVENTS = ("CAN_", "LIN_", "FLX_", "ETH_")


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is cut short, damaged or no MDF file.", "Copy it from the logger again.")


def _origin(mdf: Any) -> float:
    """A local time counts as UTC, as every date without a zone does, wherever the file is read."""
    start = mdf.header.start_time
    if mdf.version < "4" and not getattr(mdf.header, "abs_time", 0):
        start = start.astimezone().replace(tzinfo=None)  # asammdf took it for this host's time.
    return float((start if start.tzinfo else start.replace(tzinfo=UTC)).timestamp())


def _frames(mdf: Any, groups: list[int], skipped: int) -> Iterator[Frames]:
    for group in groups:
        for start in range(0, mdf.groups[group].channel_group.cycles_nr, _BATCH):
            logged = mdf.get(_FRAME, group=group, record_offset=start, record_count=_BATCH)
            records, times = logged.samples, logged.timestamps
            fields = {name.rpartition(".")[2]: records[name] for name in records.dtype.names}
            ids, data = fields["ID"].astype(np.int64), fields["DataBytes"].reshape(len(records), -1)
            extended = (fields.get("IDE", ids >> 31) != 0) | (ids & ID_MASK > LARGEST_STANDARD_ID)
            lengths = np.minimum(
                fields["DataLength" if "DataLength" in fields else "DLC"].astype(np.int64), data.shape[1]
            )
            buses = fields.get("BusChannel", np.ones(len(ids))).astype(np.int64)
            ids = ids & ID_MASK | np.where(extended, EXTENDED, 0)
            yield Frames(times, buses, ids, lengths, data, skipped, _origin(mdf))
            skipped = 0


def _in_order(samples: Samples, times: Seconds, name: str) -> NDArray[np.bool_] | slice:
    if (np.diff(times) >= 0).all():
        return slice(None)
    if (keep := in_order_mask(times)) is None:
        raise UserError(
            f"Time runs backwards in {samples.path}, in channel '{name}'.", "Export each drive on its own."
        )
    samples.note(f"{stepped_back(times, keep, 'sample')}.")
    return keep


def _add_channels(samples: Samples, mdf: Any, groups: list[int]) -> None:
    wanted = {
        group: [at for at in range(len(mdf.groups[group].channels)) if at != mdf.masters_db.get(group)]
        for group in groups
    }
    uses = Counter(mdf.groups[group].channels[at].name for group, places in wanted.items() for at in places)
    taken: Counter[str] = Counter()
    for group, places in wanted.items():
        master = mdf.groups[group].channels[mdf.masters_db[group]] if group in mdf.masters_db else None
        timed = master is not None and getattr(master, "sync_type", 1) == 1
        selection = [(None, group, at) for at in places]
        times = None
        for channel in mdf.select(selection, raw=True, copy_master=False):
            name = channel.name
            values, absent = physical(channel)
            if uses[name] > 1:
                source = getattr(mdf.groups[group].channel_group, "acq_name", "") or f"group{group}"
                name = f"{source.replace('.', '_')}.{name}"
            taken[name] += 1
            name += f" #{taken[name]}" if taken[name] > 1 else ""
            if not timed or values.ndim != 1 or values.dtype.kind not in "biuf":
                samples.dropped[name] = "text or an array" if timed else "not recorded over time"
                continue
            if times is None:
                times = np.asarray(channel.timestamps, dtype=np.float64)
                times = times[keep := _in_order(samples, times, name)]
            if absent:
                samples.notes.append(f"{name} is 'not available' in {count(absent, 'sample')}.")
            if (
                channel.invalidation_bits is not None
                and (invalid := np.asarray(channel.invalidation_bits)).any()
            ):
                values = np.where(invalid, np.nan, values)
                samples.notes.append(f"{name} is marked invalid in {count(int(invalid.sum()), 'sample')}.")
            samples.add(Signal(name, channel.unit or ""), values[keep], times)


def _read(path: Path, mdf: Any, options: ReadOptions) -> Samples:
    samples = Samples(path, Clock(origin=_origin(mdf)))
    logged, decoded, skipped = [], [], 0
    for index, group in enumerate(mdf.groups):
        names = [channel.name for channel in group.channels]
        if not group.channel_group.cycles_nr or not names:
            continue
        if _FRAME in names:
            logged.append(index)
        elif any(name.startswith(_BUS_EVENTS) and f"{name}.BusChannel" in names for name in names):
            skipped += group.channel_group.cycles_nr
        else:
            decoded.append(index)
    _add_channels(samples, mdf, decoded)
    if logged and (options.dbc or not samples.channels):
        decode(samples, _frames(mdf, logged, skipped), Database(options.dbc), options)
    elif logged:
        samples.notes.append("The file also holds CAN frames, which --dbc would decode.")
    return samples


def _nameless_file(**_: object) -> IO[bytes]:
    file: Any = tempfile.TemporaryFile()  # noqa: SIM115
    if not isinstance(file.name, str):
        file.raw.name = path_to(file)
    return file  # type: ignore[no-any-return]


@contextmanager
def _without_named_files() -> Iterator[None]:
    """asammdf sorts a logger's records into a named file, which a killed process would leave behind."""
    from unittest.mock import patch

    with (
        patch("asammdf.blocks.mdf_v3.NamedTemporaryFile", _nameless_file, create=True),
        patch("asammdf.blocks.mdf_v4.NamedTemporaryFile", _nameless_file, create=True),
    ):
        yield


def read_mdf(path: Path, options: ReadOptions) -> Samples:
    from asammdf import MDF
    from asammdf.blocks.utils import MdfException

    logging.getLogger("asammdf").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        # asammdf finalises a file by writing to it, so it would make a copy of its own.
        copied = is_zipped(path) or any(file.read(_IDENTIFICATION)[_UNFINALISED_FLAGS:])
        file = stack.enter_context(nameless_copy(path)) if copied else file
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if not is_whole(data):
                    raise _damaged(path)
            stack.enter_context(_without_named_files())
            source: Any = getattr(file, "file", file)  # Windows wraps a temporary file.
            settings: dict[str, Any] = {"process_bus_logging": False}
            with MDF(source, **settings) as mdf:
                return _read(path, mdf, options)
        except (MdfException, struct.error, ValueError, LookupError, TypeError, OverflowError) as error:
            raise _damaged(path) from error
