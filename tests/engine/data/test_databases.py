"""Flawed DBC files, and the other formats that describe a bus."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.data.helpers import DBC, J1939, column, dump, entity, names, refusal, said, write

FRAMES = [(0, "100#0A32"), (0, "200#0001"), (0, "200#01FF"), (1, "100#FE33"), (2, "100#0C34")]
WHOLE = {"Engine.Speed": [5, 5, 6], "Engine.Temp": [10, 11, 12], "Cells.A": [1] * 3, "Cells.B": [-1] * 3}
STALE = 'VAL_ 256 Gone 0 "x" ;\n'


def read(folder, dbc, frames=FRAMES, **options):
    log, files = dump(folder, *frames, dbc=dbc)
    found = entity(log, dbc=files, rate=1, **options)
    return {name: column(found, name) for name in names(found)}, said(found)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"SNA" ;', '"SNA"'),
        ('"km/h" ECU', '"km/h"'),
        ("(0.5,0)", "(.5,0)"),
        ("Page M :", "Page m :"),
        ("Engine: 2 ECU", "Engine : 2"),
        ("VAL_", 'CM_ SG_ 256 Speed "two\nBO_ 256 Lines: 8 ECU";\nBA_ "Undeclared" BO_ 256 1;\nVAL_'),
        ("VAL_", 'CM_ BO_ 256 "never closed;\nVAL_'),
        ("VAL_", "SIG_VALTYPE_ 256 Gone : 1;\nVAL_"),
        ("BO_ 512", "BU_: A,B-1\nBO_ 512"),
    ],
)
def test_a_flaw_that_changes_no_meaning_costs_nothing(tmp_path, old, new):
    assert read(tmp_path, DBC.replace(old, new))[0] == WHOLE


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("(1,-40)", "(1;-40)", ["Engine.Speed", "Cells.A", "Cells.B"]),
        ("Page M :", "Page_Counter :", ["Engine.Speed", "Engine.Temp"]),
        ("Page M : 0|8", "Page M : 0-8", ["Engine.Speed", "Engine.Temp"]),
        ("BO_ 512 Cells: 2", "BO_ 0x200 Cells: 2", ["Engine.Speed", "Engine.Temp"]),
        ("BO_ 512 Cells: 2", "BO 512 Cells: 2", ["Engine.Speed", "Engine.Temp"]),
        ("VAL_", "SIG_VALTYPE_ 256 Temp : float;\nVAL_", ["Engine.Speed", "Cells.A", "Cells.B"]),
    ],
)
def test_a_flawed_line_costs_only_the_signals_that_depend_on_it(tmp_path, old, new, kept):
    signals, notes = read(tmp_path, DBC.replace(old, new))
    assert signals == {name: WHOLE[name] for name in kept} and "without" in notes


def test_names_and_ids_that_cantools_refuses_are_decoded(tmp_path):
    dbc = (
        DBC.replace("256", "305419896")
        .replace("Engine", "4WD")
        .replace("Speed", "2nd")
        .replace("Page", "1st")
    )
    signals, _ = read(tmp_path, dbc, [(time, frame.replace("100#", "12345678#")) for time, frame in FRAMES])
    assert signals == dict(zip(["4WD.2nd", "4WD.Temp", "Cells.A", "Cells.B"], WHOLE.values(), strict=True))


@given(st.integers(0, 8), st.text('BOSG_ :|@()[]";,1x', min_size=1, max_size=20))
def test_a_line_of_junk_never_changes_a_value(tmp_path_factory, place, junk):
    lines = DBC.splitlines(keepends=True)
    signals, _ = read(tmp_path_factory.mktemp("junk"), "".join([*lines[:place], f"{junk}\n", *lines[place:]]))
    assert signals and signals.items() <= WHOLE.items()


def test_an_id_defined_twice_matters_only_if_it_is_wanted(tmp_path):
    twice = DBC + 'BO_ 512 Other: 2 ECU\n SG_ C : 0|8@1+ (1,0) [0|0] "" ECU\n'
    log, dbc = dump(tmp_path, *FRAMES, dbc=twice)
    assert "--exclude 'Cells.*'" in refusal(log, dbc=dbc)
    assert list(read(tmp_path, twice, exclude=("Cells.*",))[0]) == ["Engine.Speed", "Engine.Temp"]
    assert read(tmp_path, DBC + DBC.partition("\n")[2].partition("VAL_")[0])[0] == WHOLE


@pytest.mark.parametrize("flaw", ["", STALE])
def test_a_proprietary_group_is_not_read_by_another_senders_layout(tmp_path, flaw):
    groups = "".join(
        f'BO_ {0x98FF0100 + sender} P{sender}: 1 ECU\n SG_ S : 0|8@1+ ({sender},0) [0|0] "" ECU\n'
        for sender in (2, 3)
    )
    frames = [(time, f"0CFF010{sender}#0{time + 1}") for time in (0, 1) for sender in (3, 4)]
    signals, notes = read(tmp_path, J1939 + groups + flaw, frames)
    assert signals == {"P3.S": [3, 6]} and "No DBC defines 2 frames" in notes


def test_a_j1939_signal_that_uses_its_whole_range_keeps_it(tmp_path):
    dbc = J1939.replace("[0|250]", "[0|255]")
    for codes, expected in (([7, 254, 9], [7, 7, 9]), ([249, 252, 254], [249, 252, 254])):
        frames = [(time, f"0C002A0B#{code:02X}{'FF' * 7}") for time, code in enumerate(codes)]
        assert read(tmp_path, dbc, frames)[0] == {"TSC1.Limit": expected}


KCD = """<NetworkDefinition xmlns="http://kayak.2codeornot2code.org/1.0"><Document/><Bus name="b">
<Message id="0x100" name="Engine" length="2"><Signal name="Temp" offset="8" length="8">
<Value intercept="-40"/></Signal></Message></Bus></NetworkDefinition>"""
SYM = """FormatVersion=6.0 // Do not edit this line!
Title="car"

