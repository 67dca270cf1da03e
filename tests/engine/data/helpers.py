from pathlib import Path

import numpy as np
import pytest

from engine.data.load import load
from engine.data.source import ReadOptions, Source
from store.errors import UserError

INPUTS = Path(__file__).parent / "inputs"
DBC = """VERSION ""
BO_ 256 Engine: 2 ECU
 SG_ Speed : 0|8@1+ (0.5,0) [0|127.5] "km/h" ECU
 SG_ Temp : 8|8@1+ (1,-40) [-40|200] "°C" ECU
BO_ 512 Cells: 2 ECU
 SG_ Page M : 0|8@1+ (1,0) [0|0] "" ECU
 SG_ A m0 : 8|8@1+ (1,0) [0|0] "" ECU
 SG_ B m1 : 8|8@1- (1,0) [0|0] "" ECU
VAL_ 256 Speed 254 "SNA" ;
"""
J1939 = """VERSION ""
BO_ 2364540158 EEC1: 8 ECU
 SG_ Rpm : 24|16@1+ (0.125,0) [0|8031.875] "rpm" ECU
BO_ 2348875518 TSC1: 8 ECU
 SG_ Limit : 0|8@1+ (1,0) [0|250] "%" ECU
BA_DEF_ "ProtocolType" STRING ;
BA_DEF_DEF_ "ProtocolType" "";
BA_ "ProtocolType" "J1939";
"""


def source(path, **options):
    for name in ("train", "labels"):
        if name in options:
            options[name] = str(options[name])
    options["dbc"] = tuple(map(str, options.get("dbc", ())))
    return Source(str(path), ReadOptions(**options))


def entity(path, **options):
    (only,) = load(source(path, **options)).entities
    return only


def rows(found):
    return np.concatenate([found.train.rows, found.test.rows])


def names(found):
    return [signal.name for signal in found.signals]


def column(found, name):
    return rows(found)[:, names(found).index(name)].tolist()


def spans(found):
    return [(event.start, event.stop) for event in found.events]


def said(found):
    return " ".join(found.notes)


def refusal(path, **options):
    with pytest.raises(UserError) as caught:
        load(source(path, **options))
    assert caught.value.remedy
    return str(caught.value)


def write(folder, text, name="drive.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def table(folder, name="drive.csv", **columns):
    lines = [columns, *zip(*columns.values(), strict=True)]
    return write(folder, "".join(",".join(map(str, line)) + "\n" for line in lines), name)


def dump(folder, *frames, dbc=DBC):
    lines = "".join(f"({time:.6f}) {frame if ' ' in frame else f'can0 {frame}'}\n" for time, frame in frames)
    return write(folder, lines, "drive.log"), [write(folder, dbc, "car.dbc", "cp1252")]
