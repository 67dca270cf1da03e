"""A fleet from its files to an exported monitor, which treats a sample alike wherever it runs."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import Study
from engine.data.source import ReadOptions, Source
from engine.runtime.monitor import Monitor
from engine.ship import files
from engine.ship.exported import open_export
from engine.ship.live import LiveScoring
from store.errors import UserError
from tests.commands import (
    engine,
    equal_scores,
    finish,
    query,
    start_engine,
    write_drive,
)

DETECTORS = ("zscore", "pca", "lof", "usad", "paano", "tracker")
BUDGET = "--max-false-alarms=30"
HEADER = "Time,Speed,RPM,Sway"


def write_fleet(folder, seeds):
    folder.mkdir(exist_ok=True)
    for name, seed in seeds.items():
        write_drive(folder / f"{name}.csv", 4000, seed, faults=())
    return folder


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Eight synthetic drives with injected faults, and an export of each detector under its name."""
    folder = tmp_path_factory.mktemp("fleet")
    write_fleet(folder / "drives", {f"d{at}": at for at in range(8)})
    cells = [f"--detectors={','.join(DETECTORS)}", "--tiers=cpu-1t", "--set=usad.steps=200,paano.steps=8"]
    assert finish(start_engine("run", "drives", "--fit=fleet", "--inject", *cells, cwd=folder)).status == 0
    for name, run_id in query(
        folder / "runs.duckdb", "SELECT detector, min(run_id) FROM results GROUP BY ALL"
    ):
        assert (
            engine("export", run_id, BUDGET, "--out", folder / name, "--db", folder / "runs.duckdb").status
            == 0
        )
    return folder


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def drive(rows=300, seed=50):
    """With a fault in Sway from row 150 to 190."""
    rng, time = np.random.default_rng(seed), np.arange(rows) / 10
    speed = 50 + 10 * np.sin(time)
    table = np.c_[time, speed, 40 * speed, np.cos(time)] + rng.normal(0, [0, 0.2, 8, 0.05], (rows, 4))
    table[150:190, 3] += 6
    return table


def as_text(table):
    return "\n".join(
        [HEADER, *(",".join("" if value != value else f"{value:.7g}" for value in row) for row in table)]
    )


@pytest.mark.parametrize("name", DETECTORS)
def test_the_answer_the_manifest_the_log_and_scoring_the_test_drives_give_the_same_figures(
    shipped, tmp_path, name
):
    study = Study(shipped / "runs.duckdb")
    answer = study.select(max_false_alarms=30)
    config, alarms = (
        next(each for each in answer.configs if each.detector == name),
        manifest_of(shipped / name)["alarms"],
    )
    for entity in config.runs:
        shutil.copy(shipped / "drives" / f"{entity}.csv", tmp_path)
    scored = engine("score", shipped / name, tmp_path, "--events", "--json").json
    figures = config.false_alarms, config.false_alarms_upper, config.healthy_hours
    assert (alarms["false_alarms"], alarms["false_alarms_upper"], alarms["healthy_hours"]) == pytest.approx(
        figures
    )
    assert (scored["alarms_per_hour"], scored["alarms_per_hour_upper"], scored["hours"]) == pytest.approx(
        figures
    )
    assert (alarms["caught_share"], alarms["readiness"]) == (config.caught_share, config.readiness)
    assert config.healthy_hours == pytest.approx(2 * 400 / 3600, rel=0.02)
    entries = study.alarms(answer, config).entries
    named = sum(entry.suspects[:1] == (entry.signal,) for entry in entries)
    caught, false = (
        sum(entry.outcome == outcome for entry in entries) for outcome in ("caught", "false alarm")
    )
    assert (caught, false, named / caught) == (
        config.events_caught,
        scored["alarms"],
        pytest.approx(config.named_share),
    )


def test_a_good_monitor_on_enough_unseen_drives_is_ready_and_only_then_is_it_to_ship(shipped):
    db = ("--db", shipped / "runs.duckdb")
    ready, unproven = engine("select", BUDGET, *db).out, engine("select", *db).out
    assert ("\nReady. Best" in ready, "To ship it" in ready, "--max-false-alarms 30" in ready) == (
        True,
        True,
        True,
    )
    assert ("Ready. Best" in unproven, "ship it" in unproven, "too short for this budget" in unproven) == (
        False,
        False,
        True,
    )


