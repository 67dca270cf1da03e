"""Regenerates docs/screenshot.svg: the Select screen on real results for the demo vehicle."""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from ecolad_tui import background
from ecolad_tui.app import EcoladApp

PICTURE = Path(__file__).parents[1] / "docs" / "screenshot.svg"


async def photograph(db: Path, tau: str) -> str:
    app = EcoladApp(db, {"dataset": "demo", "tau": tau})
    async with app.run_test(size=(150, 44)) as pilot:
        quiet = 0
        while quiet < 5:
            await pilot.pause(0.1)
            quiet = 0 if background.busy() else quiet + 1
        if not app.main.state:
            raise SystemExit(f"{db} has no results for the demo.")
        svg = app.export_screenshot(title="ecolad-tui", simplify=True)
    # The picture must not fetch a font, and its columns need their spaces in every viewer.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", "Fira Code, DejaVu Sans Mono, Menlo, Consolas,")
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, help="a store that has the demo (default: evaluate it afresh)")
    parser.add_argument("--tau", default="10k", help="default: 10k, at which the verdicts differ")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        db = args.db or Path(folder, "runs.duckdb")
        if not args.db:
            subprocess.run(
                [sys.executable, "-m", "engine", "run", "demo", "--threads=1", f"--db={db}"], check=True
            )
        PICTURE.write_text(asyncio.run(photograph(db.resolve(), args.tau)), encoding="utf-8")


if __name__ == "__main__":
    main()
