"""The `results` view as a file of its own, with the origin of each dataset's labels."""

import csv
from collections.abc import Callable
from pathlib import Path

from store.file import StoreFile
from store.sql import literal

_RESULTS = """
    SELECT results.*, label_origin AS labels FROM results JOIN datasets ON dataset = name
    WHERE coalesce(dataset = ?, true) AND coalesce(host = ?, true)
    ORDER BY dataset, host, detector, params, scale DESC, threads, runtime, entity, seed
"""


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
