"""Look-ups that go to the file itself: one run, the audit log, and what is already done."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from store.errors import UserError
from store.file import StoreFile
from store.records import (
    Artifact,
    AuditEvent,
    Cost,
    DatasetRecord,
    EntityRecord,
    Evaluation,
    FirmwareCost,
    Fit,
    Records,
    Run,
    Trial,
)
from store.sql import AMONG, Connection, as_json, column, fetch

STANDING_COSTS = """FROM firmware_costs WHERE target = ? AND version = ?
    AND CASE status WHEN 'failed' THEN weight_bytes IS NOT NULL
        WHEN 'skipped' THEN coalesce(weight_bytes > ?, true) ELSE true END"""
"""Takes a target, the generator's version and the most flash.

A count that was cut off says nothing about the model, and one that was too heavy to compile may fit by now.
"""


@dataclass(frozen=True)
class Catalogue:
    """The store's datasets and their entities, the most recently read dataset last."""

    datasets: dict[str, DatasetRecord]
    entities: dict[str, list[EntityRecord]]


@dataclass(frozen=True)
class RunRecords:
    """A run with the records that it names. One that failed or was skipped has at most a fit."""

    run: Run
    dataset: DatasetRecord
    entity: EntityRecord
    fit: Fit | None
    artifact: Artifact | None
    evaluation: Evaluation | None
    validation: Evaluation | None
    cost: Cost | None


@dataclass(frozen=True)
class RunState:
    """Enough of a stored run to tell whether any of it has to be done again."""

    run: Run
    evaluation_version: int | None
    noisy: bool
    blobs: list[str]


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


def find_run(file: StoreFile, prefix: str) -> RunRecords:
    """The current run whose id starts with `prefix`."""
    with file.reading() as connection:
        runs = fetch(connection, Run, "FROM current_runs WHERE starts_with(run_id, ?) LIMIT 2", prefix)
        if len(runs) > 1:
            raise UserError(f"Several run ids start with {prefix!r}.", "Give more of the id.")
        if runs:
            return _with_records(connection, runs)[0]
        if column(connection, "SELECT 1 FROM audit WHERE starts_with(run_id, ?) LIMIT 1", prefix):
            raise UserError(
                f"Run {prefix} is superseded or forgotten.", f"`engine audit {prefix}` shows its trail."
            )
    raise UserError(f"The store has no run {prefix!r}.", "`engine select` and `engine audit` list run ids.")


def find_runs(file: StoreFile, run_ids: Collection[str]) -> list[RunRecords]:
    """Runs of one dataset, in the order of their entities."""
    with file.reading() as connection:
        runs = fetch(connection, Run, f"FROM current_runs WHERE run_id {AMONG}", as_json(list(run_ids)))
        if len(runs) < len(run_ids):
            raise UserError("These runs have since been superseded or forgotten.", "Ask again.")
        return _with_records(connection, runs)


def runs_of_model(file: StoreFile, run: Run) -> list[RunRecords]:
    """The good runs of this run's cell on every entity that its model serves."""
    same = ("dataset", "host", "artifact_id", "overrides", "scale", "threads")
    query = f"FROM current_runs WHERE status = 'ok' AND {' AND '.join(f'{name} = ?' for name in same)}"
    with file.reading() as connection:
        return _with_records(connection, fetch(connection, Run, query, *(vars(run)[name] for name in same)))


def _with_records(connection: Connection, runs: Sequence[Run]) -> list[RunRecords]:
    name = runs[0].dataset
    (dataset,) = fetch(connection, DatasetRecord, "FROM datasets WHERE name = ?", name)
    hashes = as_json([run.entity_hash for run in runs])
    query = f"FROM entities WHERE dataset = ? AND entity_hash {AMONG}"
    entities = {each.entity_hash: each for each in fetch(connection, EntityRecord, query, name, hashes)}
    evaluation_ids = [name for run in runs for name in (run.evaluation_id, run.validation_id)]
    fits = _by_id(connection, Fit, "fit", [run.fit_id for run in runs])
    artifacts = _by_id(connection, Artifact, "artifact", [run.artifact_id for run in runs])
    evaluations = _by_id(connection, Evaluation, "evaluation", evaluation_ids)
    costs = _by_id(connection, Cost, "cost", [run.cost_id for run in runs])
    return [
        RunRecords(
            run, dataset, entities[run.entity_hash], fits.get(run.fit_id or ""),
            artifacts.get(run.artifact_id or ""), evaluations.get(run.evaluation_id or ""),
            evaluations.get(run.validation_id or ""), costs.get(run.cost_id or ""),
        )
        for run in sorted(runs, key=lambda run: entities[run.entity_hash].position)
    ]  # fmt: skip


