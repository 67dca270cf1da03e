"""Calls the `engine` command as a user would, and makes small recordings for it."""

import csv
import io
import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest

from engine.cli.main import main
from store.file import StoreFile

PLUGIN = Path(__file__).parent / "assets" / "plugin"


@dataclass
class Called:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *words):
        """One line on stderr with these words, and exit status 2."""
        assert (self.status, self.out) == (2, ""), self
        assert self.err.count("\n") == 1, self.err
        for word in words:
            assert str(word) in self.err


def engine(*words):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main([str(word) for word in words])
    return Called(status, out.getvalue(), err.getvalue())


def start_engine(*words, **options):
    """In a process of its own, with the test detectors installed."""
    command = [sys.executable, "-m", "engine", *map(str, words)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env=plugin_environment(), **(pipes | options))


def plugin_environment():
    return os.environ | {"PYTHONPATH": str(PLUGIN)}


def finish(process, text=None):
    out, err = process.communicate(text, timeout=240)
    return Called(process.returncode, out, err)


def equal_scores(expected):
    """Compares like `pytest.approx`, where None stands for a row without a score."""
    return [score and pytest.approx(score, rel=1e-4, abs=1e-6) for score in expected]


def scores_in(table):
    return [float(row["score"]) if row["score"] else None for row in csv.DictReader(io.StringIO(table))]


def query(db, sql, *values):
    with StoreFile(db).reading() as connection:
        return connection.execute(sql, values).fetchall()


def as_if_idle(db):
    """Tests run side by side, and a timing that they disturb would count as missing."""
    with StoreFile(db).writing() as connection:
        connection.execute("UPDATE costs SET noisy = false")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_for(lambda: all(map(gone, processes)), seconds=10)


def write_drive(path, rows=1200, seed=0, faults=(700, 780, 860, 940, 1020, 1100), marked=True):
    """Three coupled synthetic signals at 10 Hz. A fault is ten rows of offset; `marked` labels them."""
    rng, time_s = np.random.default_rng(seed), np.arange(rows) / 10
    speed = 50 + 10 * np.sin(time_s)
    table = np.stack([speed, 40 * speed, np.cos(time_s)], axis=1) + rng.normal(0, [0.2, 8, 0.05], (rows, 3))
    labels = np.zeros(rows)
    for start in faults:
        table[start : start + 10, 2] += 4
        labels[start : start + 10] = marked
    header = "Time,Speed [km/h],RPM,Sway,Label"
    np.savetxt(path, np.c_[time_s, table, labels], fmt="%.6g", delimiter=",", header=header, comments="")
    return path
