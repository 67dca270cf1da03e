"""Clocks, labels, units and lines that are not as they should be."""

from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
from asammdf import MDF
from asammdf import Signal as Measured
from hypothesis import given
from hypothesis import strategies as st

from engine.data.load import read_signals
from engine.data.model import Signal
from engine.data.names import same_unit
from engine.data.options import read_options
from engine.data.tables import lines
from engine.data.tables.stamps import read_stamps
from tests.engine.data.helpers import column, dump, entity, names, refusal, said, spans, table, write

WAVE = [row * 37 % 101 + 0.5 for row in range(100)]


@pytest.mark.parametrize(("row", "time"), [(50, 0), (50, 9999), (0, 9999), (99, 3)])
def test_one_wrong_stamp_costs_one_row(tmp_path, row, time):
    times = [*range(100, 200)]
    times[row] = time
    found = entity(table(tmp_path, Time=times, a=WAVE))
    expected = [*WAVE[:row], *WAVE[row - 1 : row] * (0 < row < 99), *WAVE[row + 1 :]]
    assert column(found, "a") == expected and "the overlap, 1 row," in said(found)


def test_a_clock_that_is_set_back_costs_the_overlap_in_logs_and_mdf_too(tmp_path):
    times, values = [*range(60), *range(55, 95)], [*range(60), *range(160, 200)]
    log, dbc = dump(
        tmp_path, *((time, f"100#00{value + 40:02X}") for time, value in zip(times, values, strict=True))
    )
    with MDF() as mdf:
        mdf.append([Measured(np.array(values), np.arange(100.0), name="Temp")])
        path = mdf.save(tmp_path / "drive.mf4")
    records = np.rec.fromarrays([np.arange(100.0), np.array(values)]).tobytes()
    path.write_bytes(
        path.read_bytes().replace(
            records, np.rec.fromarrays([np.array(times, float), np.array(values)]).tobytes()
        )
    )
    expected = [*range(59), *range(164, 200)]
    assert column(entity(log, dbc=dbc), "Engine.Temp") == column(entity(path), "Temp") == expected


def test_rows_out_of_order_are_refused(tmp_path):
    times = np.random.default_rng(0).permutation(100)
    assert "backwards" in refusal(table(tmp_path, Time=times, a=WAVE))


@pytest.mark.parametrize(
    ("step", "first", "unit", "rate"),
    [(20, 0, "ms", 50), (30, 0, "s", 1 / 30), (10_000, 900_000_000, "us", 100), (16.5, 0, "ms", 60)],
)
def test_a_clock_without_a_unit_needs_one_unless_its_steps_are_small(tmp_path, step, first, unit, rate):
    path = table(tmp_path, Time=[first + step * row for row in range(100)], a=WAVE)
    assert "--time-unit" in refusal(path)
    assert entity(path, time_unit=unit).rate_hz == rate


def test_two_columns_that_could_be_the_clock_need_a_choice(tmp_path):
    path = table(tmp_path, ECU_time=np.arange(100) / 10, CAN_time=np.arange(100) / 4, a=WAVE)
    assert "--time" in refusal(path)
    assert entity(path, time="CAN_time").rate_hz == 4
    assert "--time-unit does not apply" in refusal(table(tmp_path, a=WAVE), time_unit="ms")


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2040, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%A, %B %d, %Y"]),
)
def test_a_stamp_gives_back_its_time(moment, spelling):
    (reading,) = read_stamps([moment.strftime(f"{spelling} %H:%M:%S.%f")]).readings
    assert reading[0] == pytest.approx((moment - datetime(1970, 1, 1)).total_seconds(), abs=1e-6)


@pytest.mark.parametrize(
    ("marks", "healthy"),
    [(("F0", "F3"), "f0"), (("1", "-1"), "1"), (("1.0", "2.0"), "1"), (("None", "Misfire"), "None")],
)
def test_healthy_names_the_class_that_is_no_fault(tmp_path, marks, healthy):
    path = table(tmp_path, a=WAVE, Label=["" if row == 72 else marks[row in (70, 71)] for row in range(100)])
    assert spans(entity(path, healthy=(healthy,))) == [(20, 22)]
    assert "--healthy" in refusal(path)
    assert "--healthy F9 is no label" in refusal(path, healthy=("F9",))


@pytest.mark.parametrize(
    "text",
    [
        "start,end,class\n60,69,F0\n70,72,F1\n",
        "class\n" + "".join(f"F{int(70 <= row <= 72)}\n" for row in range(100)),
    ],
)
def test_healthy_applies_to_a_labels_file(tmp_path, text):
    labels = write(tmp_path, text, "faults.csv")
    assert spans(entity(table(tmp_path, Time=range(100), a=WAVE), labels=labels, healthy=("F0",))) == [
        (20, 23)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Faults from start to end\n\nstart,end,note\n# checked\n60,61,a\n70,72",
        "start,end,kind\n-,-,\n60,61,a\n70,72,b\n",
        "start,end\n60,61\nstart,end\n70,72\n",
        "# start;end\n[s];[s]\n60,0;61,0\n69,5;72,5\n",
        "start,end\n60,61\n69.2,69.4\n71,72\n",
    ],
)
def test_every_line_of_a_labels_file_counts(tmp_path, text):
    found = entity(table(tmp_path, Time=range(100), a=WAVE), labels=write(tmp_path, text, "faults.csv"))
    assert spans(found) == [(10, 12), (20, 23)]


