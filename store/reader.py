"""Look-ups that go to the file itself: one run, the audit log, and what is already done."""

from collections.abc import Sequence
from dataclasses import dataclass

from store.errors import UserError
from store.file import StoreFile
from store.records import AuditEvent, DatasetRecord, EntityRecord, Run, Status
from store.sql import Connection, as_json, column, fetch


@dataclass(frozen=True)
class Catalogue:
    """The store's datasets and their entities, the most recently read dataset last."""

    datasets: dict[str, DatasetRecord]
    entities: dict[str, list[EntityRecord]]


@dataclass(frozen=True)
class AuditPage:
    events: list[AuditEvent]
    total: int


def catalogue(file: StoreFile) -> Catalogue:
    if not file.exists():
        return Catalogue({}, {})
    with file.reading() as connection:
        return read_catalogue(connection)


def read_catalogue(connection: Connection) -> Catalogue:
    datasets = {record.name: record for record in fetch(connection, DatasetRecord, "FROM datasets")}
    entities: dict[str, list[EntityRecord]] = {name: [] for name in datasets}
    for entity in fetch(connection, EntityRecord, "FROM entities ORDER BY position"):
        entities[entity.dataset].append(entity)
    return Catalogue(datasets, entities)


def find_run(file: StoreFile, prefix: str) -> Run:
    """The current run whose id starts with `prefix`."""
    with file.reading() as connection:
        runs = fetch(connection, Run, "FROM current_runs WHERE starts_with(run_id, ?) LIMIT 2", prefix)
        if len(runs) > 1:
            raise UserError(f"Several run ids start with {prefix!r}.", "Give more of the id.")
        if runs:
            return runs[0]
        if column(connection, "SELECT 1 FROM audit WHERE starts_with(run_id, ?) LIMIT 1", prefix):
            raise UserError(
                f"Run {prefix} is superseded or forgotten.", f"`engine audit {prefix}` shows its trail."
            )
    raise UserError(f"The store has no run {prefix!r}.", "`engine select` and `engine audit` list run ids.")


def statuses(file: StoreFile, run_ids: Sequence[str]) -> dict[str, Status]:
    query = "SELECT run_id, status FROM runs WHERE run_id IN (SELECT unnest(?::JSON::VARCHAR[]))"
    return {run_id: Status(status) for run_id, status in _rows(file, query, run_ids)}


def fitted_models(file: StoreFile, fit_keys: Sequence[str]) -> list[tuple[str, str]]:
    """Each stored (fit key, fitted) pair for these keys."""
    query = """SELECT DISTINCT fit_key, fitted FROM runs
        WHERE fitted IS NOT NULL AND fit_key IN (SELECT unnest(?::JSON::VARCHAR[])) ORDER BY ALL"""
    return _rows(file, query, fit_keys)


def _rows(file: StoreFile, query: str, keys: Sequence[str]) -> list[tuple[str, str]]:
    if not file.exists():
        return []
    with file.reading() as connection:
        return connection.execute(query, [as_json(keys)]).fetchall()


def audit(
    file: StoreFile,
    *,
    run: str | None = None,
    dataset: str | None = None,
    event: str | None = None,
    search: str | None = None,
    of_note: Sequence[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> AuditPage:
    """Matching events, the newest first. `run` is the start of a run id; `search` ignores case.

    `of_note` keeps only the events about the data, about failures, and about these runs.
    """
    noted = None if of_note is None else as_json(of_note)
    filters = {
        "starts_with(run_id, ?)": run,
        "dataset = ?": dataset,
        "event = ?": event,
        "contains(lower(concat_ws(' ', run_id, event, detail)), lower(?))": search,
        "(run_id IS NULL OR event = 'failed' OR run_id IN (SELECT unnest(?::JSON::VARCHAR[])))": noted,
    }
    where = " AND ".join(["true", *(condition for condition, value in filters.items() if value)])
    values = [value for value in filters.values() if value]
    with file.reading() as connection:
        page = f"FROM audit WHERE {where} ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return AuditPage(
            fetch(connection, AuditEvent, page, *values, limit, offset),
            column(connection, f"SELECT count(*) FROM audit WHERE {where}", *values)[0],
        )