@pytest.mark.parametrize("seed", [100, 200])
def test_nothing_in_the_test_part_moves_a_threshold_or_a_debounce(shipped, tmp_path, seed):
    """Other rows, of another length and with other faults, take the place of the test drives."""
    folder = shutil.copytree(shipped / "drives", tmp_path / "drives")
    rng = np.random.default_rng(seed)
    for name in Study.inspect(folder, fit="fleet").recordings["test"]:
        path = write_drive(
            folder / f"{name}.csv", int(rng.integers(500, 3000)), int(rng.integers(99, 999)), faults=()
        )
        table = np.loadtxt(path, delimiter=",", skiprows=1) * [1, *rng.uniform(0.3, 3, 3), 1]
        np.savetxt(path, table, "%.6g", ",", header="Time,Speed [km/h],RPM,Sway,Label", comments="")
    Study(tmp_path / "s").run(
        folder, fit="fleet", inject=True, inject_seed=seed, detectors=["pca", "lof"], tiers="cpu-1t"
    )
    chosen = "[(point.threshold, point.debounce, point.budget) FOR point IN curve || alarms]"
    settings = (
        f"SELECT DISTINCT detector, {chosen} FROM run_figures WHERE detector IN ('pca', 'lof') ORDER BY 1"
    )
    assert query(tmp_path / "s", settings) == query(shipped / "runs.duckdb", settings)


@pytest.mark.parametrize("name", ["zscore", "lof", "usad", "tracker"])
def test_an_event_has_its_time_and_names_its_signal(shipped, tmp_path, name):
    table = drive()
    table[:, 0] += 7000
    (tmp_path / "new.csv").write_text(as_text(table))
    (recording,) = engine("score", shipped / name, tmp_path / "new.csv", "--events", "--json").json[
        "recordings"
    ]
    event = next(event for event in recording["events"] if event["start_s"] >= 15)
    assert (recording["name"], event["start_s"] < 18, event["signals"][0]) == ("new", True, "Sway")
    assert list(recording["beyond_training"])[:1] == ["Sway"]


@settings(max_examples=30)
@given(name=st.sampled_from(DETECTORS), seed=st.integers(0, 10_000))
def test_a_file_a_pipe_and_the_monitor_treat_bad_samples_alike(shipped, tmp_path_factory, name, seed):
    rng, table = np.random.default_rng(seed), drive()
    for _ in range(4):
        start = int(rng.integers(0, 290)) * bool(rng.integers(6))
        table[start : start + int(rng.choice([1, 3, 30])), rng.integers(1, 4)] = rng.choice(
            [np.nan, np.inf, -np.inf]
        )
    dropped = [
        row for start in rng.integers(20, 280, 2) for row in range(start, start + rng.choice([0, 4, 25]))
    ]
    path = tmp_path_factory.mktemp("bad") / "drive.csv"
    path.write_text(content := as_text(np.delete(table, [row for row in dropped if row < 299], axis=0)))
    (filed,) = files.score_files(open_export(shipped / name), Source(str(path)))
    live = list(LiveScoring(open_export(shipped / name), content.splitlines(), ReadOptions()))
    assert [result.score for *_, result in live] == equal_scores(
        [None if s != s else s for s in filed.scores.tolist()]
    )
    assert [result.alarm for *_, result in live] == filed.alarms.tolist()
    piped = LiveScoring(open_export(shipped / name), content.splitlines(), ReadOptions()).whole()
    for ours, theirs in ((piped.events, filed.events), (piped.outages, filed.outages)):
        assert [(e.start_row, e.end_s, e.signals[0]) for e in ours] == [
            (e.start_row, e.end_s, e.signals[0]) for e in theirs
        ]


