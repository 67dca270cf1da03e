"""Drives the app as a user does: by keys and clicks, reading what is on the screen."""

import asyncio
import time
from contextlib import asynccontextmanager
from xml.etree import ElementTree

import numpy as np

from ecolad_tui import background
from ecolad_tui.app import EcoladApp
from store.file import StoreFile

DATASET = "=a[/s]"
ENTITIES = ("car [red]", "van")
WIDE, SMALL = (160, 45), (80, 24)


def write_drive(path, seed=0, labels=True, rows=3000):
    """Engine speed follows road speed, except in six faults that stay in range: pca sees them, zscore not."""
    rng = np.random.default_rng(seed)
    speed = rng.uniform(20, 100, rows)
    rpm, label = 30 * speed + rng.normal(0, 10, rows), np.zeros(rows, int)
    for start in range(1700, 2900, 200) if labels else ():
        rpm[start : start + 20], label[start : start + 20] = 30 * (120 - speed[start : start + 20]), 1
    columns = {"time": np.arange(rows) / 50, "speed [km/h]": speed, "a[/s]": rpm, "label": label}
    names = list(columns)[: 4 if labels else 3]
    table = np.column_stack([columns[name] for name in names])
    np.savetxt(path, table, "%.6g", ",", header=",".join(names), comments="")


def change(db, statement):
    with StoreFile(db).writing() as connection:
        connection.execute(statement)


def query(db, statement):
    with StoreFile(db).reading() as connection:
        return connection.execute(statement).fetchall()


CELL_WIDTH = 12.2


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main

    @property
    def screen(self):
        """Its text, from a screenshot."""
        picture, lines = ElementTree.fromstring(self.app.export_screenshot()), [""] * self.app.size.height
        for piece in picture.iterfind(".//{*}text[@clip-path]"):
            row = int(piece.get("clip-path").rstrip(")").rpartition("-")[2])
            column = round(float(piece.get("x")) / CELL_WIDTH)
            if row < len(lines):
                lines[row] = lines[row].ljust(column) + (piece.text or "").replace("\xa0", " ").strip("\n")
        return "\n".join(lines)

    async def until(self, condition, patience_s=90):
        deadline = time.monotonic() + patience_s
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.1)

    async def sees(self, *texts, patience_s=20):
        await self.until(lambda: all(text in self.screen for text in texts), patience_s)

    async def settle(self):
        for _ in range(2):
            await self.until(lambda: not background.busy())
            await self.pilot.pause()

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text):
        await self.pilot.press(*text)
        await self.settle()

    async def click(self, text):
        y, line = next((y, line) for y, line in enumerate(self.screen.splitlines()) if text in line)
        await self.pilot.click(offset=(line.index(text) + 1, y))
        await self.settle()

    async def waits_for_the_evaluation(self):
        await self.until(lambda: not self.main.progress.active)
        await self.settle()


@asynccontextmanager
async def opened(db, size=WIDE, until="Best", demo=False, detectors=("zscore",), **presets):
    app = EcoladApp(db, presets, demo, detectors)
    async with app.run_test(size=size) as pilot:
        user = User(pilot)
        await user.sees(until)
        await user.settle()
        yield user
