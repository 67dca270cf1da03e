import gzip
import importlib.util

import can
import numpy as np
import pytest
from asammdf import MDF
from asammdf import Signal as Measured
from cantools.database.can import Message, Signal
from cantools.database.conversion import BaseConversion
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.bus import library_logs, text_logs
from engine.data.bus.frames import EXTENDED
from engine.data.bus.signals import physical_values, raw_values
from tests.engine.data.helpers import DBC, J1939, column, dump, entity, names, refusal, said, write

READERS = {
    "log": text_logs.read_candump,
    "asc": lambda path: text_logs.read_asc(path, {}),
    "trc": library_logs.read_trc,
    "blf": library_logs.read_blf,
}


def frames_of(reader, path):
    return [
        (round(time, 6), bus, frame_id, bytes(data[:length]))
        for batch in reader(path)
        for time, bus, frame_id, length, data in zip(
            batch.times, batch.buses, batch.ids, batch.lengths, batch.data, strict=True
        )
    ]


@st.composite
def signals(draw):
    is_float = draw(st.booleans()) and draw(st.booleans())
    length = draw(st.sampled_from([32, 64]) if is_float else st.integers(1, 64))
    first, order = draw(st.integers(0, 96 - length)), draw(st.sampled_from(["little_endian", "big_endian"]))
    conversion = BaseConversion.factory(
        draw(st.sampled_from([1, 0.1, -2.5])), draw(st.sampled_from([0, -40])), is_float=is_float
    )
    start = first if order == "little_endian" else 8 * (first // 8) + 7 - first % 8
    return Signal("x", start, length, order, draw(st.booleans()), conversion=conversion)


@settings(max_examples=200)
@given(signals(), st.lists(st.binary(min_size=12, max_size=12), min_size=1, max_size=4))
def test_decoding_equals_cantools(signal, payloads):
    message = Message(1, "m", 12, [signal], is_fd=True)
    data = np.frombuffer(b"".join(payloads), np.uint8).reshape(-1, 12)
    expected = [float(message.decode(payload)["x"]) for payload in payloads]
    np.testing.assert_allclose(physical_values(signal, raw_values(signal, data), False), expected, rtol=1e-12)


@pytest.mark.parametrize("kind", READERS)
def test_frames_equal_those_that_python_can_wrote(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(text_logs, "_BLOCK", 999)
    monkeypatch.setattr(library_logs, "_BATCH", 99)
    rng, expected, path = np.random.default_rng(0), [], tmp_path / f"drive.{kind}"
    with can.BLFWriter(path, max_container_size=500) if kind == "blf" else can.Logger(path) as log:
        for index in range(400):
            extended, bus = bool(rng.integers(2)), int(rng.integers(2))
            special = (
                rng.choice(["", "is_fd", "is_remote_frame", "is_error_frame"])
                if index and kind != "trc"
                else ""
            )
            data = (
                (b"LOBJ" + rng.bytes(60))[: rng.choice([12, 64] if special == "is_fd" else range(1, 9))]
                if index % 9 == 0
                else rng.bytes(rng.choice([12, 64] if special == "is_fd" else range(1, 9)))
            )
            frame_id = int(rng.integers(1 << (29 if extended else 11)))
            flags = {str(special): True} if special else {}
            log(
                can.Message(
                    1.7e9 + index / 8,
                    frame_id,
                    extended,
                    channel=bus,
                    data=data,
                    is_rx=bool(index % 2),
                    **flags,
                )
            )
            if special in ("", "is_fd"):
                expected.append((index / 8, bus, frame_id | EXTENDED * extended, data))
    found = frames_of(READERS[kind], path)
    first_bus = min(frame[1] for frame in found)
    assert [(time - found[0][0], bus - first_bus, *rest) for time, bus, *rest in found] == expected


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("log", " (1.500000)  can0  100   [2]  0A FF\n (1.600000)  can0  100   [2]  remote request\n"),
        ("log", "(1.500000) can0 100#0AFF\r\n(1.6) can0 10"),
        (
            "asc",
            "base dec  timestamps absolute\n   1.500000 1  256   Rx   d 2 10 255  Length = 1 BitCount = 9\n",
        ),
        (
            "asc",
            "base hex  timestamps relative\n 1.0 1 Statistic: D 0\n 0.5 1  100  Rx   d 2 0A FF\n"
            " 0.1 1 100 TxRq d 1 00\n",
        ),
        ("asc", " 1.500000 CANFD   1 Rx  100  Engine  1 0 2  2 0a ff   102203  133   303000 e0006659\n"),
        ("trc", ";\n     1)      1500  0100  2  0A FF\n"),
        (
            "trc",
            ";$FILEVERSION=1.1\n  1)  1500.0  Rx  0100  2  0A FF \n"
            "  2)  1600.0  Warng FFFFFFFF  4  00 00 00 08 BUSHEAVY\n  3) 1700.0 Rx 0100 2 RTR\n",
        ),
        ("trc", ";$FILEVERSION=1.3\n  1)  1500.000 1  Rx  0100 -  2    0A FF\n"),
        (
            "trc",
            ";$FILEVERSION=2.0\n  1  1500.000 DT  0100 Rx 2  0A FF\n"
            "  2  1600.0 ER  Rx 04 00 02 00 00\n  3 1700.0 RR 0100 Rx 2\n",
        ),
    ],
)
def test_dialects_of_text_logs(tmp_path, kind, text):
    assert frames_of(READERS[kind], write(tmp_path, text, f"drive.{kind}")) == [(1.5, 1, 0x100, b"\x0a\xff")]


