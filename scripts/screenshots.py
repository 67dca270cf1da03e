"""Regenerates docs/pictures: the app as it adds and evaluates the drives of the synthetic fleet."""

import asyncio
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from textual.pilot import Pilot

from ecolad_tui import background
from ecolad_tui.app import EcoladApp
from engine.data.demo import demo_fleet

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "pictures"
DETECTORS = ("zscore", "hbos", "lof", "iforest", "pca", "observer", "usad", "gdn")


def write_drives(folder: Path) -> None:
    entities, _ = demo_fleet()
    first = entities[0]
    drives = [*first.train.segments, *first.validation.segments, *(each.healthy.rows for each in entities)]
    header = ",".join(
        ["time [s]", *(f"{each.name} [{each.unit}]".removesuffix(" []") for each in first.signals)]
    )
    folder.mkdir()
    for number, rows in enumerate(drives, 1):
        table = np.column_stack([np.arange(len(rows)) / first.rate_hz, rows])
        np.savetxt(folder / f"drive-{number:02}.csv", table, "%.7g", ",", header=header, comments="")


async def photograph(pilot: Pilot, name: str, ready: Callable[[], bool] = lambda: True) -> None:
    quiet = 0
    while quiet < 15:
        await pilot.pause(0.1)
        quiet = quiet + 1 if ready() and not background.busy() else 0
    pilot.app.clear_notifications()
    await pilot.pause(0.2)
    svg = pilot.app.export_screenshot(title="ecolad-tui", simplify=True)
    # The picture must not fetch a font, and its columns need their spaces in every viewer.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", "Fira Code, DejaVu Sans Mono, Menlo, Consolas,")
    (FOLDER / f"{name}.svg").write_text(
        svg.replace("<svg ", '<svg xml:space="preserve" ', 1), encoding="utf-8"
    )


async def walk() -> None:
    app = EcoladApp(Path("runs.duckdb"), detectors=DETECTORS)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.pause(2)
        for keys in (["a"], [*"synth", "enter"], ["enter"]):
            await pilot.press(*keys)
            await pilot.pause(1)
        for name in ("reading", "signals", "evaluation"):
            await photograph(pilot, name)
            await pilot.press("enter")
        await photograph(pilot, "answer", lambda: not app.main.progress.active)
        await pilot.resize_terminal(150, 44)
        await photograph(pilot, "select")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        os.chdir(scratch)
        write_drives(Path("synthetic-fleet"))
        asyncio.run(walk())
