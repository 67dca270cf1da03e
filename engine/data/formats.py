"""Chooses the reader for a file."""

import csv
import gzip
import importlib.util
import zlib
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
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, csv.Error)


def _require(path: Path, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise UserError(f"Reading {path} needs the vehicle libraries.", "Run: pip install 'ecolad[vehicle]'")


def _damaged(path: Path, error: Exception) -> UserError:
    return UserError(f"{path} is cut short or damaged ({error}).", "Copy or export it again.")


def read_table(path: Path) -> Table:
    if suffix_of(path) in (".xlsx", ".xls", ".xlsm", ".ods", ".zip"):
        raise UserError(
            f"{path} is a workbook or an archive.", "Save the sheet as CSV, or unpack the archive."
        )
    try:
        return _TABLES.get(suffix_of(path), read_delimited)(path)
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def _read_vehicle_file(path: Path, options: ReadOptions) -> Samples | None:
    with open_binary(path) as file:
        head = "\n" + file.read(4096).decode("latin-1").removeprefix("ï»¿")
    if not head.strip():
        raise UserError(f"{path} is empty.", "Copy or export it again.")
    is_mdf = suffix_of(path) in _MDF or head.startswith(("\nMDF  ", "\nUnFinMF"))
    reader = (
        read_candump if CANDUMP.search(head) or CANDUMP_COLUMNS.search(head) else _LOGS.get(suffix_of(path))
    )
    if (is_mdf or reader) and options.time is not None:
        raise UserError(
            f"--time names a column of a table, but {path} has its own clock.", "Leave --time out."
        )
    if is_mdf:
        _require(path, "asammdf", "cantools")
        return read_mdf(path, options)
    if reader is None:
        return None
    _require(path, "can", "cantools")
    samples = Samples(path)
    decode(samples, reader(path), options)
    return samples


def read_samples(path: Path, options: ReadOptions) -> Samples:
    try:
        if samples := _read_vehicle_file(path, options):
            return samples
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    if options.dbc:
        raise UserError(
            f"--dbc decodes CAN logs, but {path} is none.",
            "Leave --dbc out, or give a candump, ASC, BLF, TRC or MDF4 log.",
        )
    return samples_of(read_table(path), options)
