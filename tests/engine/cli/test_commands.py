import subprocess
import sys

import pytest

from engine.cli.main import COMMANDS
from tests.commands import engine
from tests.handmade import make_store, run

LOADED = """
import contextlib, sys
from engine.cli.main import main
for words in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main(words.split())
print(sorted({"torch", "sklearn", "pyod", "onnxruntime"} & set(sys.modules)), file=sys.stderr)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_selection_and_help_import_nothing_heavy():
    make_store("runs.duckdb", [run("pca")])
    commands = ["select", "ladder", "sweep", "--help", *(f"{name} --help" for name in COMMANDS)]
    called = subprocess.run([sys.executable, "-c", LOADED, *commands], capture_output=True, text=True)
    assert called.stderr == "[]\n"


def test_select_json_has_the_public_keys_and_the_exit_status_says_if_anything_is_feasible():
    make_store("runs.duckdb", [run("pca", auc_pr=0.25, wps=1000, p99=50)])
    answer = engine("select", "--tau=2ms", "--json").json
    expected = {
        "detector": "pca", "scale": 1, "threads": 1, "runtime": "onnx", "verdict": "feasible",
        "reason": "2× headroom", "coverage": 1, "auc_pr": 0.25, "wps": 1000, "latency_p99_us": 50,
    }  # fmt: skip
    assert expected.items() <= answer["recommendation"].items()
    assert expected.items() <= answer["configs"][0].items()
    assert {"detector": "pca", "coverage": 1, "achievable_auc_pr": 0.25}.items() <= answer["detectors"][
        0
    ].items()
    assert answer["missing"] == 42
    too_fast = engine("select", "--tau=2k", "--json")
    assert (too_fast.status, too_fast.json["recommendation"]) == (1, None)


def test_missing_runs_of_another_host_give_the_command_to_run_there():
    make_store("runs.duckdb", [run("pca", host="Big iron")])
    engine("select", "--run-missing").refused("'--host=Big iron' --threads=1 --run-missing")


def test_a_name_cannot_drive_the_terminal():
    name = "[/s]\x1b[2J"
    make_store("runs.duckdb", [run("pca", dataset=name)], dataset=name)
    assert engine("select").out.startswith("[/s]\\x1b[2J at")


def test_detectors_shows_parameter_counts():
    zscore, usad = engine("detectors", "zscore", "usad", "--signals=3", "--json").json["detectors"]
    assert zscore["parameters"] is None
    assert usad["parameters"] > usad["parameters_by_scale"]["0.25"] > 0
