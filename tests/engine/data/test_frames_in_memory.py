import numpy as np
import pytest

from engine.data.layout import source_files
from engine.data.load import load, load_frame_with_reports
from engine.data.options import read_options
from engine.data.source import IN_MEMORY
from store.errors import UserError
from tests.engine.data.helpers import entity, names, rows, spans, table, write

COLUMNS = {
    "Time": [at / 10 for at in range(40)],
    "Speed [km/h]": [float(at % 7) for at in range(40)],
    "Gear": ["D"] * 40,
    "state": [int(30 <= at < 33) for at in range(40)],
}


def only(frame, **keywords):
    (found,) = load_frame_with_reports(frame, "rig", read_options(**keywords))[0].entities
    return found


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_reads_as_its_file_does(tmp_path, library):
    found = only(pytest.importorskip(library).DataFrame(COLUMNS), label="state")
    filed = entity(table(tmp_path, **COLUMNS), label="state")
    assert (found.name, found.rate_hz, found.signals, spans(found)) == ("rig", 10, filed.signals, [(10, 13)])
    assert np.array_equal(rows(found), rows(filed))


def test_an_index_of_times_is_the_clock(tmp_path):
    pandas = pytest.importorskip("pandas")
    dates = pandas.date_range("2025-03-14 10:00", periods=40, freq="500ms", tz="Europe/Berlin")
    frame = pandas.DataFrame({"a": pandas.array([1, None, *[3, 5] * 19], dtype="Int64")}, index=dates)
    labels = write(tmp_path, "start,end\n2025-03-14T09:00:15Z,2025-03-14T09:00:16Z\n")
    found = only(frame, labels=labels)
    assert (found.rate_hz, spans(found), rows(found)[:3, 0].tolist()) == (2, [(10, 13)], [1, 1, 3])
    assert only(frame.set_axis(dates - dates[0])).rate_hz == 2
    assert only(frame.set_axis(pandas.Index(np.arange(40) / 4, name="t"))).rate_hz == 4


def test_an_array_has_no_files_and_is_not_shared():
    array = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    dataset = load_frame_with_reports(array, "rig", read_options(rate=5))[0]
    (found,) = dataset.entities
    assert (dataset.source.path, source_files(dataset.source), names(found)) == (IN_MEMORY, [], ["s1", "s2"])
    assert np.array_equal(rows(found), array) and not np.shares_memory(found.train.rows, array)
    assert names(only(array[:, 0])) == ["s1"]
    with pytest.raises(UserError, match="no file holds it"):
        load(dataset.source)
    with pytest.raises(UserError, match="is a dict"):
        only({})
