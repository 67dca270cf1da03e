"""Searches on small drives, with detectors that fit at once."""

import json
import resource
import shutil

import numpy as np
import psutil
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from engine import Study
from engine.detectors import registry
from engine.detectors.spec import Param, Role
from engine.ladder.cells import Config
from engine.search import space
from store.errors import UserError
from tests import handmade
from tests.commands import all_gone, engine, finish, query, start_engine, wait_for, write_drive

DETECTORS = "--detectors=hbos,pca,zscore"
SEARCH = "search", DETECTORS, "--trials=12"
TRIALS = "SELECT number, detector, overrides, scale, runtime, outcome, value FROM trials ORDER BY number"


def laddered(drive):
    db = drive.with_suffix(".duckdb")
    assert engine("run", drive, "--name=drive", DETECTORS, "--scales=1", "--db", db).status == 0
    return db


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A store with the ladder's top, and a copy of it after a search with the search's answer."""
    folder = tmp_path_factory.mktemp("searched")
    faults = range(2100, 3900, 200)
    before = laddered(write_drive(folder / "drive.csv", 4000, faults=faults))
    after = copy_of(before, tmp_path_factory.mktemp("after"))
    return before, after, engine(*SEARCH, "--db", after, "--json").json


def copy_of(db, folder):
    shutil.copytree(f"{db}.files", folder / f"{db.name}.files")
    return shutil.copy(db, folder)


def test_finalists_join_the_answer_marked_and_leave_nothing_missing(searched):
    before, after, answer = searched
    found, finalists = answer["search"], [each for each in answer["configs"] if each["searched"]]
    assert (found["trials"], found["detectors"], found["metric"]) == (12, ["hbos", "pca", "zscore"], "auc_pr")
    assert 1 <= len(finalists) <= 3
    assert found["choice"] in finalists
    assert (
        found["ladder"]["detector"]
        == engine("select", "--db", before, "--json").json["configs"][0]["detector"]
    )
    assert found["interval"][0] <= found["quality"] - found["ladder_quality"] <= found["interval"][1]
    assert any("injected faults in held-out training rows" in line for line in answer["answer"])
    assert Study(after).audit(event="trial").total == 12
    wanted = [{each.config for each in Study(db).select().missing_runs} for db in (before, after)]
    assert all(config.overrides == "{}" and "+" not in config.detector for config in wanted[1] - wanted[0])
    assert f"#{found['finalists'][0]}" in Study(after).select().pareto()._repr_html_() + str(
        Study(after).select()
    )


def test_another_test_part_changes_no_trial_and_no_finalist(searched, tmp_path):
    _, after, answer = searched
    rows = (searched[0].with_suffix(".csv")).read_text().splitlines()
    other = (
        write_drive(tmp_path / "other.csv", 4000, seed=5, faults=range(2050, 3900, 130))
        .read_text()
        .splitlines()
    )
    (tmp_path / "drive.csv").write_text("\n".join(rows[:2001] + other[2001:]))
    db = laddered(tmp_path / "drive.csv")
    again = engine(*SEARCH, "--db", db, "--json").json
    assert again["events"] != answer["events"]
    assert query(db, TRIALS) == query(after, TRIALS)
    assert again["search"]["finalists"] == answer["search"]["finalists"]


def test_a_kill_loses_only_what_was_running_and_the_search_resumes_as_if_unbroken(searched, tmp_path):
    db = copy_of(searched[0], tmp_path)
    process = start_engine(*SEARCH, "--db", db)
    wait_for(lambda: len(query(db, TRIALS)) >= 3)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    all_gone(workers)
    kept = query(db, "FROM trials")
    assert len(kept) < 12
    assert engine(*SEARCH, "--db", db).status == 0
    assert set(kept) < set(query(db, "FROM trials"))
    assert query(db, TRIALS) == query(searched[1], TRIALS)


def test_a_full_disk_stops_a_search_with_a_message_and_two_at_once_finish_it(searched, tmp_path):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    db = copy_of(searched[0], tmp_path)
    command = "search", "--detectors=zscore", "--trials=3", "--db", db
    called = finish(start_engine(*command, preexec_fn=fill_up))
    assert (called.status, "Traceback" in called.err, "Free some space" in called.err) == (2, False, True), (
        called.err
    )
    assert [finish(each).status for each in [start_engine(*command), start_engine(*command)]] == [0, 0]
    assert query(db, "SELECT number FROM trials ORDER BY 1") == [(0,), (1,), (2,)]
    assert query(db, "SELECT count(*) FROM searches") == [(1,)]


def test_on_a_microcontroller_what_is_too_large_is_turned_down_before_training(searched, tmp_path):
    db, profile = copy_of(searched[0], tmp_path), tmp_path / "ecu.toml"
    profile.write_text('target = "cortex-m4f"\nclock = "80MHz"\nflash = "6kB"\n')
    answer = Study(db).search(trials=5, detectors=["usad", "pca"], ecu=profile, max_false_alarms=500)
    outcome, reason = query(db, "SELECT outcome, reason FROM trials WHERE detector = 'usad' ORDER BY number")[
        0
    ]
    assert (outcome, reason.split()[:3]) == ("over-limit", ["flash", "for", "weights"])
    assert answer.search.search.metric == "caught"
    assert 0 < answer.search.choice.flash_bytes <= 6000


def test_of_many_labelled_entities_half_are_searched_on_and_the_others_report(tmp_path):
    (tmp_path / "many").mkdir()
    for seed in range(4):
        write_drive(tmp_path / "many" / f"{seed}.csv", seed=seed)
    study = Study(tmp_path / "runs.duckdb")
    study.run(tmp_path / "many", detectors="zscore", scales=1)
    answer = study.search(trials=3, detectors="pca")
    unseen = [row.auc_pr for row in answer.entities(answer.search.choice) if row.entity in "02"]
    assert answer.search.search.labelled == ("1", "3")
    assert answer.search.quality == pytest.approx(np.mean(unseen))
    assert any("On the other 2 entities" in line for line in answer.answer)


def test_what_cannot_be_searched_gets_its_cause(searched, tmp_path):
    db = copy_of(searched[0], tmp_path)
    hurried = engine("search", "--budget=1s", "--db", db)
    assert hurried.status == 2
    assert hurried.err.endswith("No trial ended within the --budget of 1 s. Give it more time.\n")
    engine("search", "--budget=soon", "--db", db).refused("period")
    engine("search", "--trials=0", "--db", db).refused("--trials")
    engine("search", "--detectors=pyod:PCA", "--db", db).refused("ONNX graph")
    with pytest.raises(UserError, match=r"meets the limits.*Nearest: zscore.*p99"):
        Study(db).search(detectors="zscore", tau="100M")
    study = Study(tmp_path / "short.duckdb")
    study.add(np.random.default_rng(0).normal(size=(300, 2)), name="short")
    with pytest.raises(UserError, match="no validation part"):
        study.search()


def test_a_search_that_goes_on_keeps_its_finalists_and_tries_again_what_timed_out(searched, tmp_path):
    study = Study(db := copy_of(searched[0], tmp_path))
    with pytest.raises(UserError, match="more time"):
        study.search("0.3s", detectors="zscore")
    for trials in (3, 8):
        answer = study.search(trials=trials, detectors="zscore")
    assert {outcome for (outcome,) in query(db, "SELECT outcome FROM trials")} <= {"ok", "hopeless"}
    assert all(each.searched for each in answer.configs if each.config.settings)
    assert any("for another question" in line for line in study.select(tau=7).answer)
    assert not any("for another question" in line for line in answer.answer)


def test_a_parameter_is_searched_as_it_declares():
    assert space.distribution(Param("a", 40, "", Role.WIDTH, maximum=64)) == IntDistribution(5, 64, log=True)
    assert space.distribution(Param("a", 0.1, "", minimum=0, span=(0, 1))) == FloatDistribution(0, 1)
    assert space.distribution(Param("a", True, "", choices=(False, True))) == CategoricalDistribution(
        (False, True)
    )
    assert space.distribution(Param("a", 8, "", span=(1, 100)), about=10, factor=2) == IntDistribution(
        5, 20, log=True
    )
    assert space.distribution(Param("a", 8, "")) is None


@pytest.mark.parametrize("name", [*registry.BUILT_IN, "observer+tranad"])
@pytest.mark.parametrize("scale", [1, 0.25])
def test_a_configuration_and_its_values_describe_one_model(name, scale):
    entity, config = handmade.entity("a"), Config(name, scale=scale)
    again = space.config_of(space.values_of(config, entity), entity)
    assert [each.final for each in again.changes_on(entity)] == [
        each.final for each in config.changes_on(entity)
    ]
    assert scale < 1 or not json.loads(again.overrides)
