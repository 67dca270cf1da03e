"""Recordings with many signals, and folders whose files are much alike."""

import numpy as np
import pytest

from engine.data import load as loading
from engine.data.inject import FaultPlan, inject
from engine.data.model import Part, Signal
from engine.data.names import exactly, matches, same_unit
from tests.engine.data.helpers import dump, entity, names, refusal, said, source, spans, table

RNG = np.random.default_rng(0)


def noise(rows=300):
    return RNG.normal(size=rows).round(3)


@pytest.mark.parametrize("signals", [31, 100, 1000])
def test_faults_spread_over_all_columns(signals):
    _, events = inject(Part(RNG.normal(size=(400, signals)).astype(np.float32)), 0, FaultPlan(spacing=400))
    thirds = np.bincount([3 * event.column // signals for event in events])
    assert len({event.column for event in events}) >= 27
    assert len(thirds) == 3 and thirds.min() >= 7


def test_copies_for_faults_have_a_limit(tmp_path, monkeypatch):
    for name in "abcd":
        table(tmp_path, f"{name}.csv", x=noise(), y=noise())
    monkeypatch.setattr(loading, "MOST_COPIED_CELLS", 20_000)
    assert "--fit fleet" in refusal(tmp_path, inject=True)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [("%", "°", False), ("%", "‰", False), ("°", "deg", True), ("%", "percent", True), ("°C", "degC", True),
     ("℃", "C", True), ("°F", "F", True), ("°C", "°F", False), ("°/s", "deg/s", True), ("%", "", True)],
)  # fmt: skip
def test_units_that_are_symbols(first, second, same):
    assert same_unit(first, second) == same_unit(second, first) == same


def test_a_name_in_quotes_is_that_signal_alone():
    known = ["Speed", "speed", "ABS.Speed", "Sp*", "Temp (1, front)", '"odd"']
    for name in known:
        assert [other for other in known if matches(Signal(other), exactly(name))] == [name]
    assert [name for name in known if matches(Signal(name), "none", "speed")] == known[:3]


def test_signals_that_are_not_asked_for_are_not_decoded_but_still_known(tmp_path):
    log, dbc = dump(tmp_path, *((row / 10, f"100#{row:02X}FE") for row in range(60)))
    found = entity(log, dbc=dbc, signals=("Speed",))
    assert names(found) == ["Engine.Speed"] and "Left out Engine.Temp: not in --signals" in said(found)
    assert "Did you mean Engine.Temp" in refusal(log, dbc=dbc, signals=("Speed", "Engine.Tmp"))


def test_many_rows_a_tick_do_not_make_seconds_into_days(tmp_path):
    rows = range(4000)
    time, name = [40_000 + row // 400 / 10 for row in rows], [f"v{row % 400}" for row in rows]
    assert entity(table(tmp_path, time=time, signal=name, value=noise(4000))).rate_hz == 10


def test_a_column_of_blanks_and_fault_numbers_is_a_label(tmp_path):
    label = [""] * 200 + [1] * 10 + [""] * 40 + [2] * 10 + [""] * 40
    assert spans(entity(table(tmp_path, x=noise(), label=label))) == [(50, 60), (100, 110)]


def test_files_of_one_name_are_told_apart_in_notes(tmp_path):
    values = noise()
    for car in ("car1", "car2"):
        table(tmp_path, f"{car}/monday.csv", x=values)
    assert "same values as car1/monday.csv" in said(loading.load(source(tmp_path)).entities[1])


def test_paired_files_that_differ_only_in_their_endings_are_refused(tmp_path):
    for name in ("train/a.csv", "test/a.csv", "test/a.txt"):
        table(tmp_path, name, x=noise())
    assert "differ only in their endings" in refusal(tmp_path)


def test_a_pair_of_unequal_width_can_be_skipped(tmp_path):
    for name, width in (("train/a", 2), ("test/a", 2), ("train/b", 2), ("test/b", 3)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.savetxt(tmp_path / f"{name}.csv", RNG.normal(size=(300, width)), delimiter=",")
    assert "unnamed columns" in refusal(tmp_path)
    assert [each.name for each in loading.load(source(tmp_path, skip_bad=True)).entities] == ["a"]
