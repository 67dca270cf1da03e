"""Every screen at two sizes, against its text in `snapshots/`.

With UPDATE_SNAPSHOTS=1, that is written anew.
"""

import os
import re
from pathlib import Path

import pytest

from tests.ecolad_tui.driving import SMALL, WIDE, change, opened, write_drive

FOLDER = Path(__file__).with_name("snapshots")
SCREENS = {
    "select": "1", "pareto": "2", "sweep": "3", "ladder": "4", "runs": "5", "audit": "6", "alarms": "7",
    "limits": "l", "ecu": "u", "search": "g", "export": "e", "report": "p", "help": "question_mark",
}  # fmt: skip
STEADY = """
    UPDATE runs SET host = 'Bench, 2 cores', cores = 2, run_id = md5(detector || entity)[:16];
    UPDATE detector_versions SET host = 'Bench, 2 cores';
    UPDATE fits SET fit_s = 1;
    UPDATE artifacts SET model_bytes = 1000;
    UPDATE costs SET infer_s = n_scored / 1e6, latency_p99_us = 10 * len(detector), memory_bytes = 1e5
        FROM runs WHERE runs.cost_id = costs.cost_id;
    DELETE FROM audit;
    INSERT INTO audit BY NAME SELECT dataset, run_id, 'ok' AS event, detector || ' on ' || entity AS detail,
        TIMESTAMP '2026-01-01' AS logged_at FROM runs ORDER BY run_id
"""


def steady(screen):
    """Without what depends on where the test runs."""
    screen = re.sub(r"\S*runs\.duckdb", "", screen).partition("Reproduce")[0]
    return "\n".join(line.rstrip() for line in screen.splitlines()) + "\n"


async def compare(user, name):
    path = FOLDER / f"{name}-{user.app.size.width}x{user.app.size.height}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        await user.pilot.pause(3)
        path.write_text(steady(user.screen), encoding="utf-8")
    await user.until(lambda: steady(user.screen) == path.read_text(encoding="utf-8"), 30)


@pytest.mark.parametrize("size", [SMALL, WIDE], ids=["small", "wide"])
async def test_screens(db, size):
    change(db, STEADY)
    async with opened(db, size) as user:
        for name, key in SCREENS.items():
            await user.press(key)
            await compare(user, name)
            await user.press("1" if key.isdigit() else "escape")
        await user.press("u", "end", "enter")
        await compare(user, "ecu-form")
        write_drive(db.with_name("other.csv"))
        await user.press("escape", "a", *"other", "enter")
        for step in ("reading", "signals", "evaluation"):
            await compare(user, f"add-{step}")
            await user.press(*["ctrl+n"] * (step != "evaluation"))
