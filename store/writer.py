"""Every statement that changes a store. Each function is one transaction."""

from collections.abc import Mapping, Sequence

from store.file import StoreFile
from store.records import AuditEvent, DatasetRecord, EntityRecord, Run, Status
from store.sql import column, insert

_BLOBS = """
    SELECT unnest(map_values(blobs)) FROM runs WHERE (dataset = $1) = $2
    UNION SELECT unnest([train_blob, test_blob]) FROM entities WHERE (dataset = $1) = $2
"""


def put_dataset(
    file: StoreFile, dataset: DatasetRecord, entities: Sequence[EntityRecord], events: Sequence[AuditEvent]
) -> None:
    """Makes this the dataset's current content. Runs on entities that changed are superseded."""
    with file.writing() as connection:
        connection.execute("DELETE FROM datasets WHERE name = ?", [dataset.name])
        connection.execute("DELETE FROM entities WHERE dataset = ?", [dataset.name])
        insert(connection, "datasets", [dataset])
        insert(connection, "entities", entities)
        insert(connection, "audit", events)


def put_versions(file: StoreFile, dataset: str, host: str, versions: Mapping[str, str]) -> None:
    """Makes these the detectors' current versions. Runs of other versions are superseded."""
    with file.writing() as connection:
        where = "FROM detector_versions WHERE dataset = ? AND host = ?"
        known = dict(connection.execute(f"SELECT detector, version {where}", [dataset, host]).fetchall())
        changed = {name: version for name, version in versions.items() if known.get(name) != version}
        outdated = [name for name in changed if name in known]
        for name in outdated:
            connection.execute(f"DELETE {where} AND detector = ?", [dataset, host, name])
        rows = [
            {"dataset": dataset, "host": host, "detector": name, "version": version}
            for name, version in changed.items()
        ]
        insert(connection, "detector_versions", rows)
        details = (
            f"{name} has changed: its runs of version {known[name]} no longer count" for name in outdated
        )
        insert(connection, "audit", [AuditEvent(dataset, None, "superseded", detail) for detail in details])


def add_run(file: StoreFile, run: Run, events: Sequence[AuditEvent]) -> bool:
    """Stores a run once. Only a failed run is ever replaced; otherwise the first stays, and this is False."""
    with file.writing() as connection:
        stored = column(connection, "SELECT status FROM runs WHERE run_id = ?", run.run_id)
        if stored and stored[0] != Status.FAILED:
            return False
        if stored:
            connection.execute("DELETE FROM runs WHERE run_id = ?", [run.run_id])
        insert(connection, "runs", [run])
        insert(connection, "audit", events)
    return True


def forget(file: StoreFile, dataset: str) -> int:
    """Removes a dataset, its runs and the files that only they use. Its audit events stay."""
    with file.writing() as connection:
        connection.execute("DELETE FROM datasets WHERE name = ?", [dataset])
        unused = set(column(connection, _BLOBS, dataset, True)) - set(
            column(connection, _BLOBS, dataset, False)
        )
        removed: int = column(connection, "DELETE FROM runs WHERE dataset = ?", dataset)[0]
        connection.execute("DELETE FROM entities WHERE dataset = ?", [dataset])
        connection.execute("DELETE FROM detector_versions WHERE dataset = ?", [dataset])
        insert(
            connection, "audit", [AuditEvent(dataset, None, "forgotten", f"{dataset}, with {removed} runs")]
        )
    file.blobs.remove(unused)
    return removed
