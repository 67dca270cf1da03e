"""One drive's frames in the tables and logs of many tools."""

import base64

import duckdb
import pytest

from engine.data.bus import frame_tables
from tests.engine.data.helpers import DBC, column, entity, refusal, said, write

SPEEDS = [5 + row % 11 * 9 for row in range(60)]
CLOCKS = [
    f"{23 if row < 30 else 0}:{59 if row < 30 else 0:02}:{(57 + row // 10) % 60:02}" for row in range(60)
]
BUSMASTER = "***BUSMASTER Ver 3.2.2***\n***START DATE AND TIME 4:3:2026 23:59:56:1***\n"
# A heading, and a line from the row's number, its time in seconds and the first of its two bytes.
FORMS = {
    "python-can": (
        "timestamp,arbitration_id,extended,remote,error,dlc,data",
        lambda _, time, byte: f"{time},0x100,0,0,0,2,{base64.b64encode(bytes([byte, 50])).decode()}",
    ),
    "savvycan without direction": (
        "Time Stamp,ID,Extended,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8",
        lambda row, _, byte: f"{900_000_000 + row * 100_000},00000100,false,0,2,{byte:02X},32,",
    ),
    "cabana in decimal": ("time,addr,bus,data", lambda _, time, byte: f"{time},256,0,{byte:02x}32"),
    "decimal bytes": ("Time (ms);CAN ID;DLC;B0;B1", lambda row, _, byte: f"{row * 100};100;2;{byte};50"),
    "list of bytes": ("t,id,payload", lambda _, time, byte: f'{time},0x100,"[{byte}, 50]"'),
    "spaced bytes": (
        "Logger 3\nTime\tID\tLength\tData",
        lambda _, time, byte: f"{time}\t100h\t2\t{byte:02X} 32",
    ),
    "decimal comma": ("Zeit;ID;Data", lambda row, _, byte: f"{row // 10},{row % 10};0x100;{byte:02X}-32"),
    "time of day": ("Time,ID,Data", lambda row, _, byte: f"{CLOCKS[row]}.{row % 10},0x100,{byte:02X}32"),
    "hhmmss": (
        "Time,ID,Data",
        lambda row, _, byte: f"{235959 if row < 10 else row // 10 - 1}.{row % 10},0x100,{byte:02X}32",
    ),
    "spreadsheet's days": (
        "Time,ID,Data",
        lambda _, time, byte: f"{46_000.5 + time / 86_400:.10f},0x100,{byte:02X}32",
    ),
    "cl2000": (
        "# Logger type: CL2000\nTimestamp;Type;ID;Data",
        lambda row, _, byte: f"04T10000{row // 10}{row % 10}00;0;100;{byte:02x}32",
    ),
    "no heading": ("", lambda _, time, byte: f"{1.7e9 + time},0100,2,{byte:02x},32,R"),
    "busmaster": (
        f"{BUSMASTER}***HEX***\n***SYSTEM MODE***",
        lambda row, _, byte: f"{CLOCKS[row]}:{row % 10}000 Rx 1 0x100 s 2 {byte:02X} 32",
    ),
    "busmaster, decimal and relative": (
        f"{BUSMASTER}***DEC***\n***RELATIVE MODE***",
        lambda _, __, byte: f"00:00:00:1000 Rx 1 256 s 2 {byte:03} 050",
    ),
    "asc with names alone": (
        "base hex  timestamps absolute",
        lambda _, time, byte: f" {time:.6f} 1  Engine  Rx   d 2 {byte:02X} 32",
    ),
    "trc 1.2": (
        ";$FILEVERSION=1.2",
        lambda row, _, byte: f" {row + 1}) {row * 100}.0 1 Rx 0100 2 {byte:02X} 32",
    ),
}


def text_of(kind):
    heading, line = FORMS[kind]
    return "\n".join([heading, *(line(row, row / 10, 2 * speed) for row, speed in enumerate(SPEEDS))]) + "\n"


@pytest.fixture
def dbc(tmp_path):
    return [write(tmp_path, DBC, "car.dbc")]


@pytest.mark.parametrize("kind", FORMS)
def test_each_form_gives_the_same_signal(tmp_path, dbc, monkeypatch, kind):
    monkeypatch.setattr(frame_tables, "BATCH", 16)
    path = write(tmp_path, text_of(kind), "drive.txt")
    found = entity(path, dbc=dbc)
    assert (column(found, "Engine.Speed"), found.rate_hz) == (SPEEDS, 10)
    assert "--dbc" in refusal(path)


@pytest.mark.parametrize("kind", FORMS)
def test_a_damaged_line_costs_only_its_frame(tmp_path, dbc, kind):
    lines = text_of(kind).splitlines()
    lines.insert(-20, lines[-20][: len(lines[-20]) // 2] + "§§")
    found = entity(write(tmp_path, "\n".join(lines) + "\n"), dbc=dbc)
    assert column(found, "Engine.Speed") == SPEEDS and "Skipped" in said(found)


def test_frames_in_parquet(tmp_path, dbc):
    rows = duckdb.read_csv(str(write(tmp_path, text_of("cabana in decimal"))))
    rows.select("time, addr, unhex(data) AS data").write_parquet(str(tmp_path / "drive.parquet"))
    assert column(entity(tmp_path / "drive.parquet", dbc=dbc), "Engine.Speed") == SPEEDS


def test_what_a_table_of_frames_leaves_open_is_refused(tmp_path, dbc):
    unitless = write(tmp_path, text_of("decimal bytes").replace(" (ms)", ""))
    assert "--time-unit" in refusal(unitless, dbc=dbc)
    assert entity(unitless, dbc=dbc, time_unit="ms").rate_hz == 10
    both = write(tmp_path, DBC.replace("512", "100"), "both.dbc")
    assert "hex or decimal" in refusal(unitless, dbc=[both], time_unit="ms")
    assert "without times" in refusal(write(tmp_path, "  can0  100   [2]  0A 32\n" * 9), dbc=dbc)
    assert "raw CAN frames" in refusal(write(tmp_path, "At 1.5 got 100: 0a 32 00 00 00 00 00 00\n" * 9))


@pytest.mark.parametrize(
    ("heading", "line"),
    [
        ("ID,Data\n", "0x12{id},84{row:02X}0A0000000000"),
        ("", "{row}.5,28{id},84{row:02X}0A0000000000"),
        ("", "{row}.5,28{id},8,132,{row},10,0,0,0,0,255"),
        (
            "Chn Identifier DLC D0...D7 Time\n",
            " 0  0000012{id}  8  84 {row:02X} 0A 00 00 00 00 00  {row}.5 R",
        ),
    ],
)
def test_frames_that_cannot_be_decoded_are_not_taken_for_signals(tmp_path, heading, line):
    lines = "".join(line.format(row=row, id=row % 3) + "\n" for row in range(60))
    assert "raw CAN frames" in refusal(write(tmp_path, heading + lines))


def test_measurements_under_the_heading_data_are_no_frames(tmp_path):
    lines = "".join(f"{row // 2},{'ab'[row % 2]},{row % 7 + 10}\n" for row in range(40))
    assert column(entity(write(tmp_path, f"Time,ID,Data\n{lines}")), "a")[:3] == [10, 12, 14]
