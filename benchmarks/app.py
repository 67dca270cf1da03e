"""The app on synthetic stores of 100,000 runs, driven through a pseudo-terminal of 160 by 45 cells."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Result
from engine.detectors.registry import DEFAULTS
from engine.ladder.cells import NO_OVERRIDES
from engine.measure.alarms import ALARM_RATES
from engine.measure.host import this_host
from store.file import StoreFile
from store.records import Alarms, DatasetRecord, EntityRecord, Run, Status
from store.sql import insert

RUNS = 100_000
SHAPES = {
    "20 datasets × 25 entities × 200 configurations": (20, 25),
    "500 entities × 200 configurations": (1, 500),
    "25 entities × 4,000 configurations": (1, 25),
}
_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Ready")
Empty().run()
"""
_MULTIPLY = """
    CREATE TEMP TABLE template AS FROM runs;
    DELETE FROM runs;
    INSERT INTO runs SELECT template.* REPLACE (
        left(md5(e.entity_hash || c), 16) AS run_id, e.dataset AS dataset, e.name AS entity,
        e.entity_hash AS entity_hash, {detectors}[c // 4 % {count} + 1] AS detector,
        json_object('smooth', c // (4 * {count}) + 1) AS overrides, (c % 4 + 1) / 4 AS scale,
        ['cpu-1t', 'custom', 'custom', 'custom'][c % 4 + 1] AS tier,
        hash(c) % 500 / 1000 + hash(e.name, c) % 300 / 1000 AS auc_pr,
        10 ** (2 + hash(c, 1) % 500 / 100) AS wps, 10 ** (hash(c, 2) % 400 / 100) AS latency_p99_us
    ) FROM template, entities AS e, range({configs}) AS configs(c) ORDER BY e.dataset, c;
    INSERT INTO detector_versions SELECT DISTINCT dataset, host, detector, version FROM runs;
    INSERT INTO audit SELECT now(), dataset, run_id, 'ok', detector || ' on ' || entity FROM runs;
"""


def build(db: Path, datasets: int, entities: int) -> None:
    names, host = [f"fleet-{at}" for at in range(datasets)], this_host()
    alarms = tuple(Alarms(rate, 1.0, 5, 3.0, 2, 9, 9000) for rate in ALARM_RATES)
    template = Run(
        "", "", "", "", "", "1", NO_OVERRIDES, "{}", "", 1.0, 1, "cpu", "onnx", 0, host.name, host.cores,
        Status.OK, event_auc_pr=(0.5,) * 8, alarms=alarms, delay=0, fit_s=1.0, fit_threads=1,
        infer_s=0.1, e2e_wps=1e4, model_bytes=10**4, memory_bytes=10**5,
    )  # fmt: skip
    members = [
        EntityRecord(name, f"car-{at}", at, f"{name}/{at}/", "[]", "[]", 8, 0.02, 100.0, 10**4, 10**4, "", "")
        for name in names
        for at in range(entities)
    ]
    with StoreFile(db).writing() as connection:
        source = '{"path": "demo"}'
        insert(
            connection,
            "datasets",
            [DatasetRecord(n, source, "", "per-entity", "synthetic", 100) for n in names],
        )
        insert(connection, "entities", members)
        insert(connection, "runs", [template])
        configs = RUNS // len(members)
        connection.execute(_MULTIPLY.format(detectors=list(DEFAULTS), count=len(DEFAULTS), configs=configs))


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._since, self._output = descriptor, time.perf_counter(), b""

    def type(self, keys: str) -> None:
        self._since, self._output = time.perf_counter(), b""
        os.write(self._descriptor, keys.encode())

    def seconds_until(self, text: str) -> float:
        """From the start or the last key press until the terminal is sent this text."""
        while text.encode() not in self._output:
            if not self._read(30):
                raise TimeoutError(f"The app never showed {text!r}.")
        return time.perf_counter() - self._since

    def rest(self) -> None:
        while self._read(0.25):
            pass

    def _read(self, patience_s: float) -> bool:
        if ready := bool(select.select([self._descriptor], [], [], patience_s)[0]):
            self._output += os.read(self._descriptor, 1 << 20)
        return ready


@contextmanager
def _started(folder: str, *arguments: str) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 45, 160, 0, 0))
    environment = os.environ | {
        "XDG_STATE_HOME": folder,
        "TERM": "xterm-256color",
        "COLUMNS": "160",
        "LINES": "45",
    }
    terminal = Terminal(ours)
    process = subprocess.Popen(
        [sys.executable, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )
    try:
        yield terminal
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def _measure(folder: str, db: Path, shape: str) -> Iterator[Result]:
    empty, paint, first, redraws, echoes = [], [], [], [], []
    for last in (False, False, True):
        with _started(folder, "-c", _EMPTY_APP) as terminal:
            empty.append(terminal.seconds_until("Ready"))
        with _started(folder, "-m", "ecolad_tui", f"--db={db}") as terminal:
            paint.append(terminal.seconds_until("Thread "))
            first.append(terminal.seconds_until("Best: "))
            if last:
                terminal.rest()
                terminal.type("t")
                for rate in ("1k", "2k", "5k", "10k", "20k", "50k", "100k"):
                    terminal.rest()
                    terminal.type("\x1b[A")
                    terminal.seconds_until(f"{rate}/s = ")
                    redraws.append(terminal.seconds_until("configurations feasible"))
                terminal.type("\rt" + (typed := "7"))
                terminal.rest()
                # Each key is sent as soon as the last one shows, while its query is still running.
                for key in "77.77":
                    terminal.type(key)
                    echoes.append(terminal.seconds_until(typed := typed + key))
    median = statistics.median
    yield Result(
        "Start-up, to the first paint", shape, median(paint), "an empty Textual app", median(empty), 0.5
    )
    yield Result("Start-up, to the first answer", shape, median(first))
    yield Result("A new τ, to the redrawn table", shape, median(redraws), remark="aim: about 100 ms")
    yield Result("A key, to its echo during a query", shape, median(echoes))


def run(data: Path | None) -> Iterator[Result]:
    for shape, sizes in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            db = Path(folder, "runs.duckdb")
            build(db, *sizes)
            yield from _measure(folder, db, shape)
