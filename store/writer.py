"""Every statement that changes a store. Each function is one transaction."""

from collections.abc import Collection, Mapping, Sequence

from store.errors import StoreError
from store.file import StoreFile
from store.records import AuditEvent, DatasetRecord, EntityRecord, FirmwareCost, Records, Run, Search, Trial
from store.sql import AMONG, as_json, column, insert

_BLOBS = """
    SELECT unnest(map_values(blobs)) FROM (
        SELECT blobs FROM fits UNION ALL SELECT blobs FROM artifacts UNION ALL SELECT blobs FROM evaluations
    )
    UNION SELECT unnest([train_blob, test_blob, validation_blob, healthy_blob, times_blob]) FROM entities
"""
_DROP_UNUSED = """
    DELETE FROM fits WHERE NOT EXISTS (FROM runs WHERE runs.fit_id = fits.fit_id);
    DELETE FROM artifacts WHERE NOT EXISTS (FROM runs WHERE runs.artifact_id = artifacts.artifact_id);
    DELETE FROM costs WHERE NOT EXISTS (FROM runs WHERE runs.artifact_id = costs.artifact_id);
    DELETE FROM firmware_costs AS c WHERE NOT EXISTS (FROM runs WHERE runs.artifact_id = c.artifact_id);
    DELETE FROM evaluations WHERE evaluation_id NOT IN (
        SELECT id FROM (SELECT unnest([evaluation_id, validation_id]) AS id FROM runs) WHERE id IS NOT NULL
    );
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


def add_runs(
    file: StoreFile,
    runs: Sequence[Run],
    records: Records,
    events: Sequence[AuditEvent],
    renewed: Collection[str],
) -> None:
    """Stores runs of one dataset with their records.

    Only a failed run is replaced, or one that is being `renewed`; otherwise the first stays. A new cost
    becomes that of every run of its artifact on its target.
    """
    with file.writing() as connection:
        dataset = runs[0].dataset
        if not column(connection, "SELECT 1 FROM datasets WHERE name = ?", dataset):
            raise StoreError(
                f"{file.path} no longer has the dataset {dataset!r}.",
                "It was forgotten, or the store was replaced, during the run.",
            )
        query = f"SELECT run_id FROM runs WHERE status != 'failed' AND run_id {AMONG}"
        kept = set(column(connection, query, as_json([run.run_id for run in runs]))) - set(renewed)
        if not (new := {run.run_id: run for run in runs if run.run_id not in kept}):
            return
        for name, by_id in {**vars(records), "runs": new}.items():
            if by_id:
                connection.execute(f"DELETE FROM {name} WHERE {name[:-1]}_id {AMONG}", [as_json(list(by_id))])
                insert(connection, name, by_id.values())
        for cost in records.costs.values():
            connection.execute(
                "UPDATE runs SET cost_id = $1 WHERE (artifact_id, host, threads) = ($2, $3, $4) AND "
                "cost_id != $1",
                [cost.cost_id, cost.artifact_id, cost.target, cost.threads],
            )
        insert(connection, "audit", [event for event in events if event.run_id not in kept])


def put_firmware_costs(file: StoreFile, costs: Sequence[FirmwareCost], events: Sequence[AuditEvent]) -> None:
    with file.writing() as connection:
        for cost in costs:
            connection.execute(
                "DELETE FROM firmware_costs WHERE artifact_id = ? AND target = ?",
                [cost.artifact_id, cost.target],
            )
        insert(connection, "firmware_costs", costs)
        insert(connection, "audit", events)


def add_trial(file: StoreFile, trial: Trial, event: AuditEvent) -> None:
    """The first stays, if two programs make the same search; but one that failed may be tried again."""
    with file.writing() as connection:
        connection.execute(
            "DELETE FROM trials WHERE search_id = ? AND number = ? AND outcome = 'failed'",
            [trial.search_id, trial.number],
        )
        if not column(
            connection,
            "SELECT 1 FROM trials WHERE search_id = ? AND number = ?",
            trial.search_id,
            trial.number,
        ):
            insert(connection, "trials", [trial])
            insert(connection, "audit", [event])


def put_search(file: StoreFile, search: Search, event: AuditEvent) -> None:
    """One that went on keeps its earlier records, by which earlier finalists are known as such."""
    with file.writing() as connection:
        same = [search.search_id, list(search.finalists)]
        connection.execute("DELETE FROM searches WHERE search_id = ? AND finalists = ?", same)
        insert(connection, "searches", [search])
        insert(connection, "audit", [event])


def log(file: StoreFile, events: Sequence[AuditEvent]) -> None:
    with file.writing() as connection:
        insert(connection, "audit", events)


def forget(file: StoreFile, dataset: str) -> int:
    """Removes a dataset, its runs, and every file that nothing else uses. Its audit events stay."""
    with file.writing() as connection:
        before = set(column(connection, _BLOBS))
        removed: int = column(connection, "DELETE FROM runs WHERE dataset = ?", dataset)[0]
        connection.execute("DELETE FROM datasets WHERE name = ?", [dataset])
        for table in ("entities", "detector_versions", "searches", "trials"):
            connection.execute(f"DELETE FROM {table} WHERE dataset = ?", [dataset])
        connection.execute(_DROP_UNUSED)
        detail = f"{dataset}, with {removed} runs"
        insert(connection, "audit", [AuditEvent(dataset, None, "forgotten", detail)])
        (born,) = column(connection, "SELECT epoch(min(logged_at)) FROM audit")
        # Before the commit: if this is cut short the dataset is still listed, and can be forgotten again.
        file.blobs.remove_unused(set(column(connection, _BLOBS)), before, born)
    return removed
