"""The app on synthetic stores of 100,000 runs."""

import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Result, race
from benchmarks.terminal import started
from engine import Study
from engine.detectors.registry import DEFAULTS
from engine.ladder.cells import detector_version
from store.records import Blob
from tests import handmade

RUNS = 100_000
SHAPES = {
    "20 datasets × 25 entities × 200 configurations": (20, 25),
    "500 entities × 200 configurations": (1, 500),
    "25 entities × 4,000 configurations": (1, 25),
}
_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Ready")
Empty().run()
"""
_MULTIPLY = """
    CREATE TEMP TABLE cells AS
    SELECT left(md5(entity_hash || c), 16) AS id, dataset AS d, name, entity_hash AS h, c
    FROM entities, range({configs}) AS configs(c) ORDER BY dataset, c;
    INSERT INTO fits SELECT fits.* REPLACE (id AS fit_id, id AS recipe, id AS model_id) FROM fits, cells;
    INSERT INTO artifacts SELECT artifacts.* REPLACE (id AS artifact_id, id AS model_id) FROM
    artifacts, cells;
    INSERT INTO evaluations SELECT evaluations.* REPLACE (
        id AS evaluation_id, id AS artifact_id, hash(c) % 500 / 1000 + hash(name, c) % 300 / 1000 AS auc_pr
    ) FROM evaluations, cells;
    INSERT INTO costs SELECT costs.* REPLACE (
        id AS cost_id, id AS artifact_id, n_scored / 10 ** (2 + hash(c, 1) % 500 / 100) AS infer_s,
        10 ** (hash(c, 2) % 400 / 100) AS latency_p99_us
    ) FROM costs, cells;
    INSERT INTO runs SELECT runs.* REPLACE (
        id AS run_id, id AS fit_id, id AS artifact_id, id AS evaluation_id, id AS cost_id, d AS dataset,
        name AS entity, h AS entity_hash, {detectors}[c // 4 % {count} + 1] AS detector,
        {versions}[c // 4 % {count} + 1] AS version, json_object('smooth',
        c // (4 * {count}) + 1) AS overrides,
        json_object('cell', c) AS params, (c % 4 + 1) / 4 AS scale,
        ['cpu-1t', 'custom', 'custom', 'custom'][c % 4 + 1] AS tier
    ) FROM runs, cells;
    DELETE FROM detector_versions;
    INSERT INTO detector_versions SELECT DISTINCT dataset, host, detector, version FROM runs;
    INSERT INTO audit SELECT now(), dataset, run_id, 'ok', detector || ' on ' || entity FROM runs;
"""


def build(db: Path, datasets: int, entities: int) -> None:
    """Copies of one handmade run, with a curve as long as a real one."""
    outcomes = handmade.alarms(2)
    outcomes["curve"] = tuple(replace(outcomes["curve"][0], budget=1e-6 * 2**at) for at in range(14))
    outcomes["blobs"] = {Blob.SCORES: "0" * 64}
    names = [f"car-{at}" for at in range(entities)]
    file = handmade.make_store(
        db, [handmade.run("pca", "template", **outcomes)], names, "fleet-0", rate_hz=100
    )
    for at in range(1, datasets):
        handmade.make_store(db, [], names, f"fleet-{at}", rate_hz=100)
    with file.writing() as connection:
        connection.execute("UPDATE entities SET entity_hash = dataset || '/' || name || '/'")
        connection.execute("""UPDATE datasets SET source = '{"path": "demo"}'""")
        versions, configs = list(map(detector_version, DEFAULTS)), RUNS // datasets // entities
        connection.execute(
            _MULTIPLY.format(
                detectors=list(DEFAULTS), versions=versions, count=len(DEFAULTS), configs=configs
            )
        )


def _measure(folder: str, db: Path, shape: str) -> Iterator[Result]:
    empty, paint, first, redraws, echoes = [], [], [], [], []
    for last in (False, False, True):
        with started(folder, "-c", _EMPTY_APP) as terminal:
            empty.append(terminal.seconds_until("Ready"))
        with started(folder, "-m", "ecolad_tui", f"--db={db}", "--tau=500") as terminal:
            paint.append(terminal.seconds_until("Thread "))
            first.append(terminal.seconds_until("configurations feasible"))
            if last:
                terminal.rest()
                terminal.type("t")
                for rate in ("1k", "2k", "5k", "10k", "20k", "50k", "100k"):
                    terminal.rest()
                    terminal.type("\x1b[A")
                    terminal.seconds_until(f"{rate}/s = ")
                    redraws.append(terminal.seconds_until("configurations feasible"))
                terminal.type("\rt" + (typed := "7"))
                terminal.rest()
                # Each key is sent as soon as the last one shows, while its query is still running.
                for key in "77.77":
                    terminal.type(key)
                    echoes.append(terminal.seconds_until(typed := typed + key))
                terminal.type("\r")
                screens = list(terminal.screens(5))  # These runs have no scores to list alarms from.
    median = statistics.median
    yield Result(
        "Start-up, to the first paint", shape, median(paint), "an empty Textual app", median(empty), 0.5
    )
    yield Result("Start-up, to the first answer", shape, median(first))
    yield Result("`Study.select`, the first", shape, race(lambda: Study(db).select(dataset="fleet-0"))[0])
    yield Result("A new τ, to the redrawn table", shape, median(redraws))
    yield Result("A key, to its echo during a query", shape, median(echoes))
    yield from (Result(f"{screen}, from its key", shape, seconds) for screen, seconds in screens)


def run(data: Path | None) -> Iterator[Result]:
    for shape, sizes in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            db = Path(folder, "runs.duckdb")
            build(db, *sizes)
            yield from _measure(folder, db, shape)
