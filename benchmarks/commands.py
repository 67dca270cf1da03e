"""The runner's overhead per run, and every command, call and screen on long, wide and many recordings."""

import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.harness import Result, race, synthetic
from benchmarks.terminal import started
from engine import Study
from engine.detectors import registry

SIZES = ((24_000, 38), (240_000, 38), (6_000, 1000))
_DRIVES, _DRIVE_ROWS, _DRIVE_SIGNALS = 300, 2_000, 19
_FLEET = "--fit=fleet", "--inject"
_CELLS = "--detectors=observer,pca", "--tiers=cpu-1t"


def engine(folder: Path, *words: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "engine", *words], cwd=folder, capture_output=True, check=False
    )
    assert done.returncode in (0, 1), done.stderr  # 1 says that nothing is feasible.
    return time.perf_counter() - start


def first_value(folder: Path, query: str) -> float | str:
    with duckdb.connect(folder / "runs.duckdb", read_only=True) as connection:
        return connection.execute(query).fetchall()[0][0]


def overhead(folder: Path) -> Result:
    """Two tiers that use all cores, so that no fits overlap. Start-up and all imports count as overhead."""
    neural = [name for name in registry.DEFAULTS if not registry.find(name).refit]
    brief = [f"--set={name}.steps=10" for name in neural]
    seconds = engine(folder, "run", "demo", "--tiers=cpu-ref,cpu-mt", *brief)
    per_run = first_value(folder, f"SELECT ({seconds} - sum(fit_s + timed_s)) / count(*) FROM run_figures")
    (torch,) = race(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True))
    return Result(
        "Per run, outside fitting and timed scoring", "demo", float(per_run), "import torch", torch, 2
    )


def _write(path: Path, table: np.ndarray, **more: np.ndarray) -> None:
    columns = {"time": np.arange(len(table)) / 10} | {
        f"v{at}": column for at, column in enumerate(table.T.copy())
    }
    duckdb.connect().register("t", columns | more).table("t").write_csv(str(path))


def labelled_drive(folder: Path, rows: int, signals: int) -> list[str]:
    """Writes it, and gives the words that read it."""
    workload = synthetic(rows, signals)
    table = np.concatenate([workload.train.rows, workload.test.rows])
    labels = (np.arange(len(table)) % 1000 < 40) & (np.arange(len(table)) > rows)
    table[labels, 0] += 3
    _write(folder / "drive.csv", table, label=labels)
    return ["drive.csv"]


def short_drives(folder: Path) -> list[str]:
    (folder / "drives").mkdir()
    for at, table in enumerate(
        np.split(synthetic(_DRIVES * _DRIVE_ROWS, _DRIVE_SIGNALS).train.rows, _DRIVES)
    ):
        _write(folder / "drives" / f"{at}.csv", table)
    return ["drives", *_FLEET]


def commands(folder: Path, reading: list[str]) -> Iterator[tuple[str, float]]:
    for name, words in {
        "inspect": reading,
        "run": [*reading, "--name=own", *_CELLS],
        "run, resumed": _CELLS,
        "run, counting": [*_CELLS, "--targets=cortex-m4f"],
    }.items():
        yield name, engine(folder, name.partition(",")[0], *words)
    run_id = first_value(folder, "SELECT run_id FROM results WHERE detector = 'observer'")
    for command in (
        "select", "ladder", "sweep", "audit", "alarms", f"show {run_id} --scores --json",
        "report --out r.html", f"export {run_id} --c --out model",
        f"score model {shlex.quote(reading[0])} --events", "calibrate model",
    ):  # fmt: skip
        yield command.split()[0], engine(folder, *shlex.split(command))


def calls(folder: Path) -> Iterator[tuple[str, float]]:
    """Without the start of a process. The others are their commands, less that."""
    study = Study(folder / "runs.duckdb")
    answer = study.select()
    timed = {
        "select": study.select,
        "pareto": lambda: answer.pareto()._repr_html_(),
        "results": study.results,
        "alarms": lambda: study.alarms(answer),
    }
    return zip(timed, race(*timed.values(), rounds=1), strict=True)


def screens(folder: Path) -> Iterator[tuple[str, float]]:
    with started(str(folder), "-m", "ecolad_tui", f"--db={folder / 'runs.duckdb'}") as terminal:
        yield "Select, from the start", terminal.seconds_until(" feasible")
        yield from terminal.screens()


def everything(workload: str, write: Callable[[Path], list[str]]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for what, timings in (
            ("`engine` {}", partial(commands, reading=write(folder))),
            ("`Study` {}", calls),
            ("The app: {}", screens),
        ):
            yield from (Result(what.format(own), workload, seconds) for own, seconds in timings(folder))
        for command in ("search --trials=2 --detectors=observer", "forget own"):
            yield Result(f"`engine` {command.split()[0]}", workload, engine(folder, *command.split()))


def workloads(data: Path | None) -> dict[str, Callable[[Path], list[str]]]:
    found: dict[str, Callable[[Path], list[str]]] = {
        f"{2 * rows:,} × {signals:,}": partial(labelled_drive, rows=rows, signals=signals)
        for rows, signals in SIZES
    }
    found[f"{_DRIVES} drives"] = short_drives
    return found | ({"Leon": lambda _: [str(data / "vehicle" / "leon"), *_FLEET]} if data else {})


def run(data: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield overhead(Path(folder))
        for command in ("--help", "detectors"):
            yield Result(f"`engine {command}`", "", engine(Path(folder), command))
    for workload in workloads(data).items():
        yield from everything(*workload)
