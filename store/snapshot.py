"""An in-memory copy of the current runs, which is queried without touching the file."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from store.file import StoreFile
from store.reader import STANDING_COSTS, Catalogue, read_catalogue
from store.records import Search, Status, Trial
from store.sql import Connection, as_json, column, fetch, in_memory

Columns = dict[str, NDArray[Any]]

_CONFIG = "detector, overrides, scale, runtime, threads, device"
_FIGURES = (
    "seed", "wps", "e2e_wps", "latency_p99_us", "model_bytes", "memory_bytes", "delay", "fit_s", "infer_s",
    "fit_threads", "noisy", "evaluation_version", "auc_pr", "auc_roc", "vus_pr", "vus_roc", "range_f1",
    "affiliation_f1",
)  # fmt: skip
_COPY_RUNS = f"""
    -- Otherwise the runs, with all that has been joined to them, are put into a hash table at every join.
    SET disabled_optimizers = 'build_side_probe_side, join_order';
    CREATE TABLE memory.runs AS
    SELECT run_id, dataset, host, cores, entity, position, {_CONFIG}, hash({_CONFIG}) AS config_key, version,
        tier, status, reason, artifact_id, evaluation_id, {", ".join(_FIGURES)}
    FROM run_figures JOIN (SELECT dataset, entity_hash, position FROM entities) USING (dataset, entity_hash);
    RESET disabled_optimizers;
    CREATE TABLE memory.firmware_costs AS FROM firmware_costs;
    CREATE TABLE memory.searches AS FROM searches;
    CREATE TABLE memory.finalists AS FROM trials
    SEMI JOIN (SELECT search_id, unnest(finalists) AS number FROM searches) USING (search_id, number)
"""
_COPY_LISTS = """
    CREATE TABLE memory.lists AS
    SELECT evaluation_id, curve, alarms, event_auc_pr, kind_auc_pr FROM evaluations
"""
"""Apart from the runs, because a join takes several times as long to carry lists as a scan does."""
_NUMBERED = """
    WITH chosen AS NOT MATERIALIZED (FROM runs WHERE dataset = $1 AND host = $2),
    numbered AS NOT MATERIALIZED (
        FROM chosen JOIN (SELECT config_key, config FROM configs WHERE dataset = $1 AND host = $2)
        USING (config_key)
    ),
    shipped AS NOT MATERIALIZED (
        SELECT config, position, arg_min(evaluation_id, seed) AS evaluation_id,
            arg_min(artifact_id, seed) AS artifact_id
        FROM numbered WHERE status = 'ok' GROUP BY ALL
    )
"""
_CONFIGS = f"""
    CREATE TABLE configs AS
    SELECT *, row_number() OVER (PARTITION BY dataset, host ORDER BY {_CONFIG}) - 1 AS config
    FROM (SELECT dataset, host, config_key, {_CONFIG}, max(tier) AS tier FROM runs GROUP BY ALL)
