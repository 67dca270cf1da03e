"""A real Dask scheduler and worker processes, on loopback."""

import json
import subprocess
import sys

import psutil
import pytest

from engine.measure.host import this_host
from store.file import StoreFile
from tests.commands import all_gone, engine, finish, query, start_engine, wait_for, write_drive

pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    elsewhere, processes = tmp_path / "elsewhere", []
    elsewhere.mkdir()

    def dask(*words, prefix=()):
        command = [*prefix, sys.executable, "-m", "dask", *words, "--host=127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0", "--scheduler-file=scheduler.json"]
        processes.append(subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL))
        return processes[-1]

    dask("scheduler", "--port=0")
    about = elsewhere / "scheduler.json"
    address = json.loads(wait_for(lambda: about.exists() and about.read_text()))["address"]

    def add_workers(count, prefix=()):
        import distributed

        with distributed.Client(address, set_as_default=False) as client:
            wanted = len(client.nthreads()) + count
            workers = [dask("worker", "--no-nanny", "--nthreads=1", prefix=prefix) for _ in range(count)]
            client.wait_for_workers(wanted, timeout=90)
        return workers

    yield address, add_workers, processes[0]
    for process in processes:
        process.kill()
        process.wait()


def test_a_lost_workers_cells_run_elsewhere_and_none_is_stored_twice(cluster, tmp_path):
    address, add_workers, _ = cluster
    doomed, survivor = (psutil.Process(worker.pid) for worker in add_workers(2))
    drive, db = write_drive(tmp_path / "drive.csv", 4000), tmp_path / "runs.duckdb"
    cells = ("run", drive, "--detectors=zscore,hbos", "--tiers=cpu-1t,cpu-lt", "--db", db, "--json")
    process = start_engine(*cells, "--scheduler", address)
    orphans = wait_for(doomed.children)
    drive.rename(tmp_path / "away.csv")
    doomed.kill()
    called = finish(process)
    assert called.json == {"runs": 4, "done_before": 0, "failed": 0}, called.err
    assert query(db, "SELECT count(*), count(DISTINCT run_id) FROM audit_log WHERE event = 'ok'") == [(4, 4)]
    assert all_gone(orphans + survivor.children())

    (tmp_path / "away.csv").rename(drive)
    assert engine(*cells).json["done_before"] == 4
    (run_id,) = query(db, "SELECT run_id FROM results LIMIT 1")[0]
    assert engine("export", run_id, "--db", db, "--out", tmp_path / "model").status == 0
    search = "search", "--detectors=zscore", "--trials=2", "--db", db, "--scheduler", address
    assert finish(start_engine(*search)).status == 0
    assert query(db, "SELECT count(*) FROM trials WHERE value IS NOT NULL") == [(2,)]


@pytest.mark.skipif(this_host().cores < 2 or sys.platform != "linux", reason="needs taskset and two cores")
def test_each_kind_of_host_gets_its_own_runs(cluster, tmp_path):
    address, add_workers, _ = cluster
    add_workers(1)
    add_workers(1, prefix=("taskset", "-c", str(psutil.Process().cpu_affinity()[0])))
    drive, db = write_drive(tmp_path / "drive.csv"), tmp_path / "runs.duckdb"
    command = ("run", drive, "--detectors=zscore", "--tiers=cpu-ref", "--db", db, "--scheduler", address)
    assert finish(start_engine(*command)).status == 0
    small, large = query(db, "SELECT host, threads FROM results ORDER BY threads")
    assert (small[0].endswith(", 1 core"), small[1], large) == (
        True,
        1,
        (this_host().name, this_host().cores),
    )


def test_a_scheduler_that_dies_ends_the_run_with_a_message(cluster, tmp_path):
    address, add_workers, scheduler = cluster
    (worker,) = add_workers(1)
    drive, db = write_drive(tmp_path / "drive.csv"), tmp_path / "runs.duckdb"
    process = start_engine("run", drive, "--detectors=hbos", "--db", db, "--scheduler", address)
    wait_for(psutil.Process(worker.pid).children)
    scheduler.kill()
    called = finish(process)
    assert (called.status, "Traceback" in called.err, "is gone" in called.err) == (2, False, True), called.err


def test_an_exception_in_a_task_is_reported_as_itself(cluster, tmp_path):
    import distributed

    address, add_workers, _ = cluster
    add_workers(1)
    with distributed.Client(address, set_as_default=False) as client:
        client.run(
            exec, "import engine.runner.local as local; local.LocalExecutor.execute = lambda *_: 1 / 0", {}
        )
    drive, db = write_drive(tmp_path / "drive.csv"), tmp_path / "runs.duckdb"
    called = finish(
        start_engine("run", drive, "--detectors=hbos", "--tiers=cpu-1t", "--db", db, "--scheduler", address)
    )
    assert (called.status, "lost" in called.err) == (1, False)
    assert query(db, "SELECT reason FROM results") == [
        ("on its Dask worker: ZeroDivisionError: division by zero",)
    ]


def test_an_address_that_is_none_is_refused(tmp_path):
    engine("run", "demo", "--scheduler=nonsense://x", "--db", tmp_path / "s").refused("Cannot reach")
    assert not StoreFile(tmp_path / "s").exists()
