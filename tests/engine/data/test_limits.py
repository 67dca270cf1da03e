"""Too large a file is refused before its rows are read, and no file is copied under a name."""

import gzip
import tempfile

import duckdb
import numpy as np
import pytest
from asammdf import MDF, Signal

from engine.data import limits, recordings
from engine.data.samples import Samples
from tests.engine.data.helpers import column, entity, names, refusal, table

COLUMNS = {"Time": np.arange(100) / 10, **{name: np.arange(100.0) * 37 % 101 for name in "abc"}}


def saved(folder, kind):
    path, plain = folder / f"drive.{kind.removesuffix('.gz')}", table(folder, **COLUMNS)
    if path.suffix == ".parquet":
        duckdb.read_csv(str(plain)).write_parquet(str(path))
    elif path.suffix == ".npy":
        np.save(path, np.rec.fromarrays(list(COLUMNS.values()), names=list(COLUMNS)))
    elif path.suffix == ".npz":
        np.savez_compressed(path, **COLUMNS)
    elif path.suffix == ".mf4":
        with MDF() as mdf:
            mdf.append([Signal(COLUMNS["a"], COLUMNS["Time"], name="a")])
            mdf.save(path)
    if kind.endswith(".gz"):
        (folder / f"drive.{kind}").write_bytes(gzip.compress(path.read_bytes()))
    return folder / f"drive.{kind}"


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "parquet", "parquet.gz", "npy", "npz"])
def test_the_limits_count_only_wanted_signals_and_come_before_reading(tmp_path, monkeypatch, kind):
    path = saved(tmp_path, kind)
    monkeypatch.setattr(limits, "MOST_CELLS", 250)
    found = entity(path, signals=("b", "c"))
    assert (names(found), found.rate_hz, column(found, "c")) == (["b", "c"], 10, COLUMNS["c"].tolist())
    assert "100 rows of 3 signals" in refusal(path) and "would give" not in refusal(path)
    monkeypatch.setattr(limits, "MOST_ROWS", 99)
    assert "shorter recordings" in refusal(path, signals=("b",))


def test_an_array_is_refused_by_its_header_alone(tmp_path):
    with (tmp_path / "drive.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (60_000_000, 5)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "60,000,000 rows of 5 signals" in refusal(tmp_path / "drive.npy")


def test_running_out_of_memory_is_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "read_file", lambda *_: np.empty(1 << 60, np.uint8))
    assert "not enough memory" in refusal(saved(tmp_path, "csv"))


@pytest.mark.parametrize("kind", ["csv.gz", "parquet.gz", "mf4", "mf4.gz"])
def test_the_temporary_folder_stays_empty_while_a_file_is_read(tmp_path, monkeypatch, kind):
    path, add, seen = saved(tmp_path, kind), Samples.add, []
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(Samples, "add", lambda *given: (seen.append(list(scratch.iterdir())), add(*given)))
    assert column(entity(path), "a") == COLUMNS["a"].tolist()
    assert seen and not any(seen)
