"""Whole recordings in parts, and what is not allowed to count twice."""

import shutil

import numpy as np
import pytest

from engine import Study
from store.errors import UserError
from tests.commands import write_drive


def fleet(folder, drives, faulty=(), rows=400):
    folder.mkdir(exist_ok=True)
    for at in range(drives):
        write_drive(folder / f"d{at}.csv", rows, seed=at, faults=(200,) if at in faulty else ())
    return folder


def numbers(summary):
    return {role: [int(name[1:]) for name in names] for role, names in summary.recordings.items()}


@pytest.mark.parametrize(
    ("drives", "sizes"), [(4, [2, 1, 1]), (5, [3, 1, 1]), (7, [3, 2, 2]), (16, [8, 4, 4])]
)
def test_half_train_and_a_quarter_each_validate_and_test(tmp_path, drives, sizes):
    roles = numbers(Study.inspect(fleet(tmp_path, drives), fit="fleet"))
    assert [len(own) for own in roles.values()] == sizes
    assert sorted(at for own in roles.values() for at in own) == list(range(drives))


def test_a_seed_draws_the_parts_and_each_is_spread_over_the_folder(tmp_path):
    folder = fleet(tmp_path, 16, rows=60)
    draws = [numbers(Study.inspect(folder, fit="fleet", split_seed=seed)) for seed in (0, 0, 1, 2, 3)]
    assert draws[0] == draws[1] != draws[2]
    assert all(own[0] < 6 and own[-1] > 9 for roles in draws for own in roles.values())


@pytest.mark.parametrize("faulty", [(3,), (0, 1), (0, 2, 3, 4, 5, 7), (0, 1, 2, 3, 4, 5, 6)])
def test_labelled_faults_never_train(tmp_path, faulty):
    summary = Study.inspect(fleet(tmp_path, 8, faulty), fit="fleet")
    roles = numbers(summary)
    assert all(roles.values()) and not set(roles["train"]) & set(faulty)
    assert sum(entity.events for entity in summary.entities) == (len(faulty) + 1) // 2


@pytest.mark.parametrize(
    ("drives", "faulty", "keywords", "words"),
    [
        (3, (), {}, "at least 4 recordings.* are 3"),
        (4, range(4), {}, "All 4 recordings"),
        (4, (), {"split": 0.5}, "split="),
    ],
)
def test_a_fleet_that_cannot_be_one_is_refused(tmp_path, drives, faulty, keywords, words):
    with pytest.raises(UserError, match=words):
        Study.inspect(fleet(tmp_path, drives, faulty), fit="fleet", **keywords)


@pytest.mark.parametrize(("drives", "validating"), [(3, 0), (4, 1), (9, 3)])
def test_four_or_more_training_recordings_spare_some_whole_ones_for_validation(tmp_path, drives, validating):
    folder, test = fleet(tmp_path / "healthy", drives), write_drive(tmp_path / "test.csv", seed=99)
    (entity,) = Study.inspect(test, train=folder).entities
    assert entity.train_rows == 400 * (drives - validating)
    assert sum(note.count(".csv") for note in entity.notes if note.startswith("Thresholds")) == validating


def test_drives_of_one_kind_get_the_advice_to_be_a_fleet(tmp_path):
    def advised(**keywords):
        return any("--fit fleet" in note for note in Study.inspect(tmp_path, **keywords).entities[0].notes)

    fleet(tmp_path, 4)
    assert [advised(), advised(fit="pooled"), advised(fit="fleet")] == [True, True, False]


def test_a_stub_is_left_out_before_it_can_cost_a_signal(tmp_path):
    (fleet(tmp_path, 4) / "key-on.csv").write_text("Time,Speed [km/h]\n0,0\n0.1,0\n0.2,0\n0.3,0\n")
    summary = Study.inspect(tmp_path, fit="pooled", inject=True)
    assert [(entity.name, len(entity.signals)) for entity in summary.entities] == [
        (f"d{at}", 3) for at in range(4)
    ]
    assert any("key-on.csv: its 4 rows are too few" in note for note in summary.entities[0].notes)


def test_identical_files_count_once(tmp_path):
    for copy in range(4):
        shutil.copy(fleet(tmp_path, 1, faulty=(0,)) / "d0.csv", tmp_path / f"e{copy}.csv")
    study = Study(tmp_path / ".store")
    assert (
        sum("same values as d0.csv" in note for each in study.add(tmp_path).entities for note in each.notes)
        == 4
    )
    assert [cell.entity for cell in study.plan(detectors="pca", tiers="cpu-1t").cells] == ["d0"]
    with pytest.raises(UserError, match="there is 1 that can be used"):
        study.add(tmp_path, fit="fleet")


def test_test_rows_that_copy_training_rows_are_refused_however_they_come(tmp_path):
    lines = write_drive(tmp_path / "train.csv", faults=()).read_text().splitlines()
    (tmp_path / "excerpt.csv").write_text("\n".join(lines[:1] + lines[300:700]))
    with pytest.raises(
        UserError, match=r"100% of the rows .*excerpt.csv are a copy of training rows in .*train.csv"
    ):
        Study.inspect(tmp_path / "excerpt.csv", train=tmp_path / "train.csv")
    rows = np.random.default_rng(0).normal(size=(500, 2))
    with pytest.raises(UserError, match="a copy of training rows"):
        Study.inspect(np.tile(rows, (2, 1)))
    assert Study.inspect(np.tile(rows[:50], (20, 1))).entities[0].rows == 1000, "a periodic signal is no copy"


def test_a_fleets_faults_go_by_length_and_are_on_record(tmp_path):
    summary = Study.inspect(fleet(tmp_path, 8, rows=3000), fit="fleet", inject=True)
    faults = [fault for entity in summary.entities for fault in entity.faults]
    assert (len(faults), len({fault.kind for fault in faults})) == (30, 9)
    assert all(fault.time_s == pytest.approx(fault.row % 3000 / 10) for fault in faults)
    assert {fault.signal for fault in faults} == {"Speed", "RPM", "Sway"} and min(
        f.strength for f in faults
    ) > 0
