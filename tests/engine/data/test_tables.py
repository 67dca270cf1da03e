import gzip
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.data.helpers import INPUTS, column, entity, names, refusal, rows, said, spans, table, write

CLEAN = np.loadtxt(INPUTS / "same-clean.csv", delimiter=",", skiprows=1)
VALUES = CLEAN[:, 1:5].astype(np.float32)
NAMES = ["Speed", "RPM", "Gear", "Coolant"]
START = datetime(2026, 3, 4, 23, 59, 50)


def body(time=lambda row: f"{row / 10:.1f}", separator=",", number=str):
    return "".join(
        separator.join([time(row), *map(number, CLEAN[row, 1:5].tolist())]) + "\n" for row in range(240)
    )


def at(spelling, cut=None):
    return lambda row: (START + timedelta(seconds=row / 10)).strftime(spelling)[:cut]


def assert_clean(found):
    assert names(found) == NAMES
    np.testing.assert_array_equal(rows(found), VALUES)
    assert found.rate_hz == 10


@pytest.mark.parametrize("path", sorted(INPUTS.glob("same-*.csv")), ids=lambda path: path.stem)
def test_every_form_of_one_recording_reads_the_same(path):
    found = entity(path, **({"labels": INPUTS / "faults.csv"} if "long" in path.name else {}))
    assert_clean(found)
    assert spans(found) == [(60, 75)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("header-only.csv", ["no rows"]),
        ("not-a-log.asc", ["no CAN data frames"]),
        ("time-runs-backwards.csv", ["line 122", "'Time'", "backwards"]),
        ("two-label-columns.csv", ["'Label' and 'Anomaly'", "--label"]),
        ("word-in-number-column.csv", ["line 101", "'RPM'", "sensor fault", "--exclude"]),
    ],
)
def test_a_refusal_names_the_file_the_place_and_the_remedy(name, words):
    message = refusal(INPUTS / f"refuse-{name}")
    assert all(word in message for word in [name, *words])


def test_the_remedies_of_refusals_work():
    assert names(entity(INPUTS / "refuse-two-label-columns.csv", label="anomaly")) == NAMES
    assert "RPM" not in names(entity(INPUTS / "refuse-word-in-number-column.csv", exclude=("RPM",)))


def test_each_signal_follows_its_own_time_column():
    path = INPUTS / "refuse-time-column-per-signal.csv"
    raw = np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.float32)
    # RPM lags by 0.04 s, so the row at 0.1 s has the second speed and the first RPM.
    np.testing.assert_array_equal(rows(entity(path)), np.column_stack([raw[1:, 1], raw[:-1, 3]]))