{SENDRECEIVE}

[Engine]
ID=100h
Len=2
Var=Temp unsigned 8,8 /o:-40
"""


@pytest.mark.parametrize("text", [KCD, SYM])
def test_kcd_and_sym_are_known_by_their_content(tmp_path, text):
    assert read(tmp_path, text)[0] == {"Engine.Temp": [10, 11, 12]}


def element(tag, name, *inner):
    return f"<{tag}><SHORT-NAME>{name}</SHORT-NAME>{''.join(inner)}</{tag}>"


def reference(tag, kind, name):
    return f'<{tag} DEST="{kind}">/P/{name}</{tag}>'


def contained(name, header):
    mapping = element(
        "I-SIGNAL-TO-I-PDU-MAPPING",
        "m",
        reference("I-SIGNAL-REF", "I-SIGNAL", f"{name}Value"),
        "<PACKING-BYTE-ORDER>MOST-SIGNIFICANT-BYTE-LAST</PACKING-BYTE-ORDER><START-POSITION>0</START-POSITION>",
    )
    return element("I-SIGNAL", f"{name}Value", "<LENGTH>8</LENGTH>") + element(
        "I-SIGNAL-I-PDU",
        name,
        "<LENGTH>1</LENGTH><CONTAINED-I-PDU-PROPS>",
        f"<HEADER-ID-SHORT-HEADER>{header}</HEADER-ID-SHORT-HEADER></CONTAINED-I-PDU-PROPS>",
        f"<I-SIGNAL-TO-PDU-MAPPINGS>{mapping}</I-SIGNAL-TO-PDU-MAPPINGS>",
    )


def arxml():
    """A frame of 16 bytes that holds the messages Left and Right."""
    sides = ("Left", "Right")
    frame = element(
        "CAN-FRAME-TRIGGERING",
        "t",
        reference("FRAME-REF", "CAN-FRAME", "Box"),
        "<CAN-ADDRESSING-MODE>STANDARD</CAN-ADDRESSING-MODE><IDENTIFIER>256</IDENTIFIER>",
    )
    pdus = "".join(
        element("PDU-TRIGGERING", side, reference("I-PDU-REF", "I-SIGNAL-I-PDU", side)) for side in sides
    )
    channel = element(
        "CAN-PHYSICAL-CHANNEL",
        "Channel",
        f"<FRAME-TRIGGERINGS>{frame}</FRAME-TRIGGERINGS><PDU-TRIGGERINGS>{pdus}</PDU-TRIGGERINGS>",
    )
    mapping = element("PDU-TO-FRAME-MAPPING", "m", reference("PDU-REF", "CONTAINER-I-PDU", "Holder"))
    held = "".join(
        reference("CONTAINED-PDU-TRIGGERING-REF", "PDU-TRIGGERING", f"Bus/Channel/{side}") for side in sides
    )
    elements = (
        element(
            "CAN-CLUSTER",
            "Bus",
            f"<CAN-CLUSTER-VARIANTS><CAN-CLUSTER-CONDITIONAL><PHYSICAL-CHANNELS>{channel}",
            "</PHYSICAL-CHANNELS></CAN-CLUSTER-CONDITIONAL></CAN-CLUSTER-VARIANTS>",
        ),
        element(
            "CAN-FRAME",
            "Box",
            f"<FRAME-LENGTH>16</FRAME-LENGTH><PDU-TO-FRAME-MAPPINGS>{mapping}</PDU-TO-FRAME-MAPPINGS>",
        ),
        element(
            "CONTAINER-I-PDU",
            "Holder",
            f"<LENGTH>16</LENGTH><CONTAINED-PDU-TRIGGERING-REFS>{held}</CONTAINED-PDU-TRIGGERING-REFS>",
            "<HEADER-TYPE>SHORT-HEADER</HEADER-TYPE>",
        ),
        contained("Left", 1),
        contained("Right", 2),
    )
    package = element("AR-PACKAGE", "P", "<ELEMENTS>", *elements, "</ELEMENTS>")
    return f'<AUTOSAR xmlns="http://autosar.org/schema/r4.0"><AR-PACKAGES>{package}</AR-PACKAGES></AUTOSAR>'


def test_the_messages_in_an_arxml_container_are_decoded(tmp_path):
    payloads = [
        "00000101 05 00000201 07 0000",
        "00000201 08 00000101 06 0000",
        "00000901 63 00000101 04 0000",
    ]
    log, _ = dump(tmp_path, *((time, f"100##0{data.replace(' ', '')}") for time, data in enumerate(payloads)))
    found = entity(log, dbc=[write(tmp_path, arxml(), "car.arxml")])
    assert (column(found, "Left.LeftValue"), column(found, "Right.RightValue")) == ([5, 6, 4], [7, 8, 8])
    assert "Box contains 1 message undefined" in said(found)