def test_a_signal_that_dies_is_reported_and_never_scored_as_healthy(shipped, tmp_path):
    table = drive(140)
    table[100:, 2] = np.nan
    (tmp_path / "dead.csv").write_text(as_text(table))
    filed, piped = (
        engine("score", shipped / "pca", tmp_path / "dead.csv"),
        finish(start_engine("score", shipped / "pca"), as_text(table)),
    )
    for called in (filed, piped):
        assert [line.split(",")[2:] for line in called.out.splitlines()[111:]] == [["", "1"]] * 30
        assert "No value came for too long of RPM" in called.err
    table[:, 2] = np.nan
    (tmp_path / "dead.csv").write_text(as_text(table[:3]))
    engine("score", shipped / "pca", tmp_path / "dead.csv").refused("no values of the signal 'RPM'")
    never = finish(start_engine("score", shipped / "pca"), as_text(table[:3]))
    assert (never.status, "no values of the signal 'RPM'" in never.err, ",0\n" in never.out) == (
        2,
        True,
        False,
    )


def test_a_slow_signal_is_not_a_dead_one(tmp_path):
    table = drive(1200, seed=1)
    table[np.arange(1200) % 50 > 0, 2] = np.nan
    (tmp_path / "slow.csv").write_text(as_text(table))
    study = Study(tmp_path / "s")
    study.run(tmp_path / "slow.csv", inject=True, detectors="zscore", tiers="cpu-1t")
    assert study.export(study.select(), tmp_path / "model")["patience"] == [10, 98, 10]
    assert Study.score(tmp_path / "model", tmp_path / "slow.csv").recordings[0].missing == []


def test_the_exported_monitor_runs_by_itself_also_with_state(shipped, tmp_path):
    np.save(tmp_path / "rows.npy", drive()[:, 1:])
    script = "from monitor import Monitor; import json, numpy, sys; m = Monitor.load('.');"
    script += "print(json.dumps([m.step(row) for row in numpy.load(sys.argv[1])]), 'engine' in sys.modules)"
    out = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "rows.npy"], cwd=shipped / "tracker", text=True
    )
    results, monitor = json.loads(out.removesuffix("False\n")), Monitor.load(shipped / "tracker")
    assert results == json.loads(json.dumps([monitor.step(row) for row in drive()[:, 1:]]))
    assert [ready for ready, *_ in results] == [False] * 40 + [True] * 260
    assert next(signals for _, _, alarm, signals, _ in results[150:] if alarm) == ["Sway"]
    assert (
        subprocess.run(
            [sys.executable, "check.py", f"--out={tmp_path}/r.json"], cwd=shipped / "tracker"
        ).returncode
        == 0
    )


def test_hold_outs_and_alarm_masks_use_the_settling_rows(tmp_path):
    command = ("run", write_drive(tmp_path / "drive.csv"), "--detectors=tracker", "--tiers=cpu-1t")
    assert finish(start_engine(*command, cwd=tmp_path)).status == 0
    ((scored, alarms),) = query(tmp_path / "runs.duckdb", "SELECT n_scored, alarms[1] FROM run_figures")
    assert (scored, alarms["held_out_rows"], alarms["healthy_rows"]) == (
        600 - 40,
        90,
        600 - 40 - 6 * (10 + 40),
    )


def test_a_folder_names_all_files_that_lack_a_signal_or_goes_on_without_them(shipped, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.csv").write_text(
            as_text(drive()).replace("RPM", "RPM" if name == "b" else "Revs")
        )
    with pytest.raises(UserError, match=r"(?s)2 of 3 files.*a.csv has no values of the signal 'RPM'.*c.csv"):
        Study.score(shipped / "pca", tmp_path)
    events = Study.score(shipped / "pca", tmp_path, skip_bad=True)
    assert ([each.name for each in events.recordings], "Left out the file a.csv" in str(events)) == (
        ["b"],
        True,
    )
    engine("score", shipped / "pca", tmp_path).refused("--events")


def test_the_report_and_the_command_list_and_plot_the_alarms(shipped, tmp_path):
    db = ("--db", shipped / "runs.duckdb")
    listed = engine("alarms", "lof", BUDGET, "--json", *db).json
    assert (listed["label"], sum(entry["outcome"] != "false alarm" for entry in listed["entries"])) == (
        "lof (s = 0.25)",
        30,
    )
    assert "Faults caught against false alarms per hour" in engine("alarms", BUDGET, *db).out
    assert engine("report", BUDGET, "--out", tmp_path / "r.html", *db).status == 0
    page = (tmp_path / "r.html").read_text()
    assert ('class="answer ready"' in page, page.count("<figcaption>Score, ") >= 3, "(at fault" in page) == (
        True,
        True,
        True,
    )