@pytest.mark.parametrize("line", ["80", "soon,later", "#80,85", "#REF!,85", "500,600", "80,", "85,80"])
@pytest.mark.parametrize("place", [1, 3])
def test_no_line_of_a_labels_file_is_lost(tmp_path, line, place):
    rows = ["start,end", "60,61", "70,72"]
    rows.insert(place, line)
    labels = write(tmp_path, "\n".join(rows), "faults.csv")
    assert f"line {place + 1}" in refusal(table(tmp_path, Time=range(100), a=WAVE), labels=labels)


def test_units_are_mended_or_given(tmp_path):
    path = write(tmp_path, "Ã–l [Â°C],v\n1,2\n3,4\n")
    assert entity(path, unit=("V=mph",)).signals == (Signal("Öl", "°C"), Signal("v", "mph"))
    assert read_signals(str(path), read_options(unit={"v": "mph"}), ["v"], None).signals == (
        Signal("v", "mph"),
    )
    assert "matches no signal" in refusal(path, unit=("w=mph",))
    assert same_unit("\ufffds", "µs") and same_unit("°C", "Â°C") and not same_unit("\ufffds", "ms")


def test_a_separator_within_a_name_is_refused_where_no_bracket_explains_it(tmp_path):
    assert "heading has 4 names" in refusal(write(tmp_path, "Time,Speed, front,RPM\n0,1,2\n1,3,4\n"))
    assert names(entity(write(tmp_path, "Time,Speed,RPM,Comment\n0,1,2\n1,3,4\n"))) == ["Speed", "RPM"]


@given(
    st.lists(st.tuples(st.integers(1, 100), st.sampled_from(["", "Lap 2", "Pause,,", "# x", "Time,a,b"]))),
    st.integers(1, 400),
)
def test_lines_that_are_no_data_change_no_row_wherever_a_batch_ends(tmp_path_factory, asides, batch):
    rows = ["Time,a,b", *(f"{row},{value},{'0x10' if row == 90 else -row}" for row, value in enumerate(WAVE))]
    for place, line in asides[:5]:
        rows.insert(place + 10, line)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_BATCH_CHARACTERS", batch)
        found = entity(write(tmp_path_factory.mktemp("asides"), "\n".join(rows) + "\n"))
    assert (column(found, "a"), column(found, "b")[89:92]) == (WAVE, [-89, 16, -91])


@pytest.mark.parametrize("spelling", ["{}-", "({})"])
def test_other_ways_to_write_a_minus(tmp_path, spelling):
    assert column(entity(table(tmp_path, a=map(spelling.format, WAVE), b=WAVE)), "a") == [
        -one for one in WAVE
    ]


def test_a_name_that_two_messages_use_is_two_signals(tmp_path):
    rows = "".join(f"{row // 2},{'AB'[row % 2]},Temp,{row % 2 * 50 + row % 3}\n" for row in range(20))
    rows += "9,A,Other,1\n"
    found = entity(write(tmp_path, f"Time,Message,Signal,Value\n{rows}"))
    assert (column(found, "A.Temp")[:3], column(found, "B.Temp")[:3]) == ([0, 2, 1], [51, 50, 52])


def test_haltech_values_are_scaled_and_error_codes_are_missing(tmp_path):
    head = (
        "%DataLog%\nChannel : Coolant\nType : Temperature\nChannel : Odd, new\nType : Other\nLog : 20260304\n"
    )
    rows = "10:00:00.000,3631,7\n10:00:00.100,-2147483617,\n10:00:00.200,3641,8\n"
    found = entity(write(tmp_path, head + rows), rate=10)
    assert found.signals == (Signal("Coolant", "K"), Signal("Odd, new"))
    assert column(found, "Coolant") == pytest.approx([363.1, 363.1, 364.1])


def test_a_named_code_of_an_mdf_measurement_is_scaled_or_missing(tmp_path):
    conversion = {"default_addr": {"a": 0.5, "b": -40}}
    for place, (code, text) in enumerate([(0, b"Cold"), (254, b"Sensor_Error")]):
        conversion |= {f"lower_{place}": code, f"upper_{place}": code, f"text_{place}": text}
    with MDF(version="4.10") as mdf:
        mdf.append(
            [Measured(np.array([100, 254, 0, 90], "u1"), np.arange(4.0), "°C", "T", conversion=conversion)]
        )
        path = mdf.save(tmp_path / "drive.mf4")
    assert column(entity(path, rate=1), "T") == [10, 10, -40, 5]


def test_a_workbook_reads_as_its_longest_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Car 7"])
    sheet = book.create_sheet("Drive")
    for row in (["Export"], [], ["Time", "Speed", "Brake"], [None, "km/h"]):
        sheet.append(row)
    for row, value in enumerate(WAVE):
        sheet.append([datetime(2026, 3, 4, 23, 59, 55) + timedelta(seconds=row / 10), value, row % 9 == 0])
    book.save(tmp_path / "drive.xlsx")
    found = entity((tmp_path / "drive.xlsx").rename(tmp_path / "drive.dat"))
    assert (found.signals[0], column(found, "Speed"), found.rate_hz) == (Signal("Speed", "km/h"), WAVE, 10)
    book.copy_worksheet(sheet)
    book.save(tmp_path / "drive.xlsx")
    assert "several sheets" in refusal(tmp_path / "drive.xlsx")
