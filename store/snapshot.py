"""An in-memory copy of the current runs, which selection queries without touching the file."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from store.file import StoreFile
from store.reader import Catalogue, read_catalogue
from store.records import Status
from store.sql import Connection, fetch, in_memory

_CONFIG = "detector, overrides, scale, runtime, threads, device"
_COPY = """
    CREATE TABLE memory.runs AS
    SELECT runs.* EXCLUDE (entity_hash, params, changes, fit_key, fitted, blobs), position
    FROM current_runs AS runs JOIN entities USING (dataset, entity_hash)
"""
_NUMBERED = f"""
    WITH chosen AS NOT MATERIALIZED (FROM runs WHERE dataset = $1 AND host = $2),
    configs AS (
        SELECT *, row_number() OVER (ORDER BY {_CONFIG}) - 1 AS config
        FROM (SELECT {_CONFIG}, max(tier) AS tier, max(version) AS version FROM chosen GROUP BY ALL)
    ),
    numbered AS NOT MATERIALIZED (FROM chosen JOIN configs USING ({_CONFIG}))
"""


@dataclass(frozen=True)
class ConfigRecord:
    detector: str
    overrides: str
    scale: float
    runtime: str
    threads: int
    device: str
    tier: str
    version: str


@dataclass(frozen=True)
class RunSummary:
    run_id: str
    entity: str
    detector: str
    overrides: str
    scale: float
    runtime: str
    threads: int
    device: str
    tier: str
    seed: int
    status: Status
    reason: str | None
    auc_pr: float | None
    wps: float | None
    latency_p99_us: float | None


@dataclass(frozen=True)
class HostRecord:
    host: str
    cores: int


class Snapshot:
    """The store at one moment. It never changes, so threads may share it."""

    def __init__(self, file: StoreFile) -> None:
        self.file = file
        self._memory = in_memory()
        with file.reading(self._memory) as connection:
            self.catalogue: Catalogue = read_catalogue(connection)
            connection.execute(_COPY)

    def hosts(self, dataset: str) -> list[HostRecord]:
        query = "SELECT DISTINCT host, cores FROM runs WHERE dataset = ? ORDER BY host"
        return fetch(self._cursor(), HostRecord, query, dataset)

    def configs(self, dataset: str, host: str) -> list[ConfigRecord]:
        """In the order that `config` counts in `aggregate`, which keeps each detector's together."""
        return fetch(self._cursor(), ConfigRecord, f"{_NUMBERED} FROM configs ORDER BY config", dataset, host)

    def aggregate(self, dataset: str, host: str, columns: dict[str, str]) -> dict[str, NDArray[Any]]:
        """`config`, `position` and the named SQL aggregates, per configuration and entity. NULL is NaN."""
        listed = ", ".join(f"coalesce(({sql})::DOUBLE, 'NaN') AS {name}" for name, sql in columns.items())
        query = f"{_NUMBERED} SELECT config, position, {listed} FROM numbered GROUP BY config, position"
        arrays: dict[str, Any] = self._cursor().execute(query, [dataset, host]).fetchnumpy()
        return arrays

    def event_auc_pr(self, dataset: str, host: str) -> list[tuple[int, int, list[list[float]]]]:
        """(config, position, each seed's values per event). A seed that failed has none."""
        query = f"""{_NUMBERED} SELECT config, position, list(event_auc_pr) FROM numbered
            WHERE status != 'skipped' GROUP BY ALL"""
        return self._cursor().execute(query, [dataset, host]).fetchall()

    def kind_auc_pr(self, dataset: str, host: str) -> list[tuple[int, str, float]]:
        """(config, fault kind, mean AUC-PR)."""
        query = f"""{_NUMBERED} SELECT config, kind.key, avg(kind.value)
            FROM (SELECT config, unnest(map_entries(kind_auc_pr)) AS kind FROM numbered)
            GROUP BY ALL ORDER BY ALL"""
        return self._cursor().execute(query, [dataset, host]).fetchall()

    def first_reasons(self, dataset: str, host: str) -> dict[int, str]:
        """Per config, why the first of its failed or skipped runs ended so."""
        query = f"""{_NUMBERED} SELECT config, arg_min(status || ' on ' || entity || ': ' || reason, position)
            FROM numbered WHERE status != 'ok' GROUP BY config"""
        return dict(self._cursor().execute(query, [dataset, host]).fetchall())

    def runs(
        self, dataset: str, host: str, *, limit: int | None = None, offset: int = 0, **equal: object
    ) -> list[RunSummary]:
        """The runs whose columns equal the keyword arguments: failures first, then in entity order."""
        where = "".join(f" AND {name} = ?" for name in equal)
        query = f"""SELECT {", ".join(RunSummary.__annotations__)} FROM runs
            WHERE dataset = ? AND host = ?{where}
            ORDER BY status != 'failed', status = 'ok', position, {_CONFIG}, seed LIMIT ? OFFSET ?"""
        return fetch(self._cursor(), RunSummary, query, dataset, host, *equal.values(), limit, offset)

    def status_counts(self, dataset: str, host: str) -> dict[Status, int]:
        query = "SELECT status, count(*) FROM runs WHERE dataset = ? AND host = ? GROUP BY status"
        counts = dict(self._cursor().execute(query, [dataset, host]).fetchall())
        return {status: counts.get(status, 0) for status in Status}

    def _cursor(self) -> Connection:
        return self._memory.cursor()
