"""Chooses the reader for a file, by its content."""

import csv
import gzip
import importlib.util
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from engine.data.bus import text_logs
from engine.data.bus.database import Database
from engine.data.bus.decode import decode
from engine.data.bus.frame_layout import FrameColumns, layout_of_table, layout_of_text
from engine.data.bus.frame_tables import read_frames
from engine.data.bus.frames import Frames
from engine.data.bus.library_logs import TRC_SIGN, read_blf, read_trc
from engine.data.bus.mdf import read_mdf
from engine.data.files import ENDINGS, head_of, open_text, suffix_of
from engine.data.samples import Samples
from engine.data.source import ReadOptions
from engine.data.tables.binary import read_numpy, read_parquet
from engine.data.tables.delimited import read_delimited, read_listing
from engine.data.tables.haltech import read_haltech
from engine.data.tables.lines import Text
from engine.data.tables.roles import samples_of
from engine.data.tables.table import Table
from engine.data.tables.workbook import read_sheet
from engine.data.units import settle_units
from store.errors import UserError

_SIGNATURES = {
    "mdf": rb"MDF  |UnFinMF",
    "blf": rb"LOGG[\0-\xff]{2}\0",
    "parquet": rb"PAR1(?![\w,;\t])",
    "numpy": rb"\x93NUMPY|PK\x03\x04[\0-\xff]{26}[^\0]{1,200}?\.npy",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_DATABASE = re.compile(r"\nBO_ +\d+ |\nNS_ *:|<AUTOSAR|<NetworkDefinition|\nFormatVersion=")
_HEAD = 1 << 16
_LogReader = Callable[[Database], Iterator[Frames]]


def _require(path: Path, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise UserError(
            f"Reading {path} needs the vehicle libraries.",
            "In ecolad's checkout, run: pip install '.[vehicle]'",
        )


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, csv.Error, UnicodeError) as error:
        raise UserError(f"{path} is cut short or damaged ({error}).", "Copy or export it again.") from error


def _kind(path: Path) -> str:
    """One of `_SIGNATURES`, or `text`. The ending only says whose damaged file this is."""
    if not (head := head_of(path)).strip():
        raise UserError(f"{path} is empty.", "Copy or export it again.")
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return kind
    with open_text(path) as file:
        text = file.read(_HEAD).rstrip("\0")
    # A run of zeros is where a logger lost power.
    if len(re.findall("\0+", text)) <= 1 + len(text) // 1000:
        return "text"
    for kind in _SIGNATURES:
        if suffix_of(path) in ENDINGS[kind]:
            return kind
    raise UserError(f"{path} is not text.", "Export the recording as CSV, Parquet, MDF4 or a CAN log.")


def _text(path: Path, kind: str) -> Text:
    return read_sheet(path) if kind == "workbook" else Text(path, partial(open_text, path))


def _binary_table(path: Path, kind: str, options: ReadOptions) -> Table:
    return (read_parquet if kind == "parquet" else read_numpy)(path, options)


def read_label_table(path: Path, is_heading: Callable[[list[str]], bool]) -> Table:
    with _whole(path):
        if (kind := _kind(path)) in ("parquet", "numpy"):
            return _binary_table(path, kind, ReadOptions())
        return read_listing(_text(path, kind), is_heading)


def _decoded(path: Path, reader: _LogReader, options: ReadOptions) -> Samples:
    _require(path, "can", "cantools")
    samples, database = Samples(path), Database(options.dbc)
    decode(samples, reader(database), database, options)
    return samples


def _log_reader(path: Path, head: str) -> _LogReader | None:
    if text_logs.CANDUMP.search(head) or text_logs.CANDUMP_COLUMNS.search(head):
        return lambda _: text_logs.read_candump(path)
    if text_logs.ASC_SIGN.search(head):
        return lambda database: text_logs.read_asc(path, database.ids)
    if text_logs.BUSMASTER_SIGN.search(head):
        return lambda _: text_logs.read_busmaster(path)
    if TRC_SIGN.search(head):
        return lambda _: read_trc(path)
    if text_logs.TIMELESS_CANDUMP.search(head):
        raise UserError(f"{path} holds CAN frames without times.", "Record with `candump -l`.")
    if suffix_of(path) in (".asc", ".trc", ".candump") and not re.search(r'\n\s*"?[-\d]', head):
        return lambda _: iter(())
    return None


def _frame_table(path: Path, layout: FrameColumns, options: ReadOptions) -> Samples:
    samples = _decoded(path, partial(read_frames, layout, options), options)
    samples.used |= {"time", "time_unit"}
    return samples


def _table_samples(table: Table, options: ReadOptions) -> Samples:
    if layout := layout_of_table(table, options):
        return _frame_table(table.path, layout, options)
    return samples_of(table, options)


def _text_samples(text: Text, options: ReadOptions) -> Samples:
    path = text.path
    with text.open() as file:
        head = "\n" + file.read(_HEAD).replace("\t", " ")
    if reader := _log_reader(path, head):
        return _decoded(path, reader, options)
    if head.lstrip().startswith("%DataLog%"):
        return samples_of(read_haltech(text, options), options)
    if _DATABASE.search(head):
        raise UserError(f"{path} describes a bus, but holds no data.", "Give the log, and this as --dbc.")
    if layout := layout_of_text(text, options):
        return _frame_table(path, layout, options)
    return samples_of(read_delimited(text, options), options)


def _read(path: Path, options: ReadOptions) -> Samples:
    kind = _kind(path)
    if kind == "mdf":
        _require(path, "asammdf", "cantools")
        return read_mdf(path, options)
    if kind == "blf":
        return _decoded(path, lambda _: read_blf(path), options)
    if kind in ("parquet", "numpy"):
        return _table_samples(_binary_table(path, kind, options), options)
    return _text_samples(_text(path, kind), options)


def read_file(path: Path, options: ReadOptions, in_memory: Table | None = None) -> Samples:
    """`in_memory` is a table in memory that stands in for the file."""
    with _whole(path):
        samples = _table_samples(in_memory, options) if in_memory else _read(path, options)
    settle_units(samples, options)
    return samples


def check_used(files: list[Samples], options: ReadOptions) -> None:
    """Logs and tables may be mixed, but each of these flags must apply to one of them."""
    used = {name for samples in files for name in samples.used}
    for name, flag, needed in (
        ("dbc", "--dbc", "CAN frames to decode"),
        ("time", "--time", "columns to choose from"),
        ("time_unit", "--time-unit", "time column of numbers"),
    ):
        if getattr(options, name) and name not in used:
            raise UserError(f"{flag} does not apply: {files[0].path} has no {needed}.", f"Leave {flag} out.")
    for item in options.unit:
        if f"unit {item}" not in used:
            raise UserError(
                f"--unit '{item}' matches no signal of {files[0].path}.",
                "`engine inspect` lists the signals.",
            )
