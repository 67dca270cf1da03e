"""A pandas or polars frame, or a NumPy array, as a table. Neither library is imported."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.source import ReadOptions
from engine.data.tables.binary import Arrays, columns_of, table_of_arrays
from engine.data.tables.table import Table, unnamed
from store.errors import UserError


def _pandas_cells(series: Any) -> NDArray[Any]:
    if hasattr(series.dtype, "freq"):
        series = series.dt.to_timestamp()
    if series.dtype.kind == "M" and series.dt.tz is not None:
        series = series.dt.tz_convert(None)
    if series.dtype.kind in "biuf" and not isinstance(series.dtype, np.dtype):
        return np.asarray(series.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.asarray(series.to_numpy())


def _pandas_arrays(frame: Any) -> Arrays:
    arrays = []
    for level, name in enumerate(frame.index.names):
        cells = _pandas_cells(frame.index.get_level_values(level).to_series())
        if name is not None or cells.dtype.kind in "Mm":
            arrays.append(("time" if name is None else str(name), cells))
    for at, (name, series) in enumerate(frame.items()):
        heading = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
        arrays.append((unnamed(at) if name == at else heading, _pandas_cells(series)))
    return arrays


def table_in_memory(frame: Any, path: Path, options: ReadOptions) -> Table:
    """`path` only names the table in messages."""
    if hasattr(frame, "to_frame"):
        frame = frame.to_frame()
    if isinstance(frame, np.ndarray):
        if isinstance(frame, np.ma.MaskedArray) and frame.dtype.kind in "biuf":
            frame = np.ma.filled(frame.astype(np.float64), np.nan)
        arrays = columns_of(path, "", np.asarray(frame))
    elif hasattr(frame, "iloc"):
        arrays = _pandas_arrays(frame)
    elif hasattr(frame, "get_columns"):
        arrays = [(series.name, series.to_numpy()) for series in frame.get_columns()]
    else:
        raise UserError(
            f"{path} is a {type(frame).__name__}, which cannot be read.",
            "Give a path, a pandas or polars DataFrame, or a NumPy array.",
        )
    return table_of_arrays(path, arrays, options)
