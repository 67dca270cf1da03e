import gzip
import json
import subprocess
import sys

import numpy as np
import pytest

from engine.cli.main import main
from engine.data.layout import source_files
from engine.data.load import load, read_signals
from engine.data.source import Fit, LabelOrigin, ReadOptions
from store.errors import UserError
from tests.engine.data.helpers import (
    INPUTS,
    column,
    entity,
    names,
    refusal,
    said,
    source,
    spans,
    table,
    write,
)


@pytest.fixture
def smd(tmp_path):
    for machine in ("machine-1-10", "machine-1-2"):
        write(tmp_path, "0.1,0.0,7\n0.3,0.0,8\n", f"train/{machine}.txt")
        write(tmp_path, "0\n1\n1\n", f"test_label/{machine}.txt")
        (tmp_path / "test").mkdir(exist_ok=True)
        (tmp_path / f"test/{machine}.txt.gz").write_bytes(
            gzip.compress(b"0.5,0.0,1\n0.25,0.0,2\n0.75,1.0,3\n")
        )
    return tmp_path


def test_smd_keeps_every_column_and_orders_machines_naturally(smd):
    dataset = load(source(smd))
    assert [found.name for found in dataset.entities] == ["machine-1-2", "machine-1-10"]
    first = dataset.entities[0]
    assert (column(first, "s2"), spans(first), first.rate_hz) == ([0, 0, 0, 0, 1], [(1, 3)], None)
    assert sorted(source_files(source(smd))) == sorted(smd.glob("*/*"))


def test_one_file_of_a_layout_has_the_layouts_names(smd):
    recording = read_signals(str(smd / "test/machine-1-2.txt.gz"), ReadOptions(), ["s3", "s1"], None)
    assert (recording.part.rows.tolist(), recording.times) == ([[1, 0.5], [2, 0.25], [3, 0.75]], None)
    with pytest.raises(UserError, match="'s4'"):
        read_signals(str(smd / "test/machine-1-2.txt.gz"), ReadOptions(), ["s4"], None)


def test_a_broken_layout_is_refused(smd):
    write(smd, "0\n1\n", "test_label/machine-1-2.txt")
    assert "2 labels" in refusal(smd)
    write(smd, "1.5,2\n3,4\n", "train/machine-1-2.txt")
    assert "different numbers of unnamed columns" in refusal(smd)
    (smd / "train/machine-1-2.txt").unlink()
    assert "no counterpart" in refusal(smd)


def test_smap_ranges_are_inclusive_and_a_channel_listed_twice_gets_both(tmp_path):
    for part in ("train", "test"):
        (tmp_path / part).mkdir()
        np.save(tmp_path / part / "P-2.npy", np.eye(10))
    lines = "chan_id,anomaly_sequences,num_values\n"
    lines += 'P-2,"[[2, 4]]",10\nA-1,"[[0, 9]]",10\nP-2,"[[3, 5], [8, 8]]",10\n'
    write(tmp_path, lines, "labeled_anomalies.csv")
    assert spans(entity(tmp_path)) == [(2, 6), (8, 9)]


def test_tsb_ad_names_give_the_split(tmp_path):
    found = entity(write(tmp_path, "0,1,Label\n" + "0.5,1.0,0\n" * 9 + "9.0,1.0,1\n", "1_X_tr_3_1st_9.csv"))
    assert (names(found), len(found.train.rows), spans(found)) == (["0", "1"], 3, [(6, 7)])


def test_another_drive_trains_with_signals_matched_by_name_on_one_grid(tmp_path):
    train = table(tmp_path, "train.csv", Time=[0, 0.5, 1], a=[1, 2, 1], b=[4, 5, 4], extra=[1, 0, 1])
    found = entity(table(tmp_path, Time=[0, 1, 2], b=[7, 8, 7], a=[3, 2, 3]), train=train)
    assert (names(found), found.rate_hz) == (["a", "b"], 2)
    assert found.test.rows.tolist() == [[3, 7], [3, 7], [2, 8], [2, 8], [3, 7]]
    assert "extra: absent in drive.csv" in said(found)


def test_drives_in_different_units_are_refused(tmp_path):
    train = write(tmp_path, "v [mph]\n1\n2\n", "train.csv")
    assert "mph" in refusal(write(tmp_path, "v [km/h]\n1\n2\n"), train=train)


