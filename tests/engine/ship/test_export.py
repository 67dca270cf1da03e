import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from engine.detectors import registry
from engine.detectors.spec import Runtime
from engine.results.profiles import load_ecu
from engine.runtime import scorer
from tests.commands import engine, equal_scores, finish, query, scores_in, start_engine, write_drive

REPLAY = """
import json, sys
import numpy as np
from scorer import Scorer
scorer = Scorer.load(".")
scores = [scorer.step(row) for row in np.load(sys.argv[1])] + scorer.end_segment()
print(json.dumps(scores[scorer.delay:]))
"""


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """A folder with a drive, its store, and an export of every built-in detector under its name."""
    folder = tmp_path_factory.mktemp("shipped")
    drive, db = write_drive(folder / "drive.csv"), folder / "runs.duckdb"
    brief = [f"--set={name}.steps=8" for name, d in registry.BUILT_IN.items() if Runtime.TORCH in d.runtimes]
    detectors = f"--detectors={','.join(registry.BUILT_IN)}"
    assert engine("run", drive, detectors, *brief, "--tiers=cpu-1t", "--db", db).status == 0
    for run_id, name in query(db, "SELECT run_id, detector FROM results"):
        assert engine("export", run_id, "--out", folder / name, "--db", db).status == 0
    table = np.loadtxt(drive, delimiter=",", skiprows=1)
    np.save(folder / "test.npy", table[600:, 1:4].astype(np.float32))
    return folder


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """Runs a Python that can import NumPy and ONNX Runtime and nothing else."""
    libraries = tmp_path_factory.mktemp("bare")
    for name in ("numpy", "onnxruntime"):
        (libraries / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
        bundled = (libraries / name).resolve().with_suffix(".libs")
        if bundled.exists():
            (libraries / bundled.name).symlink_to(bundled)

    def python(folder, *words):
        environment = os.environ | {"PYTHONPATH": str(libraries)}
        command = [sys.executable, "-S", *map(str, words)]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return python


@pytest.fixture
def copy(shipped, tmp_path):
    return shutil.copytree(shipped / "zscore", tmp_path / "copy")


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_an_export_reproduces_its_stored_scores_sample_by_sample(shipped, bare_python, name):
    run_id = manifest_of(shipped / name)["provenance"]["run_id"]
    stored = engine("show", run_id, "--scores", "--json", "--db", shipped / "runs.duckdb").json
    replayed = bare_python(shipped / name, "-c", REPLAY, shipped / "test.npy")
    assert json.loads(replayed.stdout) == equal_scores(stored["scores"])
    assert (shipped / name / "model.onnx").stat().st_size == stored["model_bytes"]
    assert manifest_of(shipped / name)["threshold"] == stored["curve"][0]["threshold"]


def test_an_export_holds_the_timed_code_and_no_local_path(shipped):
    assert (shipped / "usad" / "scorer.py").read_bytes() == Path(scorer.__file__).read_bytes()
    assert not any(
        str(shipped.parent).encode() in path.read_bytes() for path in (shipped / "usad").glob("*.*")
    )
    manifest = manifest_of(shipped / "usad")
    assert (manifest["signals"][0], manifest["rate_hz"]) == ({"name": "Speed", "unit": "km/h"}, 10)


def test_an_export_never_overwrites(shipped, copy):
    run_id = manifest_of(copy)["provenance"]["run_id"]
    engine("export", run_id, "--out", copy, "--db", shipped / "runs.duckdb").refused("already holds")


@pytest.mark.parametrize("name", ["zscore", "usad", "paano"])
def test_a_file_and_a_pipe_give_the_same_scores_across_a_gap(shipped, tmp_path, name):
    lines = (shipped / "drive.csv").read_text().splitlines()
    reordered = [",".join(np.array(line.split(","))[[3, 0, 2, 1]]) for line in lines[:300] + lines[600:900]]
    (tmp_path / "new.csv").write_text("\n".join(reordered))
    from_file = engine("score", shipped / name, tmp_path / "new.csv").out
    piped = finish(start_engine("score", shipped / name, "-"), "\r\n".join(reordered).replace(",", ";"))
    assert scores_in(piped.out) == equal_scores(scores_in(from_file))
    assert len(scores_in(from_file)) == 599


def test_alarms_mark_the_faults(shipped):
    scored = engine("score", shipped / "zscore", shipped / "drive.csv", "--json").json
    assert (scored["alarms"][705], scored["alarms"][760]) == (1, 0)


def test_a_piped_row_is_answered_before_the_next_arrives(shipped):
    process = start_engine("score", shipped / "pca")
    process.stdin.write("50,2000,0\n")
    process.stdin.flush()
    assert process.stdout.readline() == "row,time,score,alarm\n"
    assert process.stdout.readline().startswith("0,,")
    called = finish(process, "50,fast,0\n")
    assert (called.status, called.err) == (
        2,
        "engine: Line 2 on standard input: RPM is 'fast', not a number.\n",
    )


@pytest.mark.parametrize(("old", "new", "named"), [("RPM", "Revs", "RPM"), ("km/h", "mph", "mph")])
def test_a_recording_that_does_not_fit_the_model_names_the_signal(shipped, tmp_path, old, new, named):
    content = (shipped / "drive.csv").read_text().replace(old, new)
    (tmp_path / "new.csv").write_text(content)
    engine("score", shipped / "pca", tmp_path / "new.csv").refused(named)
    finish(start_engine("score", shipped / "pca", "-"), content[:200]).refused(named)


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json", "vectors.npz"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 100)])
def test_a_damaged_export_names_the_file(shipped, copy, bare_python, name, damage):
    damage(copy / name)
    engine("score", copy, shipped / "drive.csv").refused(name)
    checked = bare_python(copy, "check.py")
    assert (checked.returncode, name in checked.stderr, "Traceback" in checked.stderr) == (2, True, False)


def test_the_threshold_may_be_edited_but_not_the_window(shipped, copy):
    manifest = manifest_of(copy)
    (copy / "manifest.json").write_text(json.dumps(manifest | {"threshold": -1}))
    assert set(engine("score", copy, shipped / "drive.csv", "--json").json["alarms"]) == {1}
    (copy / "manifest.json").write_text(json.dumps(manifest | {"window": 2}))
    engine("score", copy, shipped / "drive.csv").refused("manifest.json", "edited")


def test_a_calibrated_profile_projects_what_the_board_measured(shipped, bare_python, tmp_path):
    result, profile = tmp_path / "result.json", tmp_path / "board.toml"
    assert bare_python(shipped / "paano", "check.py", "--out", result).returncode == 0
    assert engine("calibrate", result, "--out", profile).status == 0
    answer = engine("select", "--ecu", profile, "--db", shipped / "runs.duckdb", "--json").json
    (paano,) = (config for config in answer["configs"] if config["detector"] == "paano")
    board = json.loads(result.read_text())["on_board"]
    latency = board["latency_p99_us"]
    assert (paano["wps"], paano["latency_p99_us"]) == pytest.approx((board["wps"], latency), rel=1e-3)
    assert (load_ecu(profile).name, paano["projected"]) == ("board", True)

    engine("calibrate", result, "--provider=TensorrtExecutionProvider").refused("not with Tensorrt")
    result.write_text(json.dumps(json.loads(result.read_text()) | {"wrong_vectors": 3, "passed": False}))
    engine("calibrate", result).refused("3 of 600 test vectors")
    engine("calibrate", profile).refused("board.toml", "not a result")


def test_an_absent_provider_fails_and_does_not_fall_back(copy, bare_python):
    checked = bare_python(copy, "check.py", "--provider=TensorrtExecutionProvider")
    assert (checked.returncode, "has no TensorrtExecutionProvider" in checked.stderr) == (2, True)
    engine("calibrate", copy, "--provider=TensorrtExecutionProvider").refused("has no Tensorrt")


def test_the_check_fails_when_scores_differ(copy, bare_python):
    with np.load(copy / "vectors.npz") as vectors:
        np.savez(copy / "other.npz", **dict(vectors) | {"scores": vectors["scores"] * 1.001})
    (copy / "other.npz").replace(copy / "vectors.npz")
    manifest = manifest_of(copy)
    manifest["sha256"]["vectors.npz"] = scorer.hashlib.sha256((copy / "vectors.npz").read_bytes()).hexdigest()
    (copy / "manifest.json").write_text(json.dumps(manifest))
    checked = bare_python(copy, "check.py")
    assert (checked.returncode, checked.stdout.startswith("0 of 600")) == (1, True)


def test_test_vectors_keep_their_segments(tmp_path, bare_python):
    lines = write_drive(tmp_path / "all.csv").read_text().splitlines()
    (tmp_path / "gaps.csv").write_text("\n".join(lines[:900] + lines[950:1000] + lines[1100:]))
    db = ("--db", tmp_path / "s")
    engine("run", tmp_path / "gaps.csv", "--detectors=zscore", "--tiers=cpu-1t", *db)
    engine("export", query(db[1], "SELECT run_id FROM results")[0][0], "--out", tmp_path / "model", *db)
    assert len(np.load(tmp_path / "model" / "vectors.npz")["starts"]) == 3
    assert bare_python(tmp_path / "model", "check.py").stdout.startswith("525 of 525")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["0;50,5;2.010;0"], "both points and commas"),
        ([f"{at / 100};50;2000;0" for at in range(12)], "10 ms apart, and the model's are 100 ms"),
        ([f"{at * 10};50;2000;0" for at in range(12)], "10 s apart"),
    ],
)
def test_piped_rows_that_would_be_misread_are_refused(shipped, rows, cause):
    called = finish(start_engine("score", shipped / "pca"), "\n".join(["Time;Speed;RPM;Sway", *rows]))
    assert (called.status, cause in called.err) == (2, True)
