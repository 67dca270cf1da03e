import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import duckdb
import numpy as np
import pytest

from engine.ladder.cells import is_outdated
from store import file as store_file
from store import reader, writer
from store.blobs import pack
from store.errors import StoreError, UserError
from store.file import StoreBusy, StoreFile
from store.records import Alarms, AuditEvent, Status
from store.snapshot import Snapshot as _Snapshot
from tests.commands import query
from tests.handmade import HERE, entity, make_store, run

Snapshot = partial(_Snapshot, is_outdated=is_outdated)
RESULT_COLUMNS = """run_id dataset entity detector tier scale threads device runtime seed host params status
reason auc_pr auc_roc vus_pr vus_roc anomaly_rate n_scored delay fit_s infer_s wps e2e_wps latency_p50_us
latency_p99_us latency_max_us noisy model_bytes memory_bytes cpu_ratio range_f1 affiliation_f1"""


@pytest.fixture
def file(tmp_path):
    return make_store(tmp_path / "it's [a] store*.duckdb", [run("hbos", run_id="abc1")])


@contextmanager
def held_by_another_program(path):
    code = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code, path], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        yield other


def test_the_public_views_have_their_columns_for_any_duckdb_user(file):
    with duckdb.connect(file.path, read_only=True) as connection:
        assert connection.table("results").columns == RESULT_COLUMNS.split()
        assert connection.table("audit_log").columns == ["logged_at", "run_id", "event", "detail"]


def test_a_run_comes_back_exactly_and_its_text_stays_text(file):
    written = run(
        "hbos", auc_pr=0.1 + 0.2, reason="'); DROP TABLE runs; -- ü\n", kind_auc_pr={"a'b": 0.5},
        alarms=(Alarms(1e-300, 0.001, None, (3, 2, 6, 0), 2, None, None, 3, 4, 5),), blobs={"graph": "x"},
    )  # fmt: skip
    written.add_to(file)
    found = reader.find_run(file, written.run.run_id)
    assert found.run == written.run
    assert [[found.fit], [found.artifact], [found.evaluation], [found.cost]] == [
        list(by_id.values()) for by_id in vars(written.records).values()
    ]


def test_nan_is_stored_as_null(file):
    run("hbos", run_id="nan", vus_pr=float("nan")).add_to(file)
    assert query(file.path, "SELECT vus_pr FROM results WHERE run_id = 'nan'") == [(None,)]


def test_a_finished_run_is_never_replaced_but_a_failed_one_is(file):
    run("hbos", run_id="abc1", auc_pr=0.9).add_to(file, [AuditEvent("fleet", "abc1", "ok", "")])
    run("hbos", run_id="f", status=Status.FAILED).add_to(file, [AuditEvent("fleet", "f", "failed", "")])
    run("hbos", run_id="f", auc_pr=0.7).add_to(file, [AuditEvent("fleet", "f", "ok", "")])
    assert query(file.path, "SELECT run_id, auc_pr FROM results ORDER BY 1") == [("abc1", 0.5), ("f", 0.7)]
    assert query(file.path, "SELECT event FROM audit_log") == [("failed",), ("ok",)]


def test_changed_data_or_code_supersedes_a_run(file):
    dataset = reader.catalogue(file).datasets["fleet"]
    writer.put_dataset(file, dataset, [replace(entity("a"), entity_hash="edited")], [])
    assert query(file.path, "FROM results") == []
    writer.put_dataset(file, dataset, [entity("a")], [])
    assert len(query(file.path, "FROM results")) == 1
    writer.put_versions(file, "fleet", HERE, {"hbos": "2"})
    assert query(file.path, "FROM results") == []
    assert query(file.path, "SELECT event FROM audit_log") == [("superseded",)]


def test_a_run_is_found_by_a_unique_prefix(file):
    run("hbos", run_id="abc2").add_to(file)
    assert reader.find_run(file, "abc2").run.run_id == "abc2"
    for prefix, message in (("abc", "Several"), ("%", "no run")):
        with pytest.raises(UserError, match=message):
            reader.find_run(file, prefix)


def test_forget_keeps_files_that_another_dataset_uses(tmp_path):
    blobs = StoreFile(tmp_path / "s").blobs
    blobs.folder.mkdir()
    own, shared = blobs.put(b"own"), blobs.put(b"shared")
    make_store(tmp_path / "s", [run("hbos", blobs={"graph": shared, "scores": own, "evil": "../s"})])
    file = make_store(tmp_path / "s", [run("hbos", dataset="b", blobs={"graph": shared})], dataset="b")
    assert writer.forget(file, "fleet") == 1
    assert (blobs.has(own), blobs.has(shared)) == (False, True)
    assert query(file.path, "SELECT dataset FROM results") == [("b",)]


