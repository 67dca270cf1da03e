from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.align import align
from engine.data.model import Signal
from engine.data.samples import Clock, Samples
from tests.engine.data.helpers import column, entity, names, refusal, said, spans, table, write

WAVE = [round(np.sin(row), 3) for row in range(100)]


@given(
    st.lists(st.sets(st.integers(0, 60), min_size=1), min_size=2, max_size=4), st.sampled_from([20, 50, 125])
)
def test_every_row_holds_the_last_value_at_or_before_its_time(ticks, rate):
    samples = Samples(Path("drive"), Clock())
    ticks = [sorted({*some, 0, 100}) for some in ticks]
    for index, some in enumerate(ticks):
        samples.add(Signal(str(index)), np.array(some), 1.7e9 + np.array(some) / 100)
    recording = align(samples, rate)
    expected = [
        [max(tick for tick in some if tick * rate <= row * 100) for some in ticks] for row in range(rate + 1)
    ]
    assert recording.part.rows.tolist() == expected


def test_rows_start_when_every_signal_has_a_value(tmp_path):
    found = entity(table(tmp_path, Time=range(5), a=[5, 3, 4, 2, 1], b=["", 7, "", 8, ""]))
    assert (column(found, "a"), column(found, "b")) == ([3, 4, 2, 1], [7, 7, 8, 8])
    assert "first 1 row" in said(found) and "2 of 8 values are held" in said(found)


def test_a_dropout_is_held_and_a_long_gap_ends_the_segment(tmp_path):
    times = [*range(5), *range(7, 20), *range(5000, 5010)]
    found = entity(table(tmp_path, Time=times, a=[-time for time in times]))
    assert column(found, "a")[3:9] == [-3, -4, -4, -4, -7, -8]
    assert (len(found.train.rows), found.train.starts, found.test.starts) == (15, (0,), (0, 5))


def test_a_lower_rate_takes_every_other_row(tmp_path):
    found = entity(table(tmp_path, Time=[row / 10 for row in range(100)], a=WAVE), rate=5)
    assert column(found, "a") == pytest.approx(WAVE[::2])


def test_a_grid_beyond_the_limit_is_refused(tmp_path):
    assert "lower --rate" in refusal(table(tmp_path, Time=range(100), a=WAVE), rate=1e9)


def test_counters_checksums_odometers_and_late_signals_are_left_out(tmp_path):
    path = table(
        tmp_path,
        speed=WAVE,
        warming=range(100),
        parked=[0] * 100,
        tick=[row % 16 for row in range(100)],
        EngCRC=WAVE,
        vehOdo=range(100),
        TripDistance=range(100),
        late=[""] * 60 + WAVE[60:],
        empty=[""] * 100,
        driver=["A"] * 100,
    )
    found = entity(path)
    assert names(found) == ["speed", "warming", "parked"]
    assert all(
        name in said(found)
        for name in ("tick", "EngCRC", "vehOdo", "TripDistance", "late", "empty", "driver")
    )
    assert names(entity(path, signals=("SP*", "tick"))) == ["speed", "tick"]
    assert names(entity(path, exclude=("?arked",))) == ["speed", "warming"]
    assert "Did you mean speed" in refusal(path, exclude=("sped",))


@pytest.mark.parametrize(
    "marks", [("0", "1"), ("", "x"), ("Normal", "Attack"), ("no", "YES"), ("0", "3"), ("FALSCH", "WAHR")]
)
def test_label_spellings(tmp_path, marks):
    labels = [marks[row in (70, 71)] for row in range(100)]
    assert spans(entity(table(tmp_path, a=WAVE, is_anomaly=labels))) == [(20, 22)]


@pytest.mark.parametrize(
    "text",
    [
        "start,end\n2026-03-04 10:01:10,2026-03-04 10:01:12\n",
        "From;To;What\n04.03.2026 10:01:10;04.03.2026 10:01:12;stall\n",
        "start,end\n03/04/2026 10:01:10,03/04/2026 10:01:12\n",
        "start,end\n2026-03-04T11:01:10+01:00,2026-03-04T11:01:12+01:00\n",
        "start,end\n10:01:10,10:01:12\n",
        "70,72\n",
        "start [ms],end [ms]\n69500,72000\n",
        "file,start,end\nother,1,2\ndrive.csv,70,72\n",
        "".join(f"{int(70 <= row <= 72)}\n" for row in range(100)),
    ],
)
def test_intervals_are_inclusive_in_any_spelling(tmp_path, text):
    path = table(tmp_path, Time=[f"2026-03-04 10:0{row // 60}:{row % 60:02}" for row in range(100)], a=WAVE)
    assert spans(entity(path, labels=write(tmp_path, text, "faults.csv"))) == [(20, 23)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0\n1\n0\n", "3 labels"),
        ("start,end\n500,600\n", "no interval covers"),
        ("start,end\n9,3\n", "ends before"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, text, words):
    assert words in refusal(
        table(tmp_path, Time=range(100), a=WAVE), labels=write(tmp_path, text, "faults.csv")
    )


@pytest.mark.parametrize(
    ("text", "expected"), [("78,1001", [(28, 32)]), ("78,79\n1000,1001", [(28, 30), (30, 32)])]
)
def test_a_gap_parts_two_faults_but_not_one(tmp_path, text, expected):
    path = table(tmp_path, Time=[*range(80), *range(1000, 1020)], a=WAVE)
    assert spans(entity(path, labels=write(tmp_path, f"start,end\n{text}\n", "faults.csv"))) == expected


def test_labels_change_no_row_and_faults_in_training_are_reported(tmp_path):
    labels = [int(row in (3, 4, 80)) for row in range(100)]
    found = entity(table(tmp_path, a=WAVE, lamp=[3 * label for label in labels], Label=labels), split=0.6)
    assert (names(found), len(found.train.rows), spans(found)) == (["a", "lamp"], 60, [(20, 21)])
    assert "2 rows labelled as faulty" in said(found) and "first: lamp." in said(found)
