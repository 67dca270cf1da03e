"""The question, and the screens that follow it."""

import csv
import re

import pytest

from tests.ecolad_tui.driving import DATASET, ENTITIES, SMALL, WIDE, change, opened, query


@pytest.fixture
def timed(db):
    """Known timings: pca keeps the deadline up to 1,000 a second, and zscore up to 100,000."""
    for detector, wps, p99, memory in (("pca", 1e4, 1000, 2e6), ("zscore", 1e6, 10, 1e3)):
        figures = (
            f"n_scored = {wps}, infer_s = 1, latency_p99_us = {p99}, memory_bytes = {memory}, noisy = false"
        )
        change(
            db,
            f"UPDATE costs SET {figures} WHERE cost_id IN (SELECT cost_id FROM runs WHERE detector = "
            f"'{detector}')",
        )
    return db


async def test_the_answer_follows_tau_and_the_mode_as_they_are_typed(timed):
    async with opened(timed, until="Best: pca", tau="500") as user:
        await user.sees("up to 2× slower")
        await user.type("t5k")
        await user.sees("Best: zscore", "◐ batch-only", "p99 1 ms misses the 200 µs deadline")
        await user.press("enter", "m")
        await user.sees("Best: pca")
        await user.type("t0.1us")
        await user.sees("Nothing is feasible", "✘ too-slow")
        await user.press("x")
        await user.sees("τ must be a rate or a period", "last valid question")
        await user.press("backspace", "down", "escape")
        await user.sees("5M/s")
        assert "must be" not in user.screen
        await user.press("o")
        await user.sees("50/s = 20 ms")


async def test_the_last_question_is_remembered_and_a_flag_overrides_it(timed):
    stamp = timed.stat().st_mtime_ns
    async with opened(timed) as user:
        await user.type("t5k")
        await user.press("enter", "ctrl+t")
    async with opened(timed, until="Best: zscore") as user:
        assert not user.app.current_theme.dark
    async with opened(timed, until="Best: pca", tau="10ms") as user:
        await user.sees("100/s")
    assert timed.stat().st_mtime_ns == stamp


async def test_limits_and_an_ecu_reject_with_their_reason_and_projections_are_marked(timed, tmp_path):
    (tmp_path / "ecu.toml").write_text('name = "box [b]"\nslowdown = 10\n')
    async with opened(timed, tau="500") as user:
        await user.press("l", "z", "enter")
        await user.sees("is not a size")
        await user.press("backspace", *"1MB", "enter")
        await user.sees("Best: zscore", "⊘ over-limit", "2 MB is above the limit of 1 MB")
        await user.press("u", "end", "up", "enter", "e", "enter")
        await user.sees("Best (projected): zscore", "projected for box [b]", "~100 µs", "~20×")


@pytest.mark.parametrize("size", [SMALL, WIDE])
async def test_every_screen_shows_the_results_and_names_as_typed(timed, size):
    (auc_pr,) = query(timed, "SELECT format('{:.3f}', avg(auc_pr)) FROM results WHERE detector = 'pca'")[0]
    async with opened(timed, size, tau="500") as user:
        await user.sees(DATASET, auc_pr, "✔ feasible", "? help")
        await user.press("enter")
        await user.sees(f"pca s=0.25 on {ENTITIES[0]}", "▲", "alarm")
        await user.press("n")
        await user.sees(f"pca s=0.25 on {ENTITIES[1]}")
        await user.click("Parameters")
        await user.sees("baseline", "scaled")
        await user.click("Pareto")
        await user.sees("2 of 2 on the front", "chance", "τ", "zscore s=0.25", auc_pr)
        await user.press("right")
        assert user.main.views["pareto"].table.row.config.detector == "zscore"
        await user.press("v")
        await user.sees("against p99 latency", "1 ms")
        await user.press("3")
        await user.sees("Achievable AUC-PR of pca", "Coverage of pca", "τ = 500", auc_pr)
        await user.press("4")
        await user.sees("pca on each tier", "cpu-1t", auc_pr, "100 ms")
        await user.press("5")
        await user.sees("Missing: 8 runs", "4 ok", ENTITIES[0])
        await user.press("tab", "enter")
        await user.sees("baseline → scaled → repaired", f"on {ENTITIES[0]}")
        await user.press("c")
        assert re.match(r"engine run .*--detectors=pca .*--tiers=cpu-1t", user.app.clipboard)
        await user.press("escape", "slash", *"no such")
        await user.sees("Nothing matches")
        await user.press("escape", "question_mark")
        await user.sees("The log of this dataset", "Search the log")


async def test_rows_are_sorted_filtered_compared_and_copied(timed):
    async with opened(timed) as user:
        table = user.main.views["select"].table
        await user.click("false/h")
        await user.click(" headroom  ")
        assert [row.config.detector for row in table.rows] == ["zscore", "pca"]
        await user.press("c")
        await user.until(lambda: re.search(r"faults caught +0/12 +12/12", user.screen))
        await user.press("slash", *"pc", "enter", "y")
        assert [row.config.detector for row in table.rows] == ["pca"]
        assert user.app.clipboard.splitlines()[1].startswith("pca\t\t0.25\t")
        await user.press("ctrl+p")
        await user.type("go to ladder")
        await user.sees("Key: 4")
        await user.press("enter")
        await user.sees("by tier")


async def test_a_csv_says_what_it_rests_on_and_replaces_nothing_unasked(timed, tmp_path):
    change(timed, "UPDATE datasets SET label_origin = 'injected'")
    target = tmp_path / "select.csv"
    target.write_text("mine")
    async with opened(timed, SMALL) as user:
        assert "injected faults" in user.screen.splitlines()[0]
        await user.press("x", "enter")
        await user.sees("exists already")
        await user.press("escape")
        assert target.read_text() == "mine"
        await user.press("x", "enter", "enter")
    rows = list(csv.DictReader(target.read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["detector"], float(row["windows per second"])) for row in rows] == [
        ("pca", 1e4),
        ("zscore", 1e6),
    ]
    assert {(row["dataset"], row["labels"]) for row in rows} == {(f"'{DATASET}", "injected")}
