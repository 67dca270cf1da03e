"""`engine run` and the commands that read its store, on small synthetic drives."""

import json
import shlex
import shutil

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from engine.data import load
from engine.detectors import registry
from engine.measure.host import this_host
from store.file import StoreFile
from tests.commands import as_if_idle, engine, equal_scores, finish, query, start_engine, write_drive

ONE_CELL = ("--tiers", "cpu-1t")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    drive = write_drive(folder / "drive.csv")
    assert engine("run", drive, "--detectors", "hbos", "--db", folder / "runs.duckdb").status == 0
    as_if_idle(folder / "runs.duckdb")
    return folder


@pytest.fixture
def folder(finished, tmp_path, monkeypatch):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def column(name, where="true"):
    return [value for (value,) in query("runs.duckdb", f"SELECT {name} FROM results WHERE {where}")]


def shown(where):
    (run_id,) = column("run_id", where)
    return engine("show", run_id, "--scores", "--json").json


def test_the_ladder_is_stored_cheapest_first_with_consistent_figures(folder):
    rows = query(
        "runs.duckdb",
        "SELECT tier, params, n_scored, wps * infer_s, e2e_wps * (fit_s + infer_s) FROM results",
    )
    assert [(tier, json.loads(params)["bins"]) for tier, params, *_ in rows] == [
        ("cpu-1t", 8), ("cpu-lt", 15), ("cpu-mt", 22), ("cpu-ref", 30),
    ]  # fmt: skip
    assert all(list(row[2:]) == pytest.approx([600] * 3) for row in rows)
    in_order = "latency_p50_us <= latency_p99_us AND latency_p99_us <= latency_max_us"
    assert column(f"{in_order} AND cpu_ratio <= threads + 0.25 AND model_bytes > 0") == [True] * 4


def test_quality_is_that_of_the_stored_scores(folder):
    run = shown("tier = 'cpu-ref'")
    labels = np.loadtxt("drive.csv", delimiter=",", skiprows=1)[600:, -1]
    assert run["auc_pr"] == pytest.approx(average_precision_score(labels, run["scores"]))


def test_the_audit_log_has_the_scaling_the_threads_and_the_versions(folder):
    events = engine("audit", shown("tier = 'cpu-1t'")["run_id"][:6], "--json").json["events"]
    details = {event["event"]: event["detail"] for event in events}
    assert details["scaling"] == "bins (work): baseline 30, scaled 8, final 8"
    assert "requested 1" in details["threads"] and "onnxruntime 1" in details["threads"]
    assert "onnxruntime" in details["versions"]


def test_running_again_neither_reads_nor_runs_anything(finished, folder, monkeypatch):
    monkeypatch.setattr(load, "load", None)
    before = column("(run_id, infer_s)")
    for data in ([finished / "drive.csv"], []):
        assert engine("run", *data, "--detectors", "hbos", "--json").json == {
            "runs": 0,
            "done_before": 4,
            "failed": 0,
        }
    assert column("(run_id, infer_s)") == before


def test_a_dry_run_writes_nothing(folder):
    before = (folder / "runs.duckdb").read_bytes()
    assert engine("run", "demo", "--dry-run", "--json").json["runs"] == 4 * len(registry.DEFAULTS)
    assert engine("run", "demo", "--dry-run", "--db", "new.duckdb").status == 0
    assert (folder / "runs.duckdb").read_bytes() == before
    assert not list(folder.glob("new.duckdb*"))


@pytest.mark.skipif(this_host().cores < 2, reason="needs two cores")
def test_missing_runs_reuse_the_ladders_models_and_leave_nothing_missing(folder, monkeypatch):
    monkeypatch.setattr(registry, "DEFAULTS", ("hbos",))
    assert engine("select", "--json").json["missing"] >= 2
    answer = engine("select", "--tau", "500", "--threads", "1", "--run-missing", "--json").json
    assert (answer["missing"], answer["recommendation"]["detector"], len(answer["configs"])) == (0, "hbos", 4)
    ladder, custom = shown("tier = 'cpu-ref'"), shown("tier = 'custom' AND scale = 1")
    assert (custom["fit_s"], custom["scores"], custom["fit_threads"]) == (
        ladder["fit_s"],
        ladder["scores"],
        1,
    )


