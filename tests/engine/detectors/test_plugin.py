"""The worked example in the docs, installed as its own package would be."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.commands import plugin_environment, query, write_drive

PAGE = Path(__file__).parents[3] / "docs" / "extending.md"


def test_the_documented_detector_runs_and_is_scaled(tmp_path):
    project, code = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    ((group, entries),) = tomllib.loads(project)["project"]["entry-points"].items()
    (tmp_path / "envelope.py").write_text(code)
    (tmp_path / "e-1.dist-info").mkdir()
    (tmp_path / "e-1.dist-info" / "METADATA").write_text("Name: e\nVersion: 1\n")
    (tmp_path / "e-1.dist-info" / "entry_points.txt").write_text(
        f"[{group}]\nenvelope = {entries['envelope']}\n"
    )
    command = ["run", write_drive(tmp_path / "drive.csv"), "--detectors=envelope", "--tiers=cpu-1t"]
    environment = plugin_environment() | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "engine", *command], cwd=tmp_path, env=environment, check=True)
    stored = query(tmp_path / "runs.duckdb", "SELECT params, n_scored, auc_pr > 0.4 FROM results")
    assert stored == [('{"window": 8, "smooth": 1}', 593, True)]
