"""Whatever goes wrong, no finished run is lost or doubled and no process is left behind."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import psutil
import pytest

from engine import Study
from engine.api.background import Background, Cancelled
from engine.api.calls import Perform
from engine.ladder.request import CellChoice, Request
from engine.measure.host import this_host
from store.errors import UserError
from store.file import StoreFile
from tests.commands import all_gone, engine, finish, query, start_engine, wait_for, write_drive

DB = "runs.duckdb"
THREE_RUNS = ("run", "drive.csv", "--detectors=zscore,hbos,pca", "--tiers=cpu-1t")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_drive("drive.csv")


def stored():
    rows = query(DB, "SELECT run_id, infer_s FROM results") if StoreFile(DB).exists() else []
    assert len(dict(rows)) == len(rows)
    return dict(rows)


def workers_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def assert_resumes(command, total):
    before = stored()
    assert finish(start_engine(*command, "--json")).json == {
        "runs": total - len(before), "done_before": len(before), "failed": 0,
    }  # fmt: skip
    assert before.items() <= stored().items()
    assert query(DB, "SELECT count(*) FROM audit_log WHERE event = 'ok'") == [(total,)]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_where_it_was(how, status):
    process = start_engine(*THREE_RUNS)
    wait_for(stored)
    workers = wait_for(lambda: workers_of(process))
    process.send_signal(how)
    called = finish(process)
    assert (called.status, "Traceback" in called.err) == (status, False)
    assert all_gone(workers)
    assert 0 < len(stored()) < 3
    assert_resumes(THREE_RUNS, 3)


@pytest.mark.slow
def test_fifty_kills_at_random_moments():
    command = (*THREE_RUNS, f"--seeds={','.join(map(str, range(15)))}")
    moments, seen = random.Random(0), {}
    for _ in range(50):
        process = start_engine(*command)
        time.sleep(moments.uniform(0.1, 2.2))
        workers = workers_of(process)
        process.kill()
        finish(process)
        assert all_gone(workers)
        assert seen.items() <= stored().items()
        seen = stored()
    assert 0 < len(seen) < 45
    assert_resumes(command, 45)
    assert all(engine("show", run_id, "--scores", "--json").json["scores"] for run_id in stored())


def test_a_broken_worker_fails_its_own_run_and_the_rest_go_on():
    detectors = "crashes,hangs,hoards,is_killed,zscore"
    called = finish(
        start_engine("run", "drive.csv", f"--detectors={detectors}", "--tiers=cpu-1t", "--timeout=6")
    )
    assert (called.status, "--retry-failed" in called.out) == (1, True)
    assert dict(query(DB, "SELECT detector, reason FROM results")) == {
        "crashes": "fitting: the worker crashed (SIGSEGV)",
        "hangs": "fitting: timed out after 6 s; raise --timeout",
        "hoards": "fitting: out of memory; try a smaller scale or fewer signals",
        "is_killed": "fitting: the worker was killed, probably out of memory",
        "zscore": None,
    }


def test_a_hung_worker_dies_with_its_runner():
    process = start_engine("run", "drive.csv", "--detectors=hangs", "--tiers=cpu-1t")
    workers = wait_for(lambda: workers_of(process))
    time.sleep(1)
    process.kill()
    finish(process)
    assert all_gone(workers)


def test_a_score_that_is_not_finite_fails_the_run_and_keeps_its_fit_time():
    assert finish(start_engine("run", "drive.csv", "--detectors=gives_nan", "--tiers=cpu-1t")).status == 1
    ((reason, fit_s, auc_pr),) = query(DB, "SELECT reason, fit_s, auc_pr FROM results")
    assert (reason, fit_s > 0, auc_pr) == ("scoring: 600 scores are NaN or infinite", True, None)


@pytest.mark.alone
@pytest.mark.skipif(this_host().cores < 2, reason="needs two cores")
def test_a_scorer_that_uses_more_threads_than_its_cap_fails():
    assert finish(start_engine("run", "drive.csv", "--detectors=overthreads", "--tiers=cpu-1t")).status == 1
    assert "cores busy under a cap of 1" in query(DB, "SELECT reason FROM results")[0][0]


def test_a_failed_run_is_retried_only_on_request(monkeypatch):
    command = ("run", "drive.csv", "--detectors=works_once_allowed", "--tiers=cpu-1t", "--json")
    assert finish(start_engine(*command)).status == 1
    monkeypatch.setenv("ALLOWED", "yes")
    assert finish(start_engine(*command)).json == {"runs": 0, "done_before": 0, "failed": 1}
    assert finish(start_engine(*command, "--retry-failed")).status == 0
    assert query(DB, "SELECT status FROM results") == [("ok",)]


def test_two_runs_and_a_reader_share_one_store():
    processes = [start_engine(*THREE_RUNS), start_engine(*THREE_RUNS, "--seeds=0,1")]
    wait_for(stored)
    while any(process.poll() is None for process in processes):
        assert Study(DB).select().configs
        time.sleep(0.3)
    assert [finish(process).status for process in processes] == [0, 0]
    assert_resumes((*THREE_RUNS, "--seeds=0,1"), 6)


@pytest.mark.parametrize("largest_file", [2_000, 20_000])
def test_a_full_disk_stops_the_run_with_a_message_and_loses_nothing(largest_file):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    engine("run", "drive.csv", "--detectors=zscore", "--tiers=cpu-1t")
    called = finish(start_engine(*THREE_RUNS, preexec_fn=fill_up))
    assert (called.status, "Traceback" in called.err) == (2, False), called.err
    assert "Free some space" in called.err
    assert_resumes(THREE_RUNS, 3)


def test_in_a_read_only_folder_a_store_can_be_read_but_not_run(tmp_path, monkeypatch):
    engine("run", "drive.csv", "--detectors=zscore", "--tiers=cpu-1t")
    # Permissions do not bind root, so the system's answer is stood in for.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    engine(*THREE_RUNS).refused("read-only", "--db")
    assert engine("select").status == 0


def test_a_call_in_the_background_reports_progress_and_can_be_cancelled():
    engine("run", "drive.csv", "--detectors=zscore", "--tiers=cpu-1t")
    before, started = psutil.Process().children(recursive=True), set()
    call = Background(Path(DB), Perform(Request(choice=CellChoice(("hbos",)))))

    def cancel_after_one(progress):
        if progress.done == 1 and progress.message:
            started.update(set(psutil.Process().children(recursive=True)) - set(before))
            call.cancel()

    with pytest.raises(Cancelled):
        call.result(cancel_after_one)
    assert (len(stored()), len(started) > 1) == (2, True)
    assert all_gone(started)
    with pytest.raises(UserError, match="Unknown detector"):
        Background(Path(DB), Perform(Request(choice=CellChoice(("nothing",))))).result()


@pytest.mark.parametrize("moved", [[DB], [DB, f"{DB}.files"]])
def test_a_store_that_is_moved_during_a_run_stops_it_and_gets_no_second_in_its_place(tmp_path, moved):
    (tmp_path / "elsewhere").mkdir()

    def move(progress):
        for name in moved if progress.done == 1 and Path(DB).exists() else ():
            Path(name).rename(tmp_path / "elsewhere" / name)

    with pytest.raises(UserError, match="moved"):
        Study(DB).run("drive.csv", detectors="hbos", progress=move)
    assert not any(Path(name).exists() for name in moved)
    assert query(tmp_path / "elsewhere" / DB, "SELECT count(*) FROM results") == [(1,)]


@pytest.mark.parametrize("name", ["centres_its_batch", "forgets_its_state"])
def test_a_plug_in_that_streams_other_scores_than_it_batches_is_neither_recommended_nor_exported(name):
    assert finish(start_engine("run", "drive.csv", f"--detectors={name}", "--tiers=cpu-1t")).status == 1
    ((run_id, reason),) = query(DB, "SELECT run_id, reason FROM results WHERE status = 'failed'")
    assert "scores one sample at a time differ from those in a batch" in reason
    assert finish(start_engine("select", "--json")).json["recommendation"] is None
    engine("export", run_id, "--out=model").refused("no measured model")