def test_a_trc_log_keeps_the_numbers_of_its_buses(tmp_path):
    text = ";$FILEVERSION=2.1\n" + "".join(f"  1  1500.000 DT {bus} 0100 Rx - 1  0A\n" for bus in (0, 1, 2))
    assert [frame[1] for frame in frames_of(READERS["trc"], write(tmp_path, text, "drive.trc"))] == [0, 1, 2]


def test_absent_values_are_held_and_all_that_is_undecodable_is_counted(tmp_path):
    frames = ["100#0A32", "100#FE33", "100#0CFF", "100#0D", "7FF#00", "00000100#0101", "100#R", "100#0E34"]
    log, dbc = dump(tmp_path, *((index / 10, frame) for index, frame in enumerate(frames)))
    found = entity(log, dbc=dbc, rate=10)
    assert column(found, "Engine.Speed") == [5, 5, 6, 6, 6, 6, 6, 7]
    assert column(found, "Engine.Temp") == [10, 11, 11, 11, 11, 11, 11, 12]
    assert found.signals[1].unit == "°C"
    for words in (
        "Decoded 4 of 7",
        "2 frames of 2 ids",
        "1 frame shorter",
        "1 entry",
        "'not available' in 1 of 4",
    ):
        assert words in said(found)


def test_multiplexed_signals_take_only_their_own_frames(tmp_path):
    log, dbc = dump(
        tmp_path, (0, "200#0001"), (0, "200#01FF"), (1, "200#0002"), (1, "200#0909"), (2, "200#01FE")
    )
    found = entity(log, dbc=dbc, rate=1)
    assert (column(found, "Cells.A"), column(found, "Cells.B")) == ([1, 2, 2], [-1, -1, -2])
    assert "multiplexer value of 1 frame" in said(found)


def test_one_id_on_two_buses_is_two_signals(tmp_path):
    log, dbc = dump(
        tmp_path, *((time, f"can{bus} 100#0{2 + 2 * bus}32") for time in (0, 1) for bus in (0, 1))
    )
    found = entity(log, dbc=dbc, signals=("Speed",))
    assert (column(found, "Engine@bus1.Speed"), column(found, "Engine@bus2.Speed")) == ([1, 1], [2, 2])


def test_j1939_matches_by_parameter_group_and_knows_its_reserved_codes(tmp_path):
    rpm = [
        (time, f"18F00400#FFFFFF{code}FFFFFF") for time, code in enumerate(("401F", "FFFF", "00FE", "803E"))
    ]
    log, dbc = dump(tmp_path, (0, "0C002A0B#07FFFFFFFFFFFFFF"), *rpm, dbc=J1939)
    found = entity(log, dbc=dbc, rate=1)
    assert (column(found, "EEC1.Rpm"), column(found, "TSC1.Limit")) == ([1000, 1000, 1000, 2000], [7] * 4)


def test_a_gzipped_log_reads_the_same(tmp_path):
    log, dbc = dump(tmp_path, (0, "100#0232"), (1, "100#0432"))
    (tmp_path / "drive.txt.gz").write_bytes(gzip.compress(log.read_bytes()))
    assert column(entity(tmp_path / "drive.txt.gz", dbc=dbc), "Engine.Speed") == [1, 2]


def test_logs_that_cannot_be_decoded_are_refused(tmp_path, monkeypatch):
    log, dbc = dump(tmp_path, (5, "100#0232"), (6, "100#0232"), (0, "100#0432"))
    assert "runs backwards" in refusal(log, dbc=dbc)
    assert "Add --dbc" in refusal(log)
    assert "does not fit" in refusal(log, dbc=[write(tmp_path, J1939, "truck.dbc")])
    assert "not a readable DBC" in refusal(log, dbc=[log])
    assert "differently" in refusal(
        log, dbc=[*dbc, write(tmp_path, DBC.replace("0.5,0", "2,0"), "other.dbc")]
    )
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install '.[vehicle]'" in refusal(log, dbc=dbc)


def measurement(folder, version="4.10"):
    fast, slow = np.arange(6) / 2, np.arange(3.0)
    table = {"val_0": 1, "text_0": b"D", "val_1": 2, "text_1": b"R"}
    invalid = {"invalidation_bits": np.arange(6) == 2} if version > "4" else {}
    with MDF(version=version) as mdf:
        mdf.append([Measured(np.array([1.0, 2, 99, 4, 3, 2]), fast, "km/h", "Speed", **invalid)])
        mdf.append(
            [
                Measured(np.array([1, 2, 1], "u1"), slow, name="Gear", conversion=table),
                Measured(np.array([10, 30, 20], "u1"), slow, name="Temp", conversion={"a": 2, "b": -40}),
                Measured(np.array([b"a", b"b", b"c"]), slow, name="Text", encoding="latin-1"),
            ]
        )
        return mdf.save(folder / "drive.mf4")


@pytest.mark.parametrize(("version", "third"), [("4.10", 2), ("3.30", 99)])
def test_mdf_channels_are_held_not_interpolated(tmp_path, version, third):
    found = entity(measurement(tmp_path, version))
    assert names(found) == ["Speed", "Gear", "Temp"]
    assert column(found, "Speed") == [1, 2, third, 4, 3, 2]
    assert (column(found, "Gear"), column(found, "Temp")) == ([1, 1, 2, 2, 1, 1], [-20, -20, 20, 20, 0, 0])


@pytest.mark.parametrize("share", [0.01, 0.3, 0.6, 0.95])
def test_cut_binary_files_are_refused(tmp_path, share):
    _, dbc = dump(tmp_path)
    with can.BLFWriter(tmp_path / "drive.blf", max_container_size=500) as log:
        for index in range(100):
            log(can.Message(index, 0x100, False, data=[index, 1]))
    for path in (tmp_path / "drive.blf", measurement(tmp_path), measurement(tmp_path, "3.30")):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        assert "cut short" in refusal(path, dbc=dbc)
