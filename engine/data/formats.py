"""Chooses the reader for a file."""

import codecs
import csv
import gzip
import importlib.util
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from engine.data.bus.blf import read_blf
from engine.data.bus.decode import decode
from engine.data.bus.mdf import read_mdf
from engine.data.bus.text_logs import CANDUMP, CANDUMP_COLUMNS, read_asc, read_candump, read_trc
from engine.data.files import open_binary, suffix_of
from engine.data.samples import Samples
from engine.data.source import ReadOptions
from engine.data.tables.binary import read_numpy, read_parquet
from engine.data.tables.delimited import read_delimited
from engine.data.tables.roles import samples_of
from engine.data.tables.table import Table
from store.errors import UserError

_TABLES = {".parquet": read_parquet, ".pq": read_parquet, ".npy": read_numpy, ".npz": read_numpy}
_LOGS = {".asc": read_asc, ".blf": read_blf, ".trc": read_trc}
_MDF = (".mf4", ".mdf")
SUFFIXES = frozenset((".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".candump", *_TABLES, *_LOGS, *_MDF))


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
    except (EOFError, zlib.error, gzip.BadGzipFile, csv.Error) as error:
        raise UserError(f"{path} is cut short or damaged ({error}).", "Copy or export it again.") from error


def read_table(path: Path) -> Table:
    if suffix_of(path) in (".xlsx", ".xls", ".xlsm", ".ods", ".zip"):
        raise UserError(
            f"{path} is a workbook or an archive.", "Save the sheet as CSV, or unpack the archive."
        )
    if suffix_of(path) == ".dbc":
        raise UserError(f"{path} describes a bus, but holds no data.", "Give the log, and this as --dbc.")
    with _whole(path):
        return _TABLES.get(suffix_of(path), read_delimited)(path)


def _read(path: Path, options: ReadOptions) -> Samples:
    with open_binary(path) as file:
        head = "\n" + file.read(4096).removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if not head.strip():
        raise UserError(f"{path} is empty.", "Copy or export it again.")
    if suffix_of(path) in _MDF or head.startswith(("\nMDF  ", "\nUnFinMF")):
        _require(path, "asammdf", "cantools")
        return read_mdf(path, options)
    dumped = (
        CANDUMP.search(head) or CANDUMP_COLUMNS.search(head) or (options.dbc and suffix_of(path) == ".log")
    )
    if reader := read_candump if dumped else _LOGS.get(suffix_of(path)):
        _require(path, "can", "cantools")
        decode(samples := Samples(path), reader(path), options)
        return samples
    return samples_of(read_table(path), options)


def read_samples(paths: Sequence[Path], options: ReadOptions, held: Table | None = None) -> list[Samples]:
    """Logs and tables may be mixed, but `--dbc` and `--time` must each apply to one of them."""
    files = []
    for path in paths:
        with _whole(path):
            files.append(samples_of(held, options) if held and path == held.path else _read(path, options))
    for name, needed in (("dbc", "CAN frames to decode"), ("time", "columns to choose from")):
        if getattr(options, name) and not any(name in samples.used for samples in files):
            raise UserError(f"--{name} does not apply: {paths[0]} has no {needed}.", f"Leave --{name} out.")
    return files
