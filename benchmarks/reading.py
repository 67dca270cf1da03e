"""Reading CAN logs beside a plain python-can and cantools loop, and how time and memory grow.

`python -m benchmarks.reading [FORMAT...]` reads an hour of a busy bus, which takes minutes per format.
"""

import sys
import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import can
import cantools
import numpy as np

from benchmarks.harness import Result, race
from engine import text
from engine.data.load import load
from engine.data.source import ReadOptions, Source

FORMATS = {"candump": ".log", "ASC": ".asc", "BLF": ".blf", "TRC": ".trc", "CSV": ".csv"}
FRAMES, HOUR_FRAMES = 30_000, 7_200_000


def synthetic_log(folder: Path) -> tuple[list[can.Message], Path]:
    """Ten ids at 200 Hz with random payloads, of which the DBC defines five with four signals each."""
    lines = ['VERSION ""']
    for frame_id in range(5):
        lines.append(f"BO_ {frame_id} M{frame_id}: 8 ECU")
        lines += [f' SG_ S{at} : {16 * at}|16@1+ (0.1,0) [0|0] "" ECU' for at in range(4)]
    (folder / "car.dbc").write_text("\n".join(lines) + "\n")
    rng = np.random.default_rng(0)
    frames = [
        can.Message(1.7e9 + at / 2000, at % 10, False, channel=0, data=rng.bytes(8)) for at in range(FRAMES)
    ]
    return frames, folder / "car.dbc"


def write_log(path: Path, frames: list[can.Message], repeats: int) -> None:
    times = [frame.timestamp for frame in frames]
    span = (times[-1] - times[0]) * len(times) / (len(times) - 1)
    with can.Logger(path) as log:
        for repeat in range(repeats):
            for frame, first in zip(frames, times, strict=True):
                frame.timestamp = first + repeat * span
                log(frame)
    for frame, first in zip(frames, times, strict=True):
        frame.timestamp = first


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
            against, target = "python-can and cantools", 2 if kind == "candump" else 1
            yield Result(
                f"Read {kind}", f"{workload}, {FRAMES:,} frames", ours, against, theirs, target, memory(small)
            )
            remark = f"{text.times(tenfold / ours)} the time; {memory(large)}"
            yield Result(f"Read {kind}", f"{workload}, {10 * FRAMES:,} frames", tenfold, remark=remark)


def _cost(call: Callable[[], object]) -> tuple[float, str]:
    """CPU seconds, and the whole process's peak memory. Unlike `ru_maxrss`, VmHWM is not inherited."""
    start = time.process_time()
    call()
    peak_kb = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return time.process_time() - start, text.size(int(peak_kb) * 1024)


def an_hour(kinds: list[str]) -> None:
    for kind in kinds:
        with tempfile.TemporaryDirectory() as name:
            frames, dbc = synthetic_log(Path(name))
            write_log(path := Path(name, f"hour{FORMATS[kind]}"), frames, HOUR_FRAMES // FRAMES)
            ours = partial(load, Source(str(path), ReadOptions(dbc=(str(dbc),))))
            for side, call in (("ours", ours), ("plain loop", partial(plain_loop, path, dbc))):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    seconds, peak = fresh.submit(_cost, call).result()
                print(f"{kind}, {side}: {seconds:.1f} s of CPU, {peak}", flush=True)


if __name__ == "__main__":
    an_hour(sys.argv[1:] or list(FORMATS))