def test_a_pooled_fit_shares_one_training_part_without_joining_segments(tmp_path):
    table(tmp_path, "a.csv", x=[1, 2, 3, 4], y=[0, 1, 0, 1])
    table(tmp_path, "b.csv", y=[1, 1, 0, 0], x=[5, 6, 7, 8])
    write(tmp_path, "", "c.xlsx")
    first, second = load(source(tmp_path, fit=Fit.POOLED)).entities
    assert first.train is second.train and first.signals == second.signals
    assert (first.train.rows[:, 0].tolist(), first.train.starts) == ([1, 2, 5, 6], (0, 2))
    assert second.test.rows.tolist() == [[7, 0], [8, 0]]
    assert "c.xlsx" in said(first)


def test_a_fleets_label_file_names_the_recording(tmp_path):
    for name in ("a.csv", "b.csv"):
        table(tmp_path, name, Time=range(4), x=[1, 3, 2, 4])
    labels = write(tmp_path, "file,start,end\nb,3,3\n", "faults.csv")
    assert [spans(found) for found in load(source(tmp_path, labels=labels)).entities] == [[], [(1, 2)]]
    assert "names no recording" in refusal(
        tmp_path, labels=write(tmp_path, "file,start,end\nc,3,3\n", "faults.csv")
    )


def test_without_labels_there_are_no_events(tmp_path):
    dataset = load(source(table(tmp_path, "my.drive.csv", a=[1, 3])))
    assert (dataset.name, dataset.label_origin, dataset.entities[0].events) == (
        "my.drive",
        LabelOrigin.NONE,
        None,
    )


def test_options_that_cannot_apply_are_refused(smd):
    clean = INPUTS / "same-clean.csv"
    assert "--split does not apply" in refusal(smd, split=0.3)
    assert "--inject does not apply" in refusal(smd, inject=True)
    assert "--rate does not apply" in refusal("demo", rate=10)
    assert "--dbc does not apply" in refusal(clean, dbc=[clean])
    assert "labelled as faulty" in refusal(clean, inject=True)
    assert "both trained and tested" in refusal(clean, train=clean)
    assert "no column 'x'" in refusal(clean, label="x")
    assert "no column 'x'" in refusal(clean, time="x")
    assert "does not exist" in refusal(clean, labels=smd / "none.csv")


def inspect(capsys, *arguments):
    assert main(["inspect", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_inspect_describes_both_parts_together(capsys):
    (found,) = inspect(capsys, INPUTS / "same-dash-for-missing.csv")["entities"]
    speed = np.loadtxt(INPUTS / "same-clean.csv", delimiter=",", skiprows=1)[:, 1]
    assert [found[key] for key in ("rows", "train_rows", "rate_hz", "anomaly_rows", "events")] == [
        240,
        120,
        10,
        15,
        1,
    ]
    assert found["dropped"] == {"Oil pressure": "no values"}
    assert found["signals"][0] == {
        "name": "Speed",
        "unit": "",
        "min": speed.min(),
        "max": speed.max(),
        "mean": pytest.approx(speed.mean()),
    }


def test_inspect_shows_the_recording_without_injected_faults_or_pooled_rows(capsys, tmp_path):
    for name in ("a.csv", "b.csv"):
        table(tmp_path, name, x=np.sin(np.arange(900) / 9).round(3))
    plain, changed = inspect(capsys, tmp_path), inspect(capsys, tmp_path, "--inject", "--fit", "pooled")
    assert changed["label_origin"] == "injected"
    for key in ("rows", "train_rows", "signals"):
        assert plain["entities"][1][key] == changed["entities"][1][key]


def test_inspect_prints_names_as_text_and_offers_the_rate(capsys, tmp_path):
    assert main(["inspect", str(write(tmp_path, "Time,a\x1b[2J [km/h]\n0,1\n0.02,2\n"))]) == 0
    output = capsys.readouterr().out
    assert "\x1b" not in output and "km/h" in output and "--tau 50," in output


@pytest.mark.parametrize(
    "flags", ["--split 1", "--rate 0", "--rate nan", "--inject-seed 2", "--signals ,", "--inject --label a"]
)
def test_bad_flags_exit_with_2(capsys, flags):
    assert main(["inspect", str(INPUTS / "same-clean.csv"), *flags.split()]) == 2
    assert flags.split()[0] in capsys.readouterr().err


def test_importing_the_loader_imports_no_heavy_library():
    heavy = "{'can', 'cantools', 'asammdf', 'duckdb', 'torch', 'sklearn', 'pandas'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, engine.data.load; assert not {heavy} & set(sys.modules)"],
        check=True,
    )
