"""Work that is started from the app, with real worker processes."""

import json

import psutil

from tests.ecolad_tui.driving import ENTITIES, SMALL, change, opened, query, write_drive


def evaluating():
    """This process's descendants that belong to the engine's runner."""
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            found += [child] * any("engine.runner" in word for word in child.cmdline())
        except psutil.Error:
            continue
    return found


async def test_an_empty_store_offers_the_demo_and_then_answers(tmp_path):
    db = tmp_path / "runs.duckdb"
    async with opened(db, SMALL, until="Evaluate the demo") as user:
        assert not list(tmp_path.iterdir())
        await user.press("enter")
        await user.sees("Best: zscore", "synthetic data", patience_s=90)
        await user.press("q")
        if user.main.progress.active:
            await user.sees("An evaluation is running")
            await user.press("enter")
    assert not evaluating()


async def test_marked_missing_runs_are_launched_after_an_estimate_and_appear(db):
    async with opened(db) as user:
        await user.press("5")
        await user.sees("Missing: 8 runs")
        await user.press("space", "r")
        await user.sees("2 runs of hbos", "Estimated time")
        await user.press("enter")
        await user.waits_for_the_evaluation()
        await user.sees("Missing: 6 runs", "6 ok", "Finished 2 runs")
        await user.press("1")
        await user.sees("3 of 3 configurations feasible")


async def test_cancelling_stops_every_worker_and_keeps_what_was_done(db):
    async with opened(db) as user:
        await user.press("r", "enter")
        await user.until(lambda: len(evaluating()) > 1)
        workers = evaluating()
        await user.press("q")
        await user.sees("An evaluation is running")
        await user.press("escape", "ctrl+x")
        await user.waits_for_the_evaluation()
        await user.until(lambda: not set(workers) & set(evaluating()), patience_s=5)
        assert not [w for w in workers if w.is_running() and w.status() != psutil.STATUS_ZOMBIE]
        await user.press("5")
        await user.sees("Cancelled")
    assert 4 <= query(db, "SELECT count(*) FROM results")[0][0] < 12


async def test_a_failure_from_another_process_appears_with_its_reason_and_is_retried(db):
    async with opened(db) as user:
        await user.press("5")
        failed = "status = 'failed', reason = 'ran out of [/memory]'"
        change(db, f"UPDATE runs SET {failed} WHERE detector = 'zscore' AND entity = '{ENTITIES[1]}'")
        await user.sees("1 failed", "ran out of [/memory]")
        await user.press("R", "enter")
        await user.waits_for_the_evaluation()
        await user.sees("4 ok · 0 failed")


async def test_runs_of_another_kind_of_host_give_the_command_to_run_there(db):
    change(
        db,
        ";".join(f"UPDATE {t} SET host = 'Board, arm, 1 core'" for t in ("runs", "detector_versions")),
    )
    async with opened(db) as user:
        await user.press("r", "y")
        assert "'--host=Board, arm, 1 core' --threads=1 --run-missing" in user.app.clipboard
        assert not user.main.progress.active


async def test_an_unlabelled_recording_is_previewed_and_added_with_injected_faults(tmp_path):
    write_drive(tmp_path / "drive [1].csv", labels=False)
    async with opened(tmp_path / "runs.duckdb", until="Add a recording") as user:
        await user.press("a", "d", "enter")
        await user.sees("2 signals, 3,000 rows at 50 Hz", "speed", "km/h", "No labels")
        await user.click("Inject faults (")
        await user.sees("injected faults")
        await user.press("ctrl+r")
        await user.sees("Best: zscore", "on injected faults", "drive [1]", "spike", patience_s=90)


async def test_the_highlighted_entity_s_model_is_exported_at_the_questions_alarm_rate(db, tmp_path):
    async with opened(db, alarm_rate="0.01") as user:
        await user.press("n", "e", *"out", "enter")
        await user.sees("Exported pca")
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert (manifest["provenance"]["entity"], manifest["alarms"]["rate"]) == (ENTITIES[1], 0.01)
