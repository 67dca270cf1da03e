"""Whatever happens to a file, the outcome is finite rows or a message, never a traceback."""

import can
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from store.errors import UserError
from tests.engine.data.helpers import DBC, INPUTS, entity, rows, write

JUNK = [
    b"",
    b"\n",
    b",",
    b";",
    b'"',
    b" ",
    b"\t",
    b"-",
    b".",
    b":",
    b"x",
    b"\0",
    b"\xff",
    b"e999",
    b"9" * 25,
    b"#",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(JUNK)), min_size=1, max_size=4
)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    write(folder, DBC, "car.dbc")
    for kind in ("log", "asc", "trc", "blf"):
        path = folder / f"drive.{kind}"
        with can.BLFWriter(path, compression_level=0) if kind == "blf" else can.Logger(path) as log:
            for index in range(12):
                log(can.Message(1.7e9 + index / 10, 0x100, False, channel=0, data=[index, 1]))
    for kind in ("long-format", "month-name-dates", "preamble-unit-row", "semicolon-decimal-comma"):
        lines = (INPUTS / f"same-{kind}.csv").read_bytes().splitlines(keepends=True)
        (folder / f"drive.{kind}.csv").write_bytes(b"".join(lines[:12]))
    return folder


@settings(max_examples=120)
@given(st.integers(0, 7), EDITS)
def test_a_damaged_file_is_read_or_refused(originals, choice, edits):
    original = sorted(originals.glob("drive.*"))[choice]
    data = original.read_bytes()
    for share, removed, inserted in edits:
        place = int(share * len(data))
        data = data[:place] + inserted + data[place + removed :]
    damaged = originals / f"damaged{original.suffix}"
    damaged.write_bytes(data)
    try:
        found = entity(damaged, dbc=[] if original.suffix == ".csv" else [originals / "car.dbc"])
    except UserError as error:
        assert damaged.name in str(error)
    else:
        assert np.isfinite(rows(found)).all()


def test_a_blf_object_of_no_size_is_refused(originals, tmp_path):
    data = bytearray((originals / "drive.blf").read_bytes())
    size = data.rindex(b"LOBJ") + 8
    data[size : size + 4] = bytes(4)
    (damaged := tmp_path / "damaged.blf").write_bytes(data)
    with pytest.raises(UserError, match="damaged or no BLF"):
        entity(damaged, dbc=[originals / "car.dbc"])