def test_forget_spares_what_a_running_writer_has_put_and_what_is_older_than_the_store(file):
    file.blobs.folder.mkdir()
    older, orphan = file.blobs.put(b"of a store that was here before"), file.blobs.put(b"orphan")
    with file.writing() as connection:
        connection.execute(
            "INSERT INTO audit VALUES (make_timestamp(1_500_000_000_000_000), 'fleet', NULL, 'read', '')"
        )
    os.utime(file.blobs.folder / older, (1e9, 1e9))
    os.utime(file.blobs.folder / orphan, (1.6e9, 1.6e9))
    (file.blobs.folder / "notes.txt").write_text("mine")
    with file.blobs.leased():
        fresh = file.blobs.put(b"not yet committed")
        writer.forget(file, "fleet")
    assert {path.name for path in file.blobs.folder.iterdir()} == {older, fresh, "notes.txt"}


def test_a_forget_that_is_cut_short_can_be_repeated(file, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(file.blobs), "remove_unused", interrupt)
        writer.forget(file, "fleet")
    assert writer.forget(file, "fleet") == 1


def test_a_new_cost_becomes_that_of_every_run_of_its_artifact_under_that_cap(file):
    for name, threads in (("same", 1), ("wider", 2)):
        run("hbos", run_id=name, threads=threads, wps=5, artifact_id="abc1", scale=0.5).add_to(file)
    assert query(file.path, "SELECT run_id, wps FROM results") == [("abc1", 5), ("same", 5), ("wider", 5)]
    assert query(file.path, "SELECT DISTINCT cost_id FROM runs ORDER BY 1") == [("same",), ("wider",)]


@pytest.mark.parametrize("seed", range(4))
def test_a_store_with_any_block_overwritten_opens_or_is_explained(file, seed):
    sound, rng, explained = file.path.read_bytes(), np.random.default_rng(seed), 0
    for place in rng.choice(np.flatnonzero(np.frombuffer(sound, np.uint8)), 6):
        file.path.write_bytes(sound[:place] + rng.bytes(64) + sound[place + 64 :])
        try:
            Snapshot(StoreFile(file.path))
        except StoreError:
            explained += 1
    assert explained


def test_a_damaged_file_of_arrays_is_noticed_and_mended_by_writing_it_again(file):
    content = pack(np.arange(3), np.ones(2))
    file.blobs.folder.mkdir()
    name = file.blobs.put(content)
    (file.blobs.folder / name).write_bytes(content[:-1])
    with pytest.raises(StoreError, match="damaged"):
        file.blobs.arrays(name)
    file.blobs.put(content)
    assert [array.tolist() for array in file.blobs.arrays(name)] == [[0, 1, 2], [1, 1]]


def test_the_stamp_changes_only_with_the_store_and_a_snapshot_never(file):
    stamp, snapshot = file.stamp(), Snapshot(file)
    reader.audit(file)
    assert file.stamp() == stamp
    run("hbos", seed=1).add_to(file)
    assert file.stamp() != stamp
    assert len(snapshot.runs("fleet", HERE)) == 1


def foreign_database(path):
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE mine AS SELECT 1")


def newer_store(path):
    with make_store(path, []).writing() as connection:
        connection.execute("UPDATE ecolad_schema SET version = 99")


def store_without_its_tables(path):
    with make_store(path, []).writing() as connection:
        connection.execute("DROP TABLE datasets")


def truncated_store(path):
    make_store(path, [])
    os.truncate(path, 20_000)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("notes.csv", lambda path: path.write_text("a,b\n1,2\n"), "not an ecolad store"),
        ("other.duckdb", foreign_database, "not an ecolad store"),
        ("newer.duckdb", newer_store, "newer ecolad"),
        ("bare.duckdb", store_without_its_tables, "damaged"),
        ("cut.duckdb", truncated_store, "damaged"),
    ],
)
def test_an_unusable_file_is_explained_and_left_as_it_was(tmp_path, name, make, message):
    make(tmp_path / name)
    before, file = (tmp_path / name).read_bytes(), StoreFile(tmp_path / name)
    for use in (Snapshot, run("hbos").add_to):
        with pytest.raises(StoreError, match=message):
            use(file)
    assert file.path.read_bytes() == before


def test_a_store_held_by_another_program_is_waited_for(file):
    with held_by_another_program(file.path) as other:
        with pytest.raises(StoreBusy, match=r"held open by another program.*Close it"):
            Snapshot(StoreFile(file.path, patience_s=0.2))
        other.stdin.close()
        run("hbos").add_to(StoreFile(file.path, patience_s=30))
    assert len(query(file.path, "FROM results")) == 2


def test_a_later_migration_is_applied_on_opening(file, tmp_path, monkeypatch):
    script = tmp_path / "later.sql"
    script.write_text("CREATE TABLE later AS SELECT count(*) AS runs FROM runs")
    monkeypatch.setattr(store_file, "MIGRATIONS", [*store_file.MIGRATIONS, script])
    assert query(file.path, "FROM later") == [(1,)]
