"""The `results` view outside the store: in memory, or as a file with the origin of each dataset's labels."""

import csv
import glob
from collections.abc import Callable
from pathlib import Path

import duckdb

from store.file import StoreFile
from store.sql import in_memory, literal

_RESULTS = """
    SELECT results.*, label_origin AS labels FROM results JOIN datasets ON dataset = name
    WHERE coalesce(dataset = ?, true) AND coalesce(host = ?, true)
    ORDER BY dataset, host, detector, params, scale DESC, threads, runtime, entity, seed
"""


def results(file: StoreFile) -> duckdb.DuckDBPyRelation:
    """A copy, which holds no lock."""
    memory = in_memory()
    with file.reading(memory) as connection:
        connection.execute("CREATE TABLE memory.results AS FROM results")
    return memory.table("results")


def write_parquet(file: StoreFile, out: Path, dataset: str | None, host: str | None) -> None:
    with file.reading() as connection:
        connection.execute(
            f"COPY ({_RESULTS}) TO {literal(out.absolute())} (FORMAT parquet)", [dataset, host]
        )


def write_csv(
    file: StoreFile, out: Path, dataset: str | None, host: str | None, as_text: Callable[[str], str]
) -> None:
    """Every text cell passes through `as_text`."""
    with file.reading() as connection:
        cursor = connection.execute(_RESULTS, [dataset, host])
        header, rows = [column[0] for column in cursor.description], cursor.fetchall()
    with out.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(header)
        writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def is_a_dump(file: StoreFile, path: Path) -> bool:
    """Whether a CSV or Parquet file has exactly the columns that are written here."""
    with file.reading() as connection:
        ours = [column[0] for column in connection.execute(f"{_RESULTS} LIMIT 0", [None, None]).description]
        if path.suffix.lower() == ".csv":
            with path.open(encoding="utf-8", errors="replace", newline="") as stream:
                return stream.readline(10_000).rstrip("\r\n") == ",".join(ours)
    try:
        return in_memory().read_parquet(glob.escape(str(path))).columns == ours
    except duckdb.Error:
        return False
