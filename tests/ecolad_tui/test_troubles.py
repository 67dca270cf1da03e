"""Bad flags, and stores that cannot be used."""

import shutil
import subprocess
import sys

import pytest

from ecolad_tui.app import EcoladApp
from ecolad_tui.main import main
from tests.ecolad_tui.driving import SMALL, change, opened


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--tau", "0"], "τ must be"),
        (["--tau", "fast"], "'fast'"),
        (["--threads", "0"], "at least 1"),
        (["--threads", "1.5"], "whole number"),
        (["--mode", "quick"], "--mode"),
        (["--ecu", "absent.toml"], "absent.toml"),
        (["--demo", "--dataset", "smd"], "--demo"),
    ],
)
def test_a_bad_flag_gets_one_message_and_status_2(flags, named, capsys):
    assert main(flags) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert named in message


@pytest.mark.parametrize("preset", ["dataset", "host"])
def test_a_dataset_or_host_that_is_not_there_is_refused(db, preset):
    assert "'nope'" in str(EcoladApp(db, {preset: "nope"}).run(headless=True))


async def test_a_damaged_store_is_explained_and_opened_once_it_is_restored(db):
    sound = db.read_bytes()
    db.write_text("not a database, " * 1000)
    async with opened(db, until="is not an ecolad store") as user:
        await user.press("2", "r", "l", "d", "enter")
        assert not user.main.progress.active
        db.write_bytes(sound)
        await user.sees("Best: pca")


async def test_a_newer_store_says_to_upgrade(db):
    change(db, "UPDATE ecolad_schema SET version = 99")
    async with opened(db, SMALL, until="Upgrade ecolad") as user:
        assert "Best" not in user.screen


async def test_a_store_held_by_another_program_opens_when_it_lets_go(db):
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, db], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        async with opened(db, until="Close it there") as user:
            other.stdin.close()
            await user.sees("Best: pca")


async def test_without_its_recording_and_its_models_a_store_still_answers(db):
    shutil.rmtree(f"{db}.files")
    change(db, "UPDATE datasets SET files = [struct_update(files[1], path := '/gone.csv')]")
    change(db, """UPDATE datasets SET source = '{"path": "/gone.csv"}'""")
    async with opened(db, until="Best: pca") as user:
        await user.sees("has moved", "Copy the folder")


def test_the_first_paint_needs_no_heavy_library_and_no_screen_needs_a_runtime():
    probe = """
import importlib, pkgutil, sys, ecolad_tui.main, ecolad_tui.app
print(*{"numpy", "duckdb", "plotext"} & sys.modules.keys())
for module in pkgutil.walk_packages(ecolad_tui.__path__, "ecolad_tui."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(*{"torch", "sklearn", "pyod", "onnxruntime", "onnx"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).split() == []


async def test_keys_that_arrive_at_once_go_where_they_were_meant(db):
    async with opened(db, SMALL) as user:
        for key in "t25k":
            user.app.simulate_key(key)
        await user.sees("25k/s = 40 µs", "Answer")
        await user.press("enter", "d")
        for _ in range(2):
            user.app.simulate_key("enter")
        await user.settle()
        assert user.app.screen is user.main