@pytest.mark.skipif(this_host().cores < 2, reason="it takes two caps")
def test_a_fit_on_more_threads_than_the_cap_gives_no_end_to_end_rate(folder):
    for cell in ("--tiers=cpu-ref", "--scales=1"):
        engine("run", "--detectors=lof", cell)
    assert column("e2e_wps IS NULL", "detector = 'lof' ORDER BY threads") == [True, False]


def test_one_model_is_fitted_once_per_cap_and_timed_once_for_all_its_scales_and_entities(folder):
    (folder / "tests").mkdir()
    for seed in (1, 2, 3):
        write_drive(folder / "tests" / f"{seed}.csv", seed=seed)
    write_drive(folder / "healthy.csv", seed=4, faults=())
    engine("run", "tests", "--train=healthy.csv", "--detectors=zscore", "--threads=1", "--db=own")
    counts = [
        query("own", f"SELECT count(*) FROM {name}")[0][0]
        for name in ("results", "fits", "artifacts", "evaluations")
    ]
    assert counts == [12, 1, 1, 3 + 1]
    assert query("own", "SELECT count(DISTINCT cost_id), count(DISTINCT evaluation_id) FROM runs") == [(1, 3)]


def test_retiming_replaces_the_costs_and_nothing_else(folder):
    kept, timed = "(run_id, auc_pr, fit_s)", "(run_id, latency_max_us, wps)"
    before = [set(column(kept)), set(column(timed)), query("runs.duckdb", "FROM fits")]
    assert engine("run", "--retime", "--threads=1", "--json").json["runs"] == 0
    assert [set(column(kept)), query("runs.duckdb", "FROM fits")] == before[::2]
    assert set(column(timed)) - before[1] == set(column(timed, "threads = 1"))


def test_a_disturbed_timing_is_missing_until_the_next_run_takes_it_again(folder):
    with StoreFile("runs.duckdb").writing() as connection:
        connection.execute("UPDATE costs SET noisy = true, latency_p99_us = 1e9")
    assert {each["verdict"] for each in engine("select", "--json").json["configs"]} == {"incomplete"}
    assert engine("run", "--detectors=hbos", "--json").json["renewed"] == 4
    assert {each["verdict"] for each in engine("select", "--json").json["configs"]} == {"feasible"}


def test_a_lost_folder_is_rebuilt_from_the_source_with_the_same_runs_and_costs(finished, folder):
    figures = "(run_id, auc_pr, model_bytes, CASE WHEN threads = 1 THEN wps END)"
    before, files = set(column(figures)), {path.name for path in (folder / "runs.duckdb.files").iterdir()}
    shutil.rmtree(folder / "runs.duckdb.files")
    assert engine("run", "--detectors=hbos", "--json").json["renewed"] == 4
    assert (set(column(figures)), {path.name for path in (folder / "runs.duckdb.files").iterdir()}) == (
        before,
        files,
    )
    assert engine("export", column("run_id")[0], "--out", "model").status == 0


def test_a_backend_is_added_in_one_file_and_reuses_the_fit(folder):
    assert finish(start_engine("run", "--detectors=hbos", "--runtimes=doubled", *ONE_CELL)).status == 0
    plain, doubled = (shown(f"tier = 'cpu-1t' AND runtime = '{name}'") for name in ("onnx", "doubled"))
    assert (doubled["fit_s"], doubled["model_bytes"]) == (plain["fit_s"], plain["model_bytes"] + 1)
    assert doubled["scores"] == [2 * score for score in plain["scores"]]
    assert "hbos doubled" in finish(start_engine("select")).out
    finish(start_engine("export", doubled["run_id"], "--out=model")).refused("cannot be exported")


