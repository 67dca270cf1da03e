"""What a released ecolad wrote works unchanged: its stores, its exports and its plug-in example.

`released-1.tar.xz` was made by that release from `write_drive`'s synthetic rows, on a host called `Test CPU`.
"""

import gzip
import json
import os
import platform
import subprocess
import sys
import tarfile
from pathlib import Path

import duckdb
import pytest

from engine import Study
from engine.measure import host
from store import file as store_file
from store.errors import StoreError
from tests.commands import engine, equal_scores, query, scores_in

ASSETS = Path(__file__).parents[1] / "assets"
DB = "runs.duckdb"
RELEASED_COLUMNS = ", ".join(f"#{position}" for position in range(1, 33))
needs_two_cores = pytest.mark.skipif(
    host.this_host().cores < 2, reason="the store is of a host with two cores"
)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Its public views as they were, in a folder with the store, an export and a plug-in."""
    with tarfile.open(ASSETS / "released-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    with duckdb.connect(DB) as connection:
        connection.execute(
            "UPDATE datasets SET source = replace(source, '/tmp/released-1', ?)", [str(tmp_path)]
        )
        connection.execute(
            "UPDATE datasets SET files = [struct_update(files[1], path := ?)]", [str(tmp_path / "drive.csv")]
        )
    return views()


@pytest.fixture
def on_its_host(monkeypatch):
    monkeypatch.setattr(host, "_cpu_model", lambda: "Test CPU")
    monkeypatch.setattr(host, "cpu_quota", lambda *_: 2)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    host.this_host.cache_clear()
    yield
    host.this_host.cache_clear()


def views():
    with duckdb.connect(DB, read_only=True) as connection:
        return [
            connection.sql(sql).fetchall()
            for sql in (
                f"SELECT {RELEASED_COLUMNS} FROM results",
                "FROM audit_log",
                "SELECT run_id FROM runs",
            )
        ]


def test_the_demo_of_format_1_keeps_its_runs_and_takes_new_ones(tmp_path):
    db = tmp_path / DB
    db.write_bytes(gzip.decompress((ASSETS / "store-1.duckdb.gz").read_bytes()))
    assert engine("run", "--db", db, "--detectors=hbos", "--tiers=cpu-1t").status == 0
    stored = query(
        db, "SELECT detector, status, round(auc_pr, 3), n_scored FROM results WHERE detector != 'hbos'"
    )
    assert sorted(stored) == [("usad", "ok", 0.34, 39_993), ("zscore", "ok", 0.046, 40_000)]
    assert query(db, "SELECT count(*) FROM results") == [(3,)]


def test_every_run_id_figure_model_and_audit_event_is_kept(released):
    files = set(Path(f"{DB}.files").iterdir())
    before, answer = json.loads(Path("show.json").read_text()), json.loads(Path("select.json").read_text())
    after = engine("show", before["run_id"], "--json").json
    assert views() == released
    assert [len(view) for view in released] == [16, 117, 17]
    for old, new in zip(before.pop("alarms"), after["alarms"], strict=True):
        assert old.items() <= new.items()
    assert (before | {"command": after["command"]}).items() <= after.items()
    now = engine("select", "--tau=500", "--alarm-rate=0.001", "--json").json
    assert answer.keys() <= now.keys() and answer["question"].keys() <= now["question"].keys()
    # The other detectors have changed since, so their runs no longer rank.
    old, new = (next(c for c in each["configs"] if c["detector"] == "envelope") for each in (answer, now))
    assert (old | {"noisy": False}).items() <= new.items()
    assert {each["detector"] for each in now["configs"]} == {"envelope", "hbos"}
    named = (
        "SELECT unnest(map_values(blobs)) FROM (FROM fits UNION ALL BY NAME FROM artifacts UNION "
        "ALL BY NAME FROM evaluations)"
    )
    unnamed = {path.name for path in files} - {name for (name,) in query(DB, named)}
    assert len(unnamed) == 4, "only the training and test rows, of the drive as it is and as it was"


def test_an_upgrade_that_is_killed_or_fails_leaves_the_store_as_it_was(released, monkeypatch, tmp_path):
    killed = """
import os, store.file
def die(connection):
    connection.begin()
    yield
    os._exit(9)
