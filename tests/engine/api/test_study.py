import doctest
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from engine import Study, UserError
from tests.commands import engine, write_drive

MANUAL = Path(__file__).parents[3] / "docs" / "python.md"
CHEAP = {"detectors": ["zscore", "pca"], "tiers": "cpu-1t"}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_manual_s_examples_run():
    result = doctest.testfile(
        str(MANUAL), module_relative=False, optionflags=doctest.ELLIPSIS, encoding="utf-8"
    )
    assert (result.failed, result.attempted > 15) == (0, True)


def test_frames_give_what_their_file_gives():
    path, study = write_drive(Path("file.csv")), Study()
    study.add(pd.read_csv(path), name="pandas")
    study.add(pl.read_csv(path), name="polars")
    study.add(path)
    study.run(**CHEAP)
    found = study.results().aggregate("detector, count(*), count(DISTINCT auc_pr)").order("1").fetchall()
    assert found == [("pca", 3, 1), ("zscore", 3, 1)]


def test_an_array_has_no_clock_so_tau_is_500():
    study = Study()
    study.add(np.random.default_rng(0).normal(size=(3000, 3)), name="array", inject=True)
    study.run(detectors="zscore", tiers="cpu-1t")
    answer = study.select()
    assert (answer.question.tau, answer.false_alarms_per) == (500, "1,000 rows")


def test_the_command_gives_the_same_answer():
    Study().run(write_drive(Path("drive.csv")), **CHEAP)
    answer = Study().select(threads=1, alarm_rate=0.01)
    found = engine("select", "--threads=1", "--alarm-rate=0.01", "--json").json
    assert (found["answer"], found["question"]["tau"]) == (answer.answer, 10)
    assert found["recommendation"]["runs"] == answer.recommendation.runs


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda study: study.run("demo", seeds=["a"]), "seeds="),
        (lambda study: study.run("demo", tiers="fast"), "tiers="),
        (lambda study: study.run("demo", detector="pca"), "detector"),
        (lambda study: study.add(np.zeros((50, 2))), "name"),
        (lambda study: study.add({"a": 1}, name="x"), "dict"),
        (lambda study: study.select(speed=3), "speed"),
    ],
)
def test_bad_input_names_the_keyword_and_makes_no_store(call, named):
    with pytest.raises(UserError, match=named):
        call(Study())
    assert not Path("runs.duckdb").exists()


def test_making_a_study_loads_no_runtime():
    code = "import sys; from engine import Study; Study(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "sklearn", "onnxruntime", "pandas", "scipy"} & set(loaded.split())
