"""Moves typed records in and out of DuckDB. Values always travel as bound parameters."""

from collections.abc import Collection
from typing import Any

import duckdb
import msgspec

Connection = duckdb.DuckDBPyConnection
AMONG = "IN (SELECT unnest(?::JSON::VARCHAR[]))"
"""Takes a list of texts as JSON, which binds many times faster than a list."""


def in_memory() -> Connection:
    """A connection that never fetches an extension, and uses one thread so as not to disturb timings."""
    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
    )


def literal(text: object) -> str:
    """For the few statements, such as ATTACH, that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def fetch[Record](connection: Connection, kind: type[Record], query: str, *values: Any) -> list[Record]:
    cursor = connection.execute(query, values)
    names = [column[0] for column in cursor.description]
    return [msgspec.convert(dict(zip(names, row, strict=True)), kind) for row in cursor.fetchall()]


def column(connection: Connection, query: str, *values: Any) -> list[Any]:
    return [row[0] for row in connection.execute(query, values).fetchall()]


def insert(connection: Connection, table: str, records: Collection[object]) -> None:
    """All records in one statement, by way of JSON, which also turns a NaN into NULL."""
    if records:
        types = {name: kind for name, kind, *_ in connection.execute(f"DESCRIBE {table}").fetchall()}
        shape = literal(as_json([types]))
        rows = f"SELECT unnest(from_json_strict(?, {shape})) AS record"
        connection.execute(f"INSERT INTO {table} SELECT record.* FROM ({rows})", [as_json(list(records))])


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
