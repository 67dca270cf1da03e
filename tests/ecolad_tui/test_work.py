"""Work that is started from the app, with real worker processes."""

import json

import psutil

from tests.ecolad_tui.driving import ENTITIES, SMALL, change, opened, query, write_drive
from tests.engine.data.helpers import dump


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
        await user.sees("Best: zscore", "synthetic faults", "Fits s32k144", patience_s=90)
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


async def test_a_recording_is_added_in_three_steps_and_nothing_starts_unasked(tmp_path):
    write_drive(tmp_path / "drive [1].csv", labels=False)
    db = tmp_path / "runs.duckdb"
    async with opened(db, SMALL, until="Add a recording", detectors=("zscore", "pca")) as user:
        await user.press("a", "d", "enter")
        await user.sees("2 signals, 3,000 rows at 50 Hz", "inject them", "injected faults")
        await user.click("0.5")
        await user.type("7")
        await user.sees("“Training share”")
        await user.press("backspace")
        await user.sees("injected faults")
        await user.press("ctrl+n")
        await user.click("part of a name")
        await user.type("spe")
        await user.press("tab", "space")
        await user.sees("[ ] speed", "km/h", "1 of 2 ticked")
        await user.press("ctrl+n")
        await user.sees("s32k144", "8 runs to do")
        await user.click("[x] pca")
        await user.sees("4 runs to do")
        assert not db.exists()
        await user.press("ctrl+n")
        await user.waits_for_the_evaluation()
        await user.sees("Best: zscore", "injected faults", "false alarm", "Fits s32k144", "drive [1]")
    assert query(db, "SELECT n_signals FROM entities") == [(1,)]


async def test_an_ecu_is_edited_searched_for_and_given_its_c_and_its_report(db, tmp_path):
    async with opened(db, SMALL) as user:
        await user.press("u", "end", "enter", "tab", "tab")
        await user.type("soon")
        await user.press("enter")
        await user.sees("its clock is wrong")
        await user.press("ctrl+u", *"40MHz", "enter")
        await user.sees("Nothing has been counted", "ECU ecu")
        await user.press("g", *"12s", "enter")
        await user.sees("searching")
        await user.waits_for_the_evaluation()
        await user.sees("Fits my ECU")
        await user.press("e", *"out", "enter")
        await user.sees("In an emulated cortex-m4f", patience_s=60)
        await user.press("escape", "p", "enter")
        await user.sees("Open it in a browser", patience_s=60)
        write_drive(tmp_path / "another.csv", seed=7)
        await user.press("escape", "v", *"anot", "enter")
        await user.sees("on another.csv", "an hour, at most", patience_s=60)
    assert (tmp_path / "out" / "monitor.c").exists()
    assert "It fits my ECU" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'clock = "40MHz"' in (tmp_path / "ecu.toml").read_text()


async def test_the_highlighted_entity_s_model_is_exported_at_the_questions_alarm_rate(db, tmp_path):
    async with opened(db, alarm_rate="0.01") as user:
        await user.press("n", "e", *"out", "enter")
        await user.sees("Exported pca")
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert (manifest["provenance"]["entity"], manifest["alarms"]["rate"]) == (ENTITIES[1], 0.01)


async def test_exporting_another_row_than_the_recommendation_says_so(db):
    async with opened(db) as user:
        await user.press("down", "e")
        await user.sees("The recommendation is another one: pca")
    async with opened(db, until="Nothing is feasible", tau="1G") as user:
        await user.press("e")
        await user.sees("It is rejected for this question")


async def test_a_dbc_beside_the_drives_is_taken_only_if_they_need_it(tmp_path):
    dump(tmp_path, *((row / 10, f"100#{row % 199:02X}{row % 97:02X}") for row in range(2000)))
    write_drive(tmp_path / "table.csv")
    async with opened(tmp_path / "runs.duckdb", until="Add a recording") as user:
        await user.press("a", *"drive", "enter")
        await user.sees("Engine.Speed", "car.dbc")
        await user.press("escape", "a", *"table", "enter")
        await user.sees("6 labelled faults")
        assert "car.dbc" not in user.screen
