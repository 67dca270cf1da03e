"""ASAM MDF measurement files: decoded channels, logged CAN frames, or both."""

import logging
import mmap
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from engine.data.bus.decode import decode
from engine.data.bus.frames import EXTENDED, ID_MASK, Frames
from engine.data.bus.mdf_blocks import is_whole
from engine.data.files import scratch_file
from engine.data.model import Signal
from engine.data.samples import Clock, Samples
from engine.data.source import ReadOptions
from engine.text import count
from store.errors import UserError

_FRAME = "CAN_DataFrame"
_BUS_EVENTS = ("CAN_", "LIN_", "FLX_", "ETH_")


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is cut short, damaged or no MDF file.", "Copy it from the logger again.")


def _frames(mdf: Any, groups: list[int], skipped: int) -> Iterator[Frames]:
    for group in groups:
        logged = mdf.get(_FRAME, group=group)
        fields = {name.rpartition(".")[2]: logged.samples[name] for name in logged.samples.dtype.names}
        ids, data = fields["ID"].astype(np.int64), fields["DataBytes"].reshape(len(logged), -1)
        extended = (fields.get("IDE", ids >> 31) != 0) | (ids & ID_MASK > 0x7FF)
        lengths = np.minimum(
            fields["DataLength" if "DataLength" in fields else "DLC"].astype(np.int64), data.shape[1]
        )
        buses = fields.get("BusChannel", np.ones(len(ids))).astype(np.int64)
        ids = ids & ID_MASK | np.where(extended, EXTENDED, 0)
        yield Frames(logged.timestamps, buses, ids, lengths, data, skipped, mdf.header.start_time.timestamp())
        skipped = 0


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
        for channel in mdf.select(selection, ignore_value2text_conversions=True, copy_master=False):
            name = channel.name
            if uses[name] > 1:
                source = getattr(mdf.groups[group].channel_group, "acq_name", "") or f"group{group}"
                name = f"{source.replace('.', '_')}.{name}"
            taken[name] += 1
            name += f" #{taken[name]}" if taken[name] > 1 else ""
            if not timed or channel.samples.ndim != 1 or channel.samples.dtype.kind not in "biuf":
                samples.dropped[name] = "text or an array" if timed else "not recorded over time"
                continue
            if times is None:
                times = np.asarray(channel.timestamps, dtype=np.float64)
                if not (np.diff(times) >= 0).all():
                    raise UserError(
                        f"Time runs backwards in {samples.path}, in channel '{name}'.",
                        "Export each drive on its own.",
                    )
            values = channel.samples
            if (
                channel.invalidation_bits is not None
                and (invalid := np.asarray(channel.invalidation_bits)).any()
            ):
                values = np.where(invalid, np.nan, values)
                samples.notes.append(f"{name} is marked invalid in {count(int(invalid.sum()), 'sample')}.")
            samples.add(Signal(name, channel.unit or ""), values, times)


def _read(path: Path, mdf: Any, options: ReadOptions) -> Samples:
    samples = Samples(path, Clock(origin=mdf.header.start_time.timestamp()))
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
        decode(samples, _frames(mdf, logged, skipped), options)
    elif logged:
        samples.notes.append("The file also holds CAN frames, which --dbc would decode.")
    return samples


def read_mdf(path: Path, options: ReadOptions) -> Samples:
    from asammdf import MDF
    from asammdf.blocks.utils import MdfException

    logging.getLogger("asammdf").setLevel(logging.CRITICAL)
    with scratch_file(".mf4", copy_of=path) as copy:
        try:
            with copy.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if not is_whole(data):
                    raise _damaged(path)
            settings: dict[str, Any] = {"process_bus_logging": False, "temporary_folder": copy.parent}
            with MDF(copy, **settings) as mdf:
                return _read(path, mdf, options)
        except (MdfException, struct.error, ValueError, IndexError, KeyError) as error:
            raise _damaged(path) from error
