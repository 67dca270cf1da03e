import gzip
import json

import numpy as np
import pandas as pd
import pytest

from engine.data.bus import mdf
from engine.data.formats import read_file
from engine.data.load import load, load_with_reports, read_signals
from engine.data.names import is_named
from tests.engine.data.helpers import INPUTS, entity, names, refusal, rows, source, spans

EXPECTED = json.loads((INPUTS / "vehicle.json").read_text())


@pytest.fixture
def vehicle(real_data):
    return real_data / "vehicle"


@pytest.mark.parametrize("name", EXPECTED)
def test_decoded_values_match_those_computed_elsewhere(vehicle, name):
    expected, dbc = EXPECTED[name], [vehicle / file for file in EXPECTED[name]["dbc"]]
    samples = read_file(vehicle / name, source(name, dbc=dbc).options)
    found = entity(vehicle / name, dbc=dbc, inject=True)
    assert len(found.events) == 30
    for signal, facts in expected["examples"].items():
        (values,) = (channel.present for channel in samples.channels if is_named(channel.signal, signal))
        assert (len(values), values.min(), values.max()) == pytest.approx(tuple(facts.values()), rel=1e-5)
        assert any(is_named(kept, signal) for kept in found.signals) == ("CHECKSUM" not in signal)
    if "frames" in expected:
        assert f"of {expected['frames']:,} data frames" in samples.notes[0]
        assert len(samples.channels) == expected["signals"]
        assert sum(np.ptp(channel.present) > 0 for channel in samples.channels) == expected["varying"]


def test_a_bus_log_equals_its_decoded_copy(vehicle):
    logged = entity(vehicle / "logger/gnss-bus.MF4", dbc=[vehicle / "logger/gnss.dbc"])
    decoded = entity(vehicle / "logger/gnss-decoded.mf4")
    order = [[name.partition(".")[2] for name in names(logged)].index(name) for name in names(decoded)]
    np.testing.assert_allclose(rows(logged)[:, order], rows(decoded), rtol=1e-6)


@pytest.mark.parametrize("name", ["gnss-bus.MF4", "truck-unfinalised.MF4"])
def test_an_mdf_log_reads_the_same_in_any_batches(vehicle, monkeypatch, name):
    dbc = sorted(vehicle.glob("logger/*.dbc"))
    whole = entity(vehicle / "logger" / name, dbc=dbc)
    monkeypatch.setattr(mdf, "_BATCH", 999)
    np.testing.assert_array_equal(rows(entity(vehicle / "logger" / name, dbc=dbc)), rows(whole))


def test_scoring_reads_the_rows_that_were_judged(vehicle):
    where = source(vehicle / "track-car/drive.log", dbc=[vehicle / "track-car/car.dbc"])
    (found,) = load(where).entities
    fresh = read_signals(where.path, where.options, names(found), found.rate_hz).part.rows
    np.testing.assert_array_equal(pd.DataFrame(fresh).ffill().dropna(), rows(found))


@pytest.mark.parametrize(
    ("log", "dbc"),
    [("track-car/drive.log", "rav4"), ("rav4/drive.blf", "track-car"), ("logger/gnss-bus.MF4", "rav4")],
)
def test_another_cars_dbc_is_refused(vehicle, log, dbc):
    assert "does not fit" in refusal(vehicle / log, dbc=[vehicle / dbc / "car.dbc"])


@pytest.mark.parametrize(
    "name",
    ["rav4/drive.blf", "logger/gnss-bus.MF4", "logger/gnss-decoded.mf4", "logger/truck-unfinalised.MF4"],
)
def test_half_a_file_is_refused(vehicle, tmp_path, name):
    data, cut = (vehicle / name).read_bytes(), tmp_path / name.partition("/")[2]
    cut.write_bytes(data[: len(data) // 2])
    assert "cut short" in refusal(cut, dbc=[vehicle / "logger/gnss.dbc"])


def test_the_battery_has_one_fault_which_its_warning_gives_away(vehicle):
    dataset, (found,) = load_with_reports(
        source(vehicle / "ev-battery/car.csv.gz", labels=vehicle / "ev-battery/faults.csv")
    )
    (battery,) = dataset.entities
    assert (len(battery.events), battery.rate_hz, found.label_leaks[0]) == (
        1,
        1 / 30,
        "BMSWarningInformation",
    )
    assert found.dropped == {"vehOdo": "an odometer"}
    assert found.segments > 300 and len(rows(battery)) < 1.05 * 14_973


def test_an_smd_file_equals_numpys_reading(real_data):
    path = real_data / "smd/test/machine-1-2.txt.gz"
    with gzip.open(path) as file:
        np.testing.assert_array_equal(rows(entity(path)), np.loadtxt(file, delimiter=",").astype(np.float32))


def test_smap_and_tsb_ad_have_their_published_labels(real_data):
    smap = {found.name: found for found in load(source(real_data / "smap")).entities}
    assert spans(smap["P-1"]) == [(2149, 2350), (3539, 3780), (4536, 4845)]
    assert [len(found.signals) for found in smap.values()] == [25, 55, 25, 25]
    for found in load(source(real_data / "tsb-ad")).entities:
        *_, train, _, first = found.name.split("_")
        assert (len(found.train.rows), found.events[0].start) == (int(train), int(first) - int(train))