def test_the_command_of_a_run_reproduces_its_scores(folder):
    engine("run", "drive.csv", "--name=a b", "--split=0.4", "--exclude=RPM", "--detectors=iforest",
           "--seeds=3", "--set=iforest.trees=20", "--scales=0.6")  # fmt: skip
    run = shown("detector = 'iforest'")
    assert engine(*shlex.split(run["command"])[1:]).status == 0
    assert (
        engine("show", run["run_id"], "--db=again.duckdb", "--scores", "--json").json["scores"]
        == run["scores"]
    )


def test_new_labels_supersede_the_runs_but_change_no_score_and_no_threshold(folder):
    engine("run", "drive.csv", "--detectors=hbos", *ONE_CELL)
    before = shown("tier = 'cpu-1t'")
    write_drive(folder / "drive.csv", marked=False)
    assert "drive.csv has changed since it was read" in engine("select").out
    assert "superseded" in engine("run", "--dry-run").err
    assert "superseded" in engine("run", "--detectors=hbos", *ONE_CELL).err
    after = shown("true")
    assert after["run_id"] != before["run_id"]
    assert after["scores"] == before["scores"]
    assert [a["threshold"] for a in after["alarms"]] == [a["threshold"] for a in before["alarms"]]
    assert (after["status"], after["auc_pr"], after["wps"] > 0) == ("ok", None, True)
    assert after["reason"].startswith("no quality")
    engine("show", before["run_id"]).refused("superseded")
    assert engine("audit", before["run_id"], "--json").json["events"]


def test_another_file_of_the_same_name_does_not_replace_a_dataset(folder):
    write_drive(folder / "drive.csv", seed=1)
    engine("run", "drive.csv").refused("holds other data", "--name")


def test_after_its_source_has_moved_a_dataset_runs_from_the_stores_copy(folder):
    engine("run", "drive.csv", "--detectors=hbos", *ONE_CELL)
    (folder / "drive.csv").unlink()
    called = engine("run", "--detectors=zscore", *ONE_CELL)
    assert (called.status, "has moved" in called.err) == (0, True)
    shutil.rmtree(folder / "runs.duckdb.files")
    engine("run").refused("drive.csv", "missing too")


def test_a_store_without_its_folder_still_selects_and_reports(folder):
    shutil.rmtree(folder / "runs.duckdb.files")
    for command in (["select"], ["ladder"], ["sweep"], ["report", "--out", "r.html"]):
        assert engine(*command).status == 0
    engine("export", column("run_id")[0], "--out", "x").refused("runs.duckdb.files", "missing")


def test_a_test_part_shorter_than_the_window_is_skipped_and_one_as_long_has_one_window(folder):
    write_drive(folder / "train.csv", 100, faults=())
    (folder / "short").mkdir()
    for rows in (11, 12, 13):
        write_drive(folder / "short" / f"{rows}.csv", rows, faults=())
    called = engine(
        "run", "short", "--train=train.csv", "--detectors=usad", "--set=usad.steps=2", "--scales=1"
    )
    assert called.status == 0
    assert column("(entity, status, n_scored)", "dataset = 'short'") == [
        ("11", "skipped", None), ("12", "ok", 1), ("13", "ok", 2),
    ]  # fmt: skip
    assert "12 rows" in column("reason", "entity = '11'")[0]
    assert [score is None for score in shown("entity = '13'")["scores"]] == [True] * 11 + [False] * 2


def test_three_runtimes_measure_one_fit_and_each_has_its_own_scores(folder):
    runtimes = ("onnx", "onnx-int8", "torch")
    engine("run", "--detectors=usad", "--set=usad.steps=40", f"--runtimes={','.join(runtimes)}", *ONE_CELL)
    onnx, int8, torch = (shown(f"detector = 'usad' AND runtime = '{runtime}'") for runtime in runtimes)
    assert onnx["fit_s"] == int8["fit_s"] == torch["fit_s"]
    assert torch["scores"] == equal_scores(onnx["scores"])
    assert int8["scores"] != onnx["scores"]
    assert int8["alarms"][0]["threshold"] != onnx["alarms"][0]["threshold"]


