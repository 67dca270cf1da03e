import pytest

from engine.cli.main import main
from engine.data.layout import source_files
from engine.data.load import load
from engine.data.source import Fit
from tests.engine.data.helpers import refusal, source, spans, table, write


@pytest.fixture
def fleet(tmp_path):
    for drive, name in enumerate(("b/2.csv", "b/10.csv", "a/2.csv", "top.csv", ".cache/1.csv")):
        table(tmp_path, name, Time=range(20), **{"v [km/h]": [row * 7 % 23 + drive / 8 for row in range(20)]})
    for name in ("model/manifest.json", "model/vectors.npz"):
        write(tmp_path, "x", name)
    return tmp_path


def test_subfolders_are_read_and_name_their_entities(fleet):
    assert [found.name for found in load(source(fleet)).entities] == ["a/2", "b/2", "b/10", "top"]
    assert len(source_files(source(fleet))) == 4


def test_a_labels_file_tells_files_of_one_name_apart_by_their_folders(fleet):
    labels = write(fleet, "file,start,end\nb\\2.csv,12,13\n10,15,15\n", "faults.csv")
    assert [spans(one) for one in load(source(fleet, labels=labels)).entities] == [[], [(2, 4)], [(5, 6)], []]
    assert "several recordings" in refusal(
        fleet, labels=write(fleet, "file,start,end\n2,1,2\n", "faults.csv")
    )


def test_all_bad_files_are_told_at_once_and_can_be_skipped(fleet):
    write(fleet, "", "a/empty.csv")
    write(fleet, "Time,v [km/h]\n0,1\n", "short.csv")
    write(fleet, "Time,v [mph]\n0,1\n1,2\n", "a/1-miles.csv")
    write(fleet, "Time,other\n0,1\n1,2\n", "a/0-other.csv")
    bad = ["empty.csv", "short.csv", "1-miles.csv", "0-other.csv"]
    message = refusal(fleet, fit=Fit.POOLED)
    assert all(words in message for words in ["4 of 8 files", "--skip-bad", *bad])
    entities = load(source(fleet, fit=Fit.POOLED, skip_bad=True)).entities
    assert (len(entities), len(entities[0].train.rows)) == (4, 40)
    assert all(name in " ".join(entities[0].warnings) for name in bad)


def test_skipping_every_file_is_refused(tmp_path):
    for name in ("a.csv", "b.csv"):
        write(tmp_path, "", name)
    assert "2 of 2 files" in refusal(tmp_path, skip_bad=True)


def test_a_fleets_summary_says_each_kind_of_note_once(tmp_path, capsys):
    for drive in range(30):
        table(
            tmp_path,
            f"{drive}.csv",
            Time=range(20 + drive),
            a=[row * 7 % 53 + drive / 64 for row in range(20 + drive)],
        )
    write(tmp_path, "", "cut.csv")
    assert main(["inspect", str(tmp_path), "--skip-bad"]) == 0
    output = capsys.readouterr().out
    assert len(output.splitlines()) <= 24
    assert [output.count(words) for words in ("Time comes from", " train.", "Left out the file cut.csv")] == [
        1
    ] * 3


def test_all_drives_of_the_leon_are_read(real_data):
    entities = load(source(real_data / "vehicle/leon", fit=Fit.POOLED)).entities
    assert (len(entities), len(entities[0].signals), entities[0].signals[0].unit) == (39, 10, "°C")
    assert sum("steps back" in note for found in entities for note in found.notes) == 5
