"""Reading CAN logs beside a plain python-can and cantools loop, and how time and memory grow."""

import tempfile
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import can
import cantools
import numpy as np

from benchmarks.harness import Result, race
from engine import text
from engine.data.load import load
from engine.data.source import ReadOptions, Source

FORMATS = {"candump": ".log", "ASC": ".asc", "BLF": ".blf", "TRC": ".trc"}
FRAMES = 30_000


def synthetic_log(folder: Path) -> tuple[list[can.Message], Path]:
    """Ten ids at 100 Hz with random payloads, of which the DBC defines five with four signals each."""
    lines = ['VERSION ""']
    for frame_id in range(5):
        lines.append(f"BO_ {frame_id} M{frame_id}: 8 ECU")
        lines += [f' SG_ S{at} : {16 * at}|16@1+ (0.1,0) [0|0] "" ECU' for at in range(4)]
    (folder / "car.dbc").write_text("\n".join(lines) + "\n")
    rng = np.random.default_rng(0)
    frames = [
        can.Message(1.7e9 + at / 1000, at % 10, False, channel=0, data=rng.bytes(8)) for at in range(FRAMES)
    ]
    return frames, folder / "car.dbc"


def write_log(path: Path, frames: list[can.Message], repeats: int) -> None:
    times = [frame.timestamp for frame in frames]
    with can.Logger(path) as log:
        for repeat in range(repeats):
            for frame, time in zip(frames, times, strict=True):
                frame.timestamp = time + repeat * (times[-1] - times[0] + 0.001)
                log(frame)
    for frame, time in zip(frames, times, strict=True):
        frame.timestamp = time


def plain_loop(path: Path, dbc: Path) -> None:
    """Only decodes, and skips unknown ids at no cost, whereas our side also aligns and splits."""
    messages = {
        message.frame_id: message for message in cantools.database.load_file(dbc, strict=False).messages
    }
    series = defaultdict(list)
    with can.LogReader(path) as log:
        for frame in log:
            if message := messages.get(frame.arbitration_id):
                for name, value in message.decode(frame.data, decode_choices=False).items():
                    series[message.name, name].append((frame.timestamp, value))


def memory(source: Source) -> str:
    tracemalloc.start()
    (entity,) = load(source).entities
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    table = entity.train.rows.nbytes + entity.test.rows.nbytes
    return f"peak {text.size(peak)} for a table of {text.size(table)}"


def run(data: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if data:
            car = data / "vehicle" / "track-car"
            frames, dbc, workload = (
                list(can.LogReader(car / "drive.log"))[:FRAMES],
                car / "car.dbc",
                "track-car",
            )
        else:
            (frames, dbc), workload = synthetic_log(folder), "synthetic"
        for kind, suffix in FORMATS.items():
            small, large = (
                Source(str(folder / f"{size}{suffix}"), ReadOptions(dbc=(str(dbc),))) for size in ("1", "10")
            )
            write_log(Path(small.path), frames, 1)
            write_log(Path(large.path), frames, 10)
            ours, theirs, tenfold = race(
                partial(load, small), partial(plain_loop, Path(small.path), dbc), partial(load, large)
            )
            against = "python-can and cantools"
            yield Result(
                f"Read {kind}", f"{workload}, {FRAMES:,} frames", ours, against, theirs, 2, memory(small)
            )
            remark = f"{text.times(tenfold / ours)} the time; {memory(large)}"
            yield Result(f"Read {kind}", f"{workload}, {10 * FRAMES:,} frames", tenfold, remark=remark)