"""
_ALARM_FIGURES = (
    "caught", "named", "rows_to_detect", "false_alarms", "flagged_rows", "healthy_rows", "held_out_rows",
)  # fmt: skip
_FIRMWARE_FIGURES = ("weight_bytes", "flash_bytes", "ram_bytes", "instructions", "cycles", "rough_suspects")


@dataclass(frozen=True)
class ConfigRecord:
    detector: str
    overrides: str
    scale: float
    runtime: str
    threads: int
    device: str
    tier: str


@dataclass(frozen=True)
class RunSummary(ConfigRecord):
    run_id: str
    entity: str
    seed: int
    status: Status
    reason: str | None
    auc_pr: float | None
    wps: float | None
    latency_p99_us: float | None
    noisy: bool | None
    evaluation_version: int | None


@dataclass(frozen=True)
class HostRecord:
    host: str
    cores: int


class Snapshot:
    """The store at one moment. It never changes, so threads may share it.

    It leaves out the runs for which `is_outdated(detector, version)` holds.
    """

    def __init__(self, file: StoreFile, is_outdated: Callable[[str, str], bool]) -> None:
        self.file, self._memory = file, in_memory()
        with file.reading(self._memory) as connection, ThreadPoolExecutor(1) as beside:
            (database,) = column(connection, "SELECT current_database()")
            lists = beside.submit(self._cursor().execute, f"USE {database}; {_COPY_LISTS}")
            self.catalogue: Catalogue = read_catalogue(connection)
            connection.execute(_COPY_RUNS)
            lists.result()
        versions = self._memory.execute("SELECT DISTINCT detector, version FROM runs").fetchall()
        self._memory.execute("CREATE TABLE outdated AS FROM runs LIMIT 0")
        for pair in (pair for pair in versions if is_outdated(*pair)):
            where = "FROM runs WHERE detector = ? AND version = ?"
            self._memory.execute(f"INSERT INTO outdated {where}", pair).execute(f"DELETE {where}", pair)
        self._memory.execute(_CONFIGS)

    def hosts(self, dataset: str) -> list[HostRecord]:
        query = """SELECT DISTINCT host, cores FROM (FROM runs UNION ALL FROM outdated)
            WHERE dataset = ? ORDER BY host"""
        return fetch(self._cursor(), HostRecord, query, dataset)

    def outdated(self, dataset: str, host: str) -> list[ConfigRecord]:
        query = f"SELECT DISTINCT {_CONFIG}, tier FROM outdated WHERE dataset = ? AND host = ? ORDER BY ALL"
        return fetch(self._cursor(), ConfigRecord, query, dataset, host)

    def configs(self, dataset: str, host: str) -> list[ConfigRecord]:
        """In the order that `config` counts in the other queries, which keeps each detector's together."""
        query = f"SELECT {_CONFIG}, tier FROM configs WHERE dataset = ? AND host = ? ORDER BY config"
        return fetch(self._cursor(), ConfigRecord, query, dataset, host)

    def figures(self, dataset: str, host: str) -> Columns:
        """Per run: `config`, entity `position`, whether it is `ok` or has `failed`, and its figures."""
        query = f"""{_NUMBERED} SELECT config, position, run_id, status = 'ok' AS ok,
            status = 'failed' AS failed, {_as_floats(_FIGURES)} FROM numbered"""
        return self._columns(query, dataset, host)

    def alarms(self, dataset: str, host: str, rate: float | None, budgets: Sequence[float]) -> Columns:
        """Per `config` and entity `position`, the alarms of the good run with the lowest seed, which ships.

        They are those for the `rate`, or else for the entity's budget in false alarms per row.
        """
        chosen = (
            "coalesce(list_filter(curve, lambda point: point.budget <= wanted)[-1], curve[1])"
            if rate is None
            else "list_filter(alarms, lambda point: point.rate = wanted)[1]"
        )
        query = f"""{_NUMBERED},
            asked AS (
                SELECT unnest(list) AS wanted, generate_subscripts(list, 1) - 1 AS position
                FROM (SELECT $3::JSON::DOUBLE[] AS list)
            ), wanted AS MATERIALIZED (
                SELECT config, position, wanted, evaluation_id FROM shipped JOIN asked USING (position)
            )
            SELECT config, position, {_as_floats(_ALARM_FIGURES, "point.")} FROM (
                SELECT config, position, {chosen} AS point FROM lists JOIN wanted USING (evaluation_id)
            )"""
        return self._columns(query, dataset, host, as_json([b if rate is None else rate for b in budgets]))

    def firmware(self, dataset: str, host: str, target: str, version: int, most_flash: float) -> Columns:
        """Per `config` and entity `position`, any standing cost of the good run with the lowest seed."""
        query = f"""{_NUMBERED}
            SELECT config, position, coalesce(reason, '') AS reason, (status = 'failed')::DOUBLE AS failed,
                {_as_floats(_FIRMWARE_FIGURES)}
            FROM shipped JOIN ({STANDING_COSTS}) USING (artifact_id)"""
        return self._columns(query, dataset, host, target, version, most_flash)

    def searches(self, dataset: str, host: str) -> list[tuple[Search, list[Trial]]]:
        """The oldest first, each with its finalists."""
        query = "FROM searches WHERE dataset = ? AND host = ? ORDER BY rowid"
        searches = fetch(self._cursor(), Search, query, dataset, host)
        found = fetch(self._cursor(), Trial, "FROM finalists WHERE dataset = ?", dataset) if searches else []
        trials = {(trial.search_id, trial.number): trial for trial in found}
        return [(each, [trials[each.search_id, number] for number in each.finalists]) for each in searches]

    def event_auc_pr(self, dataset: str, host: str) -> list[tuple[int, int, list[list[float] | None]]]:
        """(config, position, each seed's values per event). A seed that failed has none."""
        query = f"""{_NUMBERED} SELECT config, position, list(event_auc_pr)
            FROM numbered LEFT JOIN lists USING (evaluation_id) WHERE status != 'skipped' GROUP BY ALL"""
        return self._cursor().execute(query, [dataset, host]).fetchall()

    def kind_auc_pr(self, dataset: str, host: str) -> list[tuple[int, str, float]]:
        """(config, fault kind, mean AUC-PR)."""
        query = f"""{_NUMBERED} SELECT config, kind.key, avg(kind.value)
            FROM (SELECT evaluation_id, unnest(map_entries(kind_auc_pr)) AS kind FROM lists)
            JOIN numbered USING (evaluation_id)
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
        query = f"""SELECT {", ".join(RunSummary.__dataclass_fields__)} FROM runs
            WHERE dataset = ? AND host = ?{where}
            ORDER BY status != 'failed', status = 'ok', position, {_CONFIG}, seed LIMIT ? OFFSET ?"""
        return fetch(self._cursor(), RunSummary, query, dataset, host, *equal.values(), limit, offset)

    def status_counts(self, dataset: str, host: str) -> dict[Status, int]:
        query = "SELECT status, count(*) FROM runs WHERE dataset = ? AND host = ? GROUP BY status"
        counts = dict(self._cursor().execute(query, [dataset, host]).fetchall())
        return {status: counts.get(status, 0) for status in Status}

    def _columns(self, query: str, *values: object) -> Columns:
        arrays: dict[str, Any] = self._cursor().execute(query, values).fetchnumpy()
        return arrays

    def _cursor(self) -> Connection:
        return self._memory.cursor()


def _as_floats(names: Sequence[str], of: str = "") -> str:
    return ", ".join(f"coalesce({of}{name}::DOUBLE, 'NaN') AS {name}" for name in names)
