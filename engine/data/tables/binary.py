"""Parquet and NumPy files."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.files import open_binary, scratch_file
from engine.data.names import distinct_signals
from engine.data.tables.table import Column, Table, connect, unnamed
from store.errors import UserError

_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\([\d, ]*\)")


def _table(path: Path, arrays: Mapping[str, NDArray[Any]], dated: set[str]) -> Table:
    lengths = {len(cells) for cells in arrays.values()}
    if len(lengths) != 1 or lengths == {0}:
        raise UserError(
            f"{path} holds no table: its columns have {sorted(lengths)} rows.",
            "Save one value per row in each.",
        )
    lines = np.arange(1, lengths.pop() + 1)
    signals = distinct_signals(list(arrays), [""] * len(arrays))
    columns = [
        Column(signal, cells, lines, name in dated)
        for signal, (name, cells) in zip(signals, arrays.items(), strict=True)
    ]
    return Table(path, columns)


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
    return _table(path, dict(zip(names, map(np.asarray, arrays), strict=True)), dated)


def _columns_of(path: Path, name: str, array: NDArray[Any]) -> dict[str, NDArray[Any]]:
    if array.dtype.names and array.ndim == 1:
        fields = (_columns_of(path, field, array[field]) for field in array.dtype.names)
        return {heading: cells for columns in fields for heading, cells in columns.items()}
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufMUS":
        raise UserError(
            f"{path} holds a {array.dtype} array of shape {array.shape}.",
            "Save real numbers as rows × signals.",
        )
    if array.ndim == 1:
        return {name or unnamed(0): array}
    if array.shape[1] > max(array.shape[0], 1000):
        raise UserError(
            f"{path} has {array.shape[0]:,} rows of {array.shape[1]:,} signals.",
            "Transpose it to rows × signals.",
        )
    return {f"{name}[{index}]" if name else unnamed(index): cells for index, cells in enumerate(array.T)}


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
    columns, dated = {}, set()
    for name, array in arrays.items():
        for heading, cells in _columns_of(path, name, np.asarray(array)).items():
            if cells.dtype.kind == "M":
                dated.add(heading)
                columns[heading] = (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            else:
                text = cells.dtype.kind in "US"
                columns[heading] = (
                    cells.astype(str).astype(object) if text else cells.astype(np.float64, copy=False)
                )
    return _table(path, columns, dated)
