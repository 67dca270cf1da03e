"""Parquet and NumPy files."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.files import open_binary, scratch_file
from engine.data.model import Signal
from engine.data.names import distinct_signals
from engine.data.tables.table import Column, Table, connect, unnamed
from store.errors import UserError

_ABSENT = ("None", "nan", "NaT", "<NA>")
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\([\d, ]*\)")


def _column(signal: Signal, cells: NDArray[Any], lines: NDArray[np.int64]) -> Column:
    if cells.dtype.kind == "M":
        return Column(signal, (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s"), lines, dated=True)
    if cells.dtype.kind == "m":
        return Column(Signal(signal.name, "s"), cells / np.timedelta64(1, "s"), lines)
    if cells.dtype.kind in "biuf" and cells.ndim == 1:
        return Column(signal, cells.astype(np.float64, copy=False), lines)
    texts = cells.astype(str).tolist() if cells.dtype.kind == "S" else map(str, cells)
    return Column(
        signal, np.array(["" if text in _ABSENT else text.strip() for text in texts], object), lines
    )


def table_of_arrays(path: Path, arrays: Sequence[tuple[str, NDArray[Any]]]) -> Table:
    lengths = {len(cells) for _, cells in arrays}
    if len(lengths) != 1 or lengths == {0}:
        raise UserError(
            f"{path} holds no table: its columns have {sorted(lengths)} rows.",
            "Save one value per row in each.",
        )
    lines = np.arange(1, lengths.pop() + 1)
    signals = distinct_signals([name for name, _ in arrays], [""] * len(arrays))
    return Table(
        path, [_column(signal, cells, lines) for signal, (_, cells) in zip(signals, arrays, strict=True)]
    )


def read_parquet(path: Path) -> Table:
    import duckdb

    with scratch_file(".parquet", copy_of=path) as scratch, connect(scratch) as connection:
        try:
            relation = connection.read_parquet(str(scratch))
            names, expressions, dated = relation.columns, [], set()
            for place, (name, kind) in enumerate(zip(names, map(str, relation.types), strict=True), start=1):
                if re.fullmatch(r"TIMESTAMP[\w ]*|DATE", kind):
                    dated.add(name)
                    expression = f"coalesce(epoch_us(#{place}) / 1e6, 'nan'::DOUBLE)"
                elif _NUMERIC.fullmatch(kind):
                    expression = f"coalesce(#{place}::DOUBLE, 'nan'::DOUBLE)"
                else:
                    expression = f"coalesce(trim(#{place}::VARCHAR), '')"
                expressions.append(f"{expression} AS e{place}")
            arrays = relation.project(", ".join(expressions)).fetchnumpy().values()
        except duckdb.Error as error:
            raise UserError(f"{path} is not a whole Parquet file.", "Copy or export it again.") from error
    table = table_of_arrays(path, list(zip(names, map(np.asarray, arrays), strict=True)))
    columns = [replace(one, dated=name in dated) for name, one in zip(names, table.columns, strict=True)]
    return replace(table, columns=columns)


def columns_of(path: Path, name: str, array: NDArray[Any]) -> list[tuple[str, NDArray[Any]]]:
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


def read_numpy(path: Path) -> Table:
    with open_binary(path) as file:
        try:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(
                f"{path} is not a whole NumPy file of plain arrays.",
                "Save it again with numpy.save, without objects.",
            ) from error
    return table_of_arrays(
        path,
        [column for name, array in arrays.items() for column in columns_of(path, name, np.asarray(array))],
    )
