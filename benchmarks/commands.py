"""The runner's overhead per run, and every command at the usual size and at ten times the rows or signals."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.harness import Result, race, synthetic
from engine.detectors import registry

SIZES = ((24_000, 38), (240_000, 38), (24_000, 380))


def engine(folder: Path, *words: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "engine", *words], cwd=folder, capture_output=True, check=True)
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


def commands(folder: Path, rows: int, signals: int) -> dict[str, float]:
    workload = synthetic(rows, signals)
    table = np.concatenate([workload.train.rows, workload.test.rows])
    labels = (np.arange(len(table)) % 2000 < 40) & (np.arange(len(table)) > rows)
    columns = {f"s{at}": column for at, column in enumerate(table.T.copy())} | {"label": labels}
    duckdb.connect().register("t", columns).table("t").write_csv(str(folder / "drive.csv"))
    seconds = {"inspect": engine(folder, "inspect", "drive.csv")}
    seconds["run (one cell)"] = engine(folder, "run", "drive.csv", "--detectors=pca", "--tiers=cpu-1t")
    seconds["run (resumed)"] = engine(folder, "run", "--detectors=pca", "--tiers=cpu-1t")
    run_id = str(first_value(folder, "SELECT run_id FROM results"))
    for command in (
        "select", "ladder", "sweep", "audit", f"show {run_id} --scores --json", "report --out r.html",
        f"export {run_id} --out model", "score model drive.csv", "calibrate model", "forget drive",
    ):  # fmt: skip
        seconds[command.split()[0]] = engine(folder, *command.split())
    return seconds


def run(data: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield overhead(Path(folder))
        for command in ("--help", "detectors"):
            yield Result(f"`engine {command}`", "", engine(Path(folder), command))
    timings = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            timings.append(commands(Path(folder), *size))
    usual, longer, wider = timings
    for command, seconds in usual.items():
        growth = f"{longer[command]:.2f} s at 10× rows, {wider[command]:.2f} s at 10× signals"
        yield Result(f"`engine` {command}", "CSV, 2 × 24,000 × 38", seconds, remark=growth)