def test_pyod_detectors_run_as_they_are_unless_their_scores_depend_on_the_batch(folder):
    engine("run", "--detectors=pyod:KNN,pyod:ECOD", "--set=pyod:KNN.n_neighbors=3", *ONE_CELL)
    assert sorted(column("(detector, status)", "runtime = 'pyod'")) == [
        ("pyod:ECOD", "skipped"),
        ("pyod:KNN", "ok"),
    ]
    assert shown("detector = 'pyod:KNN'")["auc_pr"] > 0.9


def test_a_signal_that_moves_only_in_held_out_rows_does_not_blind_the_threshold(folder):
    table = np.loadtxt("drive.csv", delimiter=",", skiprows=1)
    fan = 3000.0 * ((np.arange(1200) // 50) == 11)
    np.savetxt("fan, on.csv", np.c_[table, fan], delimiter=",", header="Time,a,b,c,Label,Fan", comments="")
    engine("run", "fan, on.csv", "--entities=fan, on", "--detectors=zscore", *ONE_CELL)
    assert [alarm["caught"] for alarm in shown("detector = 'zscore'")["alarms"]] == [6, 6, 6]


def test_faults_in_the_training_part_are_pointed_out(folder):
    assert (
        "labelled as faulty, learnt as normal"
        in engine("run", "drive.csv", "--split=0.7", "--name=late", "--dry-run").err
    )


def test_forget_removes_the_runs_and_their_files_also_of_earlier_readings(finished, folder):
    engine("run", finished / "drive.csv", "--split=0.4", "--detectors=zscore", *ONE_CELL)
    assert engine("forget", "drive").out == "Forgot drive and its 5 runs.\n"
    assert column("run_id") == list((folder / "runs.duckdb.files").iterdir()) == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run nothing.csv", ["nothing.csv"]),
        ("run demo --detectors hbso", ["Unknown detector", "hbos?"]),
        ("run demo --set hbos.buckets=3", ["no parameter 'buckets'", "bins"]),
        ("run demo --set hbos.bins=2.5", ["whole number"]),
        ("run demo --set hbos.bins", ["DETECTOR.PARAMETER=VALUE"]),
        ("run demo --detectors pca --set hbos.bins=3", ["--detectors"]),
        ("run demo --detectors pyod:Nothing", ["pyod has no detector"]),
        ("run demo --detectors hbos --runtimes torch", ["no runtime torch"]),
        ("run demo --threads 9999", ["9999 threads", "cores"]),
        ("run demo --scales 0", ["above 0"]),
        ("run demo --scales 1 --tiers cpu-1t", ["--tiers"]),
        ("run demo --tiers custom", ["cpu-1t"]),
        ("run demo --seeds=-1", ["Seeds"]),
        ("run demo --entities truck", ["no entity 'truck'"]),
        ("run demo --timeout 0", ["--timeout"]),
        ("run --inject", ["need a file"]),
        ("run demo --db drive.csv", ["not an ecolad store"]),
        ("run demo --db nowhere/runs.duckdb", ["no folder"]),
        ("select --db none.duckdb", ["no store"]),
        ("select --tau 0 --run-missing", ["above 0"]),
        ("select --tau=-1", ["above 0"]),
        ("select --threads 0", ["at least 1"]),
        ("select --dataset other", ["no dataset", "drive"]),
        ("select --min-coverage 90", ["--min-coverage"]),
        ("select --ecu none.toml", ["none.toml"]),
        ("show ffff", ["no run"]),
        ("audit ffff", ["no run"]),
        ("forget other", ["no dataset"]),
        ("report --out r.pdf", [".html"]),
        ("select --max-false-alarms 0", ["--max-false-alarms", "above 0"]),
        ("run drive.csv --fit fleet --name f", ["at least 4 recordings", "is 1", "--fit pooled"]),
        ("run --dataset other", ["no dataset", "drive"]),
        ("run demo --runtimes c++", ["Unknown runtime", "onnx-int8"]),
        ("frobnicate", ["invalid choice"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_store_as_it_was(folder, command, words):
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    engine(*command.split()).refused(*words)
    assert {path: path.read_bytes() for path in before} == before
    assert len(list((folder / "runs.duckdb.files").iterdir())) == sum(
        "files" in p.parent.name for p in before
    )
