"""Messages that are longer than a frame."""

from hypothesis import given
from hypothesis import strategies as st

from engine.data.bus.frames import EXTENDED
from engine.data.bus.transport import iso_messages, j1939_messages
from tests.engine.data.helpers import J1939, column, dump, entity, said

PAYLOADS = st.lists(st.binary(min_size=9, max_size=130), min_size=1, max_size=4)


def iso_frames(payload):
    first = (0x1000 + len(payload)).to_bytes(2) + payload[:6]
    rest = [payload[start : start + 7].ljust(7, b"\xaa") for start in range(6, len(payload), 7)]
    return [first, *(bytes([0x20 + turn % 16]) + piece for turn, piece in enumerate(rest, 1))]


def j1939_frames(payload, sender=0x21, receiver=0xFF, pgn=0xFEE3):
    pieces = [payload[start : start + 7].ljust(7, b"\xff") for start in range(0, len(payload), 7)]
    opening = bytes([0x20 if receiver == 0xFF else 0x10, len(payload), 0, len(pieces), 0xFF])
    addresses = receiver << 8 | sender
    return [
        (0x1CEC0000 | addresses, opening + pgn.to_bytes(3, "little")),
        *((0x1CEB0000 | addresses, bytes([turn]) + piece) for turn, piece in enumerate(pieces, 1)),
    ]


def without_one(transfers, lost):
    """The frames without that at `lost`, and the places of the transfers that are still whole."""
    frames = [(place, frame) for place, frames in enumerate(transfers) for frame in frames]
    broken = frames.pop(lost)[0] if lost < len(frames) else None
    return [frame for _, frame in frames], [place for place in range(len(transfers)) if place != broken]


@given(PAYLOADS, st.integers(0, 30))
def test_a_lost_iso_frame_costs_only_its_message(payloads, lost):
    frames, whole = without_one(list(map(iso_frames, payloads)), lost)
    assert iso_messages((0.0, frame) for frame in frames)[0].payloads == [payloads[place] for place in whole]


@given(PAYLOADS, st.integers(0, 30), st.sampled_from([0xFF, 0x03]))
def test_a_lost_j1939_frame_costs_only_its_message(payloads, lost, receiver):
    frames, whole = without_one([j1939_frames(payload, receiver=receiver) for payload in payloads], lost)
    messages, _ = j1939_messages((0.0, 1, frame_id | EXTENDED, data) for frame_id, data in frames)
    found = [payload for message in messages.values() for payload in message.payloads]
    assert found == [payloads[place] for place in whole]


def test_two_senders_transfers_may_interleave_and_join_their_single_frames(tmp_path):
    dbc = J1939 + (
        'BO_ 2566841342 EC1: 12 ECU\n SG_ Head : 0|8@1+ (1,0) [0|250] "" ECU\n'
        ' SG_ Tail : 88|8@1+ (1,0) [0|250] "" ECU\n'
    )
    frames = [(1, "0CFEE321#09FFFFFFFFFFFFFF")]
    for time in (0, 2):
        both = (j1939_frames(bytes([time + 1] * 11 + [sender + time]), sender) for sender in (0x21, 0x22))
        frames += [
            (time, f"{key:08X}#{data.hex()}") for pair in zip(*both, strict=True) for key, data in pair
        ]
    log, files = dump(tmp_path, *sorted(frames, key=lambda frame: frame[0]), dbc=dbc)
    found = entity(log, dbc=files, rate=1)
    assert column(found, "EC1@cfee321.Head") == [1, 9, 3]
    assert (column(found, "EC1@cfee321.Tail"), column(found, "EC1@18fee322.Tail")) == (
        [33, 33, 35],
        [34, 34, 36],
    )
    assert "Reassembled 4 of 4 J1939 transfers" in said(found)


def test_a_transfer_shows_that_its_message_is_j1939(tmp_path):
    dbc = 'VERSION ""\nBO_ 2365514750 EC1: 12 ECU\n SG_ Tail : 88|8@1+ (1,0) [0|0] "" ECU\n'
    frames = [
        (time, f"{key:08X}#{data.hex()}") for time in (0, 1) for key, data in j1939_frames(bytes([time] * 12))
    ]
    log, files = dump(tmp_path, *frames, dbc=dbc)
    assert column(entity(log, dbc=files), "EC1.Tail") == [0, 1]


@given(st.sampled_from([0, 8]), st.sampled_from([b"", b"\xf1"]))
def test_answers_to_several_requests_share_one_id(tmp_path_factory, shift, address):
    dbc = (
        f'VERSION ""\nBO_ 2028 BMS: 20 ECU\n SG_ Did M : {15 + shift}|16@0+ (1,0) [0|0] "" ECU\n'
        f' SG_ Charge m257 : {96 + shift}|8@1+ (1,0) [0|0] "%" ECU\n'
        f' SG_ Volts m258 : {24 + shift}|8@1+ (1,0) [0|0] "V" ECU\n'
    )
    frames = [
        (time, f"7EC##0{(address + frame).hex()}")
        for time in range(3)
        for frame in (*iso_frames(b"\x62\1\1" + bytes([50 + time] * 12)), b"\4\x62\1\2" + bytes([12 + time]))
    ]
    log, files = dump(tmp_path_factory.mktemp("uds"), *frames, dbc=dbc)
    found = entity(log, dbc=files)
    assert (column(found, "BMS.Charge"), column(found, "BMS.Volts")) == ([50, 51, 52], [12, 13, 14])