def _by_id[Record](
    connection: Connection, kind: type[Record], name: str, values: Iterable[str | None], by: str = ""
) -> dict[str, Record]:
    query = f"FROM {name}s WHERE {by or name + '_id'} {AMONG} ORDER BY rowid"
    found = fetch(connection, kind, query, as_json(list(set(values))))
    return {getattr(record, f"{name}_id"): record for record in found}


def figures(file: StoreFile, run_id: str) -> dict[str, Any]:
    """Everything that was measured for a run, by its column in `run_figures`."""
    hidden = (
        "entity_hash, cores, fit_id, artifact_id, evaluation_id, validation_id, cost_id, "
        "event_auc_pr, stored_at, evaluation_version"
    )
    query = f"SELECT * EXCLUDE ({hidden}) FROM run_figures WHERE run_id = ?"
    with file.reading() as connection:
        return fetch(connection, dict[str, Any], query, run_id)[0]


def run_states(file: StoreFile, datasets: Collection[str], host: str) -> dict[str, RunState]:
    """Superseded runs too, since they count again if their data or their detector comes back."""
    if not file.exists():
        return {}
    query = f"""
        SELECT r AS run, e.version AS evaluation_version, coalesce(c.noisy, false) AS noisy,
            list_distinct(flatten([map_values(x) FOR x IN [f.blobs, a.blobs, e.blobs, v.blobs]])) AS blobs
        FROM runs AS r LEFT JOIN fits AS f USING (fit_id) LEFT JOIN artifacts AS a USING (artifact_id)
        LEFT JOIN evaluations AS e USING (evaluation_id) LEFT JOIN costs AS c USING (cost_id)
        LEFT JOIN evaluations AS v ON v.evaluation_id = r.validation_id
        WHERE r.host = ? AND r.dataset {AMONG}"""
    with file.reading() as connection:
        states = fetch(connection, RunState, query, host, as_json(list(datasets)))
    return {state.run.run_id: state for state in states}


def fits(file: StoreFile, host: str, recipes: Collection[str], fit_ids: Collection[str]) -> list[Fit]:
    """Those of these recipes on this host, and those with these ids; the oldest first."""
    if not file.exists():
        return []
    query = f"FROM fits WHERE host = ? AND (recipe {AMONG} OR fit_id {AMONG}) ORDER BY rowid"
    with file.reading() as connection:
        return fetch(connection, Fit, query, host, as_json(list(recipes)), as_json(list(fit_ids)))


def progress(
    file: StoreFile, run_ids: Collection[str], recipes: Collection[str]
) -> tuple[dict[str, Run], Records]:
    """Those of the runs that are stored by now, and all that has come of these recipes."""
    with file.reading() as connection:
        runs = fetch(connection, Run, f"FROM runs WHERE run_id {AMONG}", as_json(list(run_ids)))
        found = _by_id(connection, Fit, "fit", recipes, "recipe")
        artifacts = _by_id(connection, Artifact, "artifact", (f.model_id for f in found.values()), "model_id")
        evaluations = _by_id(connection, Evaluation, "evaluation", artifacts, "artifact_id")
        costs = _by_id(connection, Cost, "cost", artifacts, "artifact_id")
    return {run.run_id: run for run in runs}, Records(found, artifacts, evaluations, costs)


def firmware_costs(file: StoreFile, run: Run) -> list[FirmwareCost]:
    with file.reading() as connection:
        return fetch(connection, FirmwareCost, "FROM firmware_costs WHERE artifact_id = ?", run.artifact_id)


def standing_costs(
    file: StoreFile, artifact_ids: Collection[str], target: str, version: int, most_flash: float
) -> dict[str, FirmwareCost]:
    """By artifact, those that need no new count."""
    if not (artifact_ids and file.exists()):
        return {}
    with file.reading() as connection:
        query = f"FROM ({STANDING_COSTS}) WHERE artifact_id {AMONG}"
        costs = fetch(
            connection, FirmwareCost, query, target, version, most_flash, as_json(list(artifact_ids))
        )
    return {cost.artifact_id: cost for cost in costs}


def trials(file: StoreFile, search_id: str) -> list[Trial]:
    with file.reading() as connection:
        return fetch(connection, Trial, "FROM trials WHERE search_id = ? ORDER BY number", search_id)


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
        f"(run_id IS NULL OR event = 'failed' OR run_id {AMONG})": noted,
    }
    where = " AND ".join(["true", *(condition for condition, value in filters.items() if value)])
    values = [value for value in filters.values() if value]
    with file.reading() as connection:
        page = f"FROM audit WHERE {where} ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return AuditPage(
            fetch(connection, AuditEvent, page, *values, limit, offset),
            column(connection, f"SELECT count(*) FROM audit WHERE {where}", *values)[0],
        )