HEAD = "Time,Speed,RPM,Gear,Coolant\n"
EXPORTS = {
    "torque": "GPS Time, Device Time, Speed (km/h), RPM(rpm), Gear, Coolant(°C)\n"
    + body(lambda row: at("%a %b %d %H:%M:%S GMT+01:00 %Y,")(row) + at("%d-%b-%Y %H:%M:%S.%f", -3)(row)),
    "motec": '"Format","MoTeC CSV File",,,"Workbook",""\n'
    '"Log Date","04/03/2026",,,"Origin Time","0.000","s"\n'
    '"Sample Rate","10.000","Hz",,"End Time","24.0","s"\n"Beacon Markers","3.1 9.2"\n\n\n'
    '"Time","Speed","RPM","Gear","Coolant"\n"s","km/h","rpm","","C"\n\n\n' + body(number='"{}"'.format),
    "aim": '"Format","AIM CSV File"\n"Time","10:22:01"\n"Beacon Markers","3","9","12","20"\n\n'
    + HEAD * 2
    + '"sec","km/h","rpm","#","C"\n"","1","2","3","4"\n'
    + body(),
    "vcds": "Wednesday,04,March,2026,23:59:50\n8E0 910 115,,1.8L R4/5VT\n\n,Group A:,'002\n"
    "Marker,STAMP,Speed,RPM,Gear,Coolant\n,,km/h,/min,,°C\n" + body(lambda row: f",{row / 10}"),
    "date above the heading": "04.03.2026 23:59\n" + HEAD + body(),
    "excel hint": "sep=;\n" + HEAD.replace(",", ";") + body(separator=";"),
    "padded title": "Export,,,,\nRate,10,,,\n,,,,\n" + HEAD + body(),
    "savetxt": "# Time Speed RPM Gear Coolant\n" + body(separator="   "),
    "comments": "# logger 3\n" + HEAD + body().replace("\n5.0,", "\n# lap 2\n5.0,"),
    "repeated heading": HEAD + body().replace("\n5.0,", f"\n{HEAD}5.0,"),
    "cut last line": HEAD + body() + "24.0,5",
    "footer": HEAD + body() + "End of log\n",
    "power loss": HEAD + body() + "\0" * 500,
    "newest first": HEAD + "".join(reversed(body().splitlines(keepends=True))),
    "doubled rows": HEAD + "".join(line * 2 for line in body().splitlines(keepends=True)),
    "jitter": HEAD + body(lambda row: f"{row / 10 + (0.02, -0.02, 0.0)[row % 3]:.3f}"),
    "whole seconds": HEAD + body(at("%Y-%m-%d %H:%M:%S")),
    "minutes and tenths": HEAD + body(at("%M:%S.%f", -5)),
    "iso with zone": HEAD + body(at("%Y-%m-%dT%H:%M:%S.%f+05:30")),
    "compact iso": HEAD + body(at("%Y%m%dT%H%M%S%f", -3)),
    "month first": HEAD + body(at("%m/%d/%Y %I:%M:%S.%f %p")),
    "day first": HEAD + body(at("%d/%m/%y %H:%M:%S.%f")),
    "date and time apart": "Date," + HEAD + body(at("%d.%m.%Y,%H:%M:%S.%f")),
    "clocks go back": HEAD
    + body(
        lambda row: (
            f"2026-10-25 02:59:{48 + row / 10:04.1f}+02:00"
            if row < 120
            else f"2026-10-25 02:00:{row / 10 - 12:04.1f}+01:00"
        )
    ),
    "timedelta": HEAD + body(lambda row: f"0 days 00:00:{row / 10:09.6f}"),
    "unix milliseconds": HEAD + body(lambda row: str(1772668790000 + 100 * row)),
    "unix nanoseconds": HEAD + body(lambda row: str(1772668790 * 10**9 + 10**8 * row)),
    "spreadsheet days": HEAD + body(lambda row: f"{46085.5 + row / 864000:.10f}"),
    "microseconds": HEAD.replace("Time", "t_us") + body(lambda row: str(row * 100_000)),
    "pandas index twice": ",Unnamed: 0," + HEAD + body(lambda row: f"{row},{row},{row / 10}"),
    "english thousands": HEAD + body(number='"{:,.2f}"'.format),
    "german thousands": HEAD.replace(",", ";")
    + body(
        lambda row: f"{row // 10},{row % 10}",
        ";",
        lambda value: f"{value:_.2f}".replace(".", ",").replace("_", "."),
    ),
    "french thousands": HEAD.replace(",", "\t")
    + body(separator="\t", number=lambda value: f"{value:_.2f}".replace(".", ",").replace("_", "\u202f")),
    "note over two lines": "Time,Note,"
    + HEAD[5:]
    + body(lambda row: f'{row / 10},"a, b\nc"' if row == 9 else f"{row / 10},"),
    "car scanner": '"SECONDS";"PID";"VALUE";"UNITS";"LATITUDE";\n'
    + "".join(
        f'"{5000 + row / 10}";"{name}";"{CLEAN[row, at + 1]}";"";"48.1";\n'
        for row in range(240)
        for at, name in enumerate(NAMES)
    ),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_exports_of_loggers_and_spreadsheets_read_the_same(tmp_path, kind):
    assert_clean(entity(write(tmp_path, EXPORTS[kind])))


@settings(max_examples=15)
@given(
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.lists(st.tuples(*[st.floats(-(2.0**40), 2.0**40, width=32)] * 2), min_size=4, max_size=12),
)
def test_any_dialect_gives_back_the_numbers(tmp_path_factory, marks, encoding, line_end, values):
    separator, decimal = marks
    lines = [
        ["Zeit", "Öl [°C]", "b"],
        *([f"{row / 2}", repr(a), repr(b)] for row, (a, b) in enumerate(values)),
    ]
    text = line_end.join(separator.join(line).replace(".", decimal) for line in lines)
    found = entity(write(tmp_path_factory.mktemp("dialect"), text, encoding=encoding))
    assert (found.signals[0].name, found.signals[0].unit) == ("Öl", "°C")
    assert rows(found).tolist() == [list(pair) for pair in values]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a;b\n1.234;5\n987;6\n", "decimal or groups thousands"),
        ('a,b\n"1,234",5\n987,6\n', "decimal or groups thousands"),
        ("a,b\n1,5,2,5\n1,6,2,7\n", "line 2 has 4 cells"),
        ("Time,a\n01/02/2024 10:00,1\n01/02/2024 10:01,2\n01/03/2024 10:00,3\n", "day or the month"),
        ("Time,a,b\nsoon,1,2\n1,2,3\n2,3,4\n3,4,5\n", "line 2: column 'Time' holds 'soon'"),
        ("a,b,c\nerr,1,2\n1,2,3\n2,3,4\n3,4,5\n", "line 2: column 'a' holds 'err'"),
        ("Time,a\n0,1\n,2\n2,3\n", "line 3 has values, but no time"),
        ("a,b\n1_000,2\n3,4\n5,6\n", "'1_000'"),
        ("a,b\n900,2\n5k,4\n", "other cells have no unit"),
        ("a,b\n900,2\n800,2\n5-,4\n", "not a number"),
        ("a,b\n12 V,2\n900 mV,4\n", "other cells are in V"),
        ("Time,car_id,a\n" + "".join(f"{row // 2},{row % 2},{row}\n" for row in range(20)), "'car_id'"),
        ("Time,x,Unit\n" + "".join(f"{row},5,km/h\n{row},900,1/min\n" for row in range(9)), "'Unit'"),
        ("Time,a\n0,1\n1,2\nTotal,3\n", "'Total', which is not a number. Correct the time"),
        ("Time,ID,DLC,Data\n0,123,2,0011\n1,124,2,0012\n", "raw CAN frames"),
        ("Time,Signal,Value,Unit\n0,v,1,km/h\n1,v,2,mph\n", "both km/h and mph"),
        ("a,Label\n1,-1\n2,1\n", "unclear which rows are faults"),
        ("a,Label\n1,lap\n2,pit\n", "not a label"),
        ("start,end\n1,2\n3,4\n", "--labels"),
        ("", "is empty"),
        ("\0\1\2\0\0\7\0\0\0\xff" * 99, "drive.csv"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, words):
    assert words in refusal(write(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5,2\n3,4\n", {"s1": [1.5, 3], "s2": [2, 4]}),
        ("0,1\n5.0,6\n7,8\n", {"0": [5, 7], "1": [6, 8]}),
        (",0,1\n0,5,6\n1,7,8\n", {"0": [5, 7], "1": [6, 8]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("a,b\n12.5 V,0x10\n−3 V,0xff\n", {"a": [12.5, -3], "b": [16, 255]}),
        ("a,a,Brake\n1,2,ON\n3,4,off\n", {"a": [1, 3], "a #2": [2, 4], "Brake": [1, 0]}),
        (
            "T (front),T (rear),V[0]\n5,2,3\n4,5,6\n",
            {"T (front)": [5, 4], "T (rear)": [2, 5], "V[0]": [3, 6]},
        ),
        ("Time,Injection time,T [°C]\n0,3,80\n1,2,81\n", {"Injection time": [3, 2], "T": [80, 81]}),
        ("a,b\n1,2\ninf,1e39\n3,4\n", {"a": [1, 1, 3], "b": [2, 2, 4]}),
        ("Time,Name,Value\n0,RPM,1\n1,rpm,2\n2,RPM,3\n", {"RPM": [1, 2, 3]}),
        ("T,d\n80,1\n80,2\n81,3\n", {"T": [80, 80, 81], "d": [1, 2, 3]}),
        ("Time,a,b\n0,1,\n1,,2\n2,3,\n3,,4\n4,5,\n", {"a": [3, 5], "b": [2, 4]}),
        ("Time,Channel,Value,v\n0,1,5,3\n1,1,6,2\n", {"Channel": [1, 1], "Value": [5, 6], "v": [3, 2]}),
        (
            ",,Rpm,Load\nMarker,TIME,(G28),\n,STAMP,/min,%\n,0,8,2\n,1,7,3\n",
            {"Rpm (G28)": [8, 7], "Load": [2, 3]},
        ),
        ("t,what,x\n0,a,1\n0,b,2\n1,a,3\n1,b,4\n", {"a": [1, 3], "b": [2, 4]}),
    ],
)
def test_small_tables_give_these_signals(tmp_path, text, expected):
    found = entity(write(tmp_path, text))
    assert {name: column(found, name) for name in names(found)} == expected


def test_an_unnamed_clock_is_no_signal(tmp_path):
    path = write(tmp_path, body())
    assert "--time 's1'" in said(entity(path))
    assert entity(path, time="s1").rate_hz == 10


def test_values_beyond_float32_are_reported(tmp_path):
    assert "too large for float32" in said(entity(table(tmp_path, a=[1, "1e39", 2])))


@pytest.mark.parametrize("name", ["a*[1]'\"x.csv", "drive.CSV.GZ"])
def test_file_names_stay_literal(tmp_path, name):
    data = (HEAD + body()).encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("GZ") else data)
    table(tmp_path, "ab1'\"x.csv", other=[1, 2])
    assert_clean(entity(tmp_path / name))


def test_parquet_keeps_its_types(tmp_path):
    duckdb.sql(
        "SELECT TIMESTAMP '2026-03-04' + to_milliseconds((Time * 1000)::INT) AS \"when\", "
        "Speed::DECIMAL(9, 2) AS Speed, "
        f"RPM, Gear, Coolant, Label::BOOLEAN AS Label, 'x' AS note FROM '{INPUTS / 'same-clean.csv'}'"
    ).write_parquet(str(tmp_path / "plain.parquet"))
    found = entity((tmp_path / "plain.parquet").rename(tmp_path / "a[1]*.parquet"))
    assert_clean(found)
    assert spans(found) == [(60, 75)]


def test_numpy_arrays_may_be_named(tmp_path):
    columns = dict(zip(["time", *NAMES], CLEAN.T, strict=False))
    np.savez(tmp_path / "a.npz", **columns)
    np.save(tmp_path / "b.npy", np.rec.fromarrays(list(columns.values()), names=list(columns)))
    assert_clean(entity(tmp_path / "a.npz"))
    assert_clean(entity(tmp_path / "b.npy"))


def test_pickles_and_cut_files_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress((HEAD + body()).encode())[:-200])
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    assert "without objects" in refusal(tmp_path / "objects.npy")
    assert "cut short" in refusal(tmp_path / "cut.csv.gz")
    assert "not a whole Parquet" in refusal(tmp_path / "cut.parquet")