store.file._transaction = store.file.contextmanager(die)
from engine import Study
Study().results()
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    broken = tmp_path / "broken.sql"
    broken.write_text(store_file.MIGRATIONS[1].read_text() + "SELECT error('cut short');")
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="cut short"):
        patch.setattr(store_file, "MIGRATIONS", [store_file.MIGRATIONS[0], broken])
        Study().results()
    with duckdb.connect(DB, read_only=True) as connection:
        assert connection.sql("FROM ecolad_schema").fetchall() == [(1,)]
    assert views() == released
    assert [row[:32] for row in Study().results().fetchall()] == released[0]


def test_a_read_only_store_is_read_without_being_changed(released, monkeypatch):
    before = Path(DB).read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert [row[:32] for row in Study().results().fetchall()] == released[0]
    assert engine("select").status == 0
    assert Path(DB).read_bytes() == before


@needs_two_cores
@pytest.mark.usefixtures("on_its_host")
def test_its_runs_gain_alarms_for_a_budget_with_no_new_fit_or_timing(released):
    figures = (
        "SELECT run_id, fit_s, wps, latency_p99_us, round(auc_pr, 6) FROM results WHERE detector "
        "= 'hbos' ORDER BY 1"
    )
    before = query(DB, figures)
    assert "need no new fit" in engine("select").out
    assert engine("run", "--detectors=hbos", "--json").json == {
        "runs": 0,
        "done_before": 5,
        "failed": 0,
        "renewed": 5,
    }
    assert query(DB, figures) == before
    hbos = next(each for each in Study().select().configs if each.detector == "hbos")
    assert (hbos.events_caught, hbos.healthy_hours) == (6, pytest.approx(54 / 3600, rel=0.2))
    fits = query(DB, "SELECT count(*) FROM fits")
    assert engine("run", "--detectors=hbos", "--scales=0.75", "--threads=1", "--json").json["runs"] == 1
    assert query(DB, "SELECT count(*) FROM fits") == fits


def test_its_models_are_exported_with_their_thresholds(released):
    old = json.loads(Path("model/manifest.json").read_text())
    new = engine("export", old["provenance"]["run_id"], "--alarm-rate=0.001", "--out=again", "--json").json
    assert old.keys() <= new.keys() and old["alarms"].keys() <= new["alarms"].keys()
    assert new["threshold"] == pytest.approx(old["threshold"], rel=1e-5)
    assert new["measured"] == old["measured"] | {"range_f1": None, "affiliation_f1": None}
    assert Path("again/model.onnx").read_bytes() == Path("model/model.onnx").read_bytes()
    assert (
        engine("export", old["provenance"]["run_id"], "--out=budgeted", "--json").json["alarms"][
            "events_caught"
        ]
        == 6
    )


def test_its_export_scores_and_calibrates_as_before(released):
    before, now = Path("scores.csv").read_text(), engine("score", "model", "drive.csv").out
    assert scores_in(now) == equal_scores(scores_in(before))
    assert [line.split(",")[:2] for line in now.split()] == [line.split(",")[:2] for line in before.split()]
    assert [line[-1] for line in now.split()].count("1") == pytest.approx(
        [line[-1] for line in before.split()].count("1"), abs=1
    )
    assert (
        len(engine("score", "model", "drive.csv", "--events", "--json").json["recordings"][0]["events"]) >= 6
    )
    assert subprocess.run([sys.executable, "check.py"], cwd="model").returncode == 0
    assert '[detectors."usad"]' in engine("calibrate", "model/result.json", "model").out


def test_its_plug_in_example_runs_conforms_and_exports(released):
    script = """
from engine import Study
from engine.testing import check_detector
check_detector("envelope", scales=[0.5], signals=[3])
study = Study("new.duckdb")
study.run("drive.csv", detectors="envelope", tiers="cpu-1t")
print(study.export(study.select(), "envelope-model")["measured"]["auc_pr"])
"""
    environment = os.environ | {"PYTHONPATH": str(Path("plugin").resolve())}
    found = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    ((before,),) = query(DB, "SELECT auc_pr FROM results WHERE detector = 'envelope'")
    assert float(found.stdout or "nan") == pytest.approx(before), found.stderr
