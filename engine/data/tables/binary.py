"""Parquet and NumPy files. Their headers give their size, so that too large a one is never read."""

import glob
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from engine.data.files import is_zipped, nameless_copy, open_binary, path_to, storable
from engine.data.limits import ColumnFilter
from engine.data.model import Signal
from engine.data.names import distinct_signals
from engine.data.source import ReadOptions
from engine.data.tables.table import Column, Table, unnamed
from store.errors import UserError

Arrays = list[tuple[str, NDArray[Any]]]
_ABSENT = ("None", "nan", "NaT", "<NA>")
"""How Python, NumPy and pandas print an object that stands for no value."""
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\([\d, ]*\)")
_DATED = re.compile(r"TIMESTAMP[\w ]*|DATE")
_DUCKDB: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
    "temp_directory": "",
}


def _text(cell: object) -> str:
    text = cell.hex() if type(cell) is bytes else str(cell).strip()
    return "" if text in _ABSENT else text


def _column(signal: Signal, cells: NDArray[Any], lines: NDArray[np.int64]) -> Column:
    if cells.dtype.kind == "M":
        return Column(signal, (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s"), lines, dated=True)
    if cells.dtype.kind == "m":
        return Column(Signal(signal.name, "s"), cells / np.timedelta64(1, "s"), lines)
    if cells.dtype.kind in "biuf" and cells.ndim == 1:
        return Column(
            signal, cells if cells.dtype == np.float32 else cells.astype(np.float64, copy=False), lines
        )
    if cells.dtype.kind == "S":
        cells = np.strings.decode(cells, errors="replace")
    return Column(signal, np.array(list(map(_text, cells)), dtype=object), lines)


def _signals(names: Sequence[str]) -> list[Signal]:
    return distinct_signals(names, [""] * len(names))


def _table(path: Path, signals: list[Signal], arrays: dict[int, NDArray[Any]]) -> Table:
    lengths = {len(cells) for cells in arrays.values()}
    if len(lengths) != 1 or lengths == {0}:
        raise UserError(
            f"{path} holds no table: its columns have {sorted(lengths)} rows.",
            "Save one value per row in each.",
        )
    lines = np.arange(1, lengths.pop() + 1)
    columns = [_column(signals[at], cells, lines) for at, cells in arrays.items()]
    return Table(path, columns, unread=tuple(one for at, one in enumerate(signals) if at not in arrays))


def _places(path: Path, arrays: Arrays, options: ReadOptions) -> list[int]:
    rows = max((len(cells) for _, cells in arrays), default=0)
    return ColumnFilter(path, _signals([name for name, _ in arrays]), options).columns(rows)


def table_of_arrays(path: Path, arrays: Arrays, options: ReadOptions) -> Table:
    chosen = {at: arrays[at][1] for at in _places(path, arrays, options)}
    return _table(path, _signals([name for name, _ in arrays]), chosen)


@contextmanager
def _for_duckdb(path: Path) -> Iterator[str]:
    """DuckDB takes only UTF-8 paths of unzipped files, and reads `*` or `[` in them as a pattern."""
    if is_zipped(path) or storable(str(path)) != str(path):
        with nameless_copy(path) as copy:
            yield path_to(copy)
    else:
        yield glob.escape(str(path))


def _expression(place: int, name: str, kind: str) -> str:
    # Older writers store any text as bytes.
    if kind == "BLOB" and re.search("(?i)data|payload|bytes", name):
        return f"coalesce(hex(#{place}), '')"
    if _DATED.fullmatch(kind):
        return f"coalesce(epoch_us(#{place}) / 1e6, 'nan'::DOUBLE)"
    if kind == "FLOAT":
        return f"coalesce(#{place}, 'nan'::FLOAT)"
    if _NUMERIC.fullmatch(kind):
        return f"coalesce(#{place}::DOUBLE, 'nan'::DOUBLE)"
    return f"coalesce(trim(#{place}::VARCHAR), '')"


def read_parquet(path: Path, options: ReadOptions) -> Table:
    import duckdb

    with _for_duckdb(path) as name, duckdb.connect(config=_DUCKDB) as connection:
        try:
            relation = connection.read_parquet(name, hive_partitioning=False)
            signals, kinds = _signals(relation.columns), list(map(str, relation.types))
            ((rows,),) = connection.execute(
                "SELECT num_rows FROM parquet_file_metadata(?)", [name]
            ).fetchall()
            places = ColumnFilter(path, signals, options).columns(rows)
            chosen = ", ".join(
                f"{_expression(at + 1, signals[at].name, kinds[at])} AS e{at}" for at in places
            )
            arrays = map(np.asarray, relation.project(chosen).fetchnumpy().values())
        except duckdb.OutOfMemoryException as error:
            raise MemoryError from error
        except duckdb.Error as error:
            raise UserError(f"{path} is not a whole Parquet file.", "Copy or export it again.") from error
    table = _table(path, signals, dict(zip(places, arrays, strict=True)))
    dated = [bool(_DATED.fullmatch(kinds[at])) for at in places]
    return replace(table, columns=[replace(one, dated=dated[at]) for at, one in enumerate(table.columns)])


def columns_of(path: Path, name: str, array: NDArray[Any]) -> Arrays:
    if array.dtype.names and array.ndim == 1:
        return [column for field in array.dtype.names for column in columns_of(path, field, array[field])]
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufMmUSO":
        raise UserError(
            f"{path} holds a {array.dtype} array of shape {array.shape}.",
            "Save real numbers as rows × signals.",
        )
    if array.ndim == 1:
        return [(name or unnamed(0), array)]
    if array.shape[1] > max(array.shape[0], 1000):
        raise UserError(
            f"{path} has {array.shape[0]:,} rows of {array.shape[1]:,} signals.",
            "Transpose it to rows × signals.",
        )
    return [(f"{name}[{index}]" if name else unnamed(index), cells) for index, cells in enumerate(array.T)]


def _outline(file: IO[bytes]) -> NDArray[Any]:
    """An array of the saved shape and type that takes no memory."""
    formats = np.lib.format
    old = formats.read_magic(file) == (1, 0)
    shape, _, kind = (formats.read_array_header_1_0 if old else formats.read_array_header_2_0)(file)
    return np.broadcast_to(np.zeros((), kind), shape)


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with open_binary(path) as file:
        zipped = file.read(2) == b"PK"
        file.seek(0)
        if not zipped:
            yield "", file
            return
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    yield name.removesuffix(".npy"), member


def read_numpy(path: Path, options: ReadOptions) -> Table:
    try:
        outlines = [one for name, file in _members(path) for one in columns_of(path, name, _outline(file))]
        _places(path, outlines, options)
        arrays = {name: np.lib.format.read_array(file, allow_pickle=False) for name, file in _members(path)}
    except (ValueError, EOFError, TokenError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is not a whole NumPy file of plain arrays.",
            "Save it again with numpy.save, without objects.",
        ) from error
    columns = [column for name in arrays for column in columns_of(path, name, arrays[name])]
    return table_of_arrays(path, columns, options)
