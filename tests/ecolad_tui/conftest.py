import shutil
import subprocess
import sys

import pytest

from engine.detectors import registry
from tests.commands import as_if_idle
from tests.ecolad_tui.driving import DATASET, ENTITIES, write_drive


@pytest.fixture(scope="session")
def _evaluated(tmp_path_factory):
    """Two short synthetic drives, on which `engine run` has evaluated two detectors at the lowest scale."""
    folder = tmp_path_factory.mktemp("evaluated")
    (folder / "fleet").mkdir()
    for seed, entity in enumerate(ENTITIES):
        write_drive(folder / "fleet" / f"{entity}.csv", seed)
    (folder / "store").mkdir()
    flags = [
        f"--name={DATASET}",
        "--detectors=zscore,pca",
        "--tiers=cpu-1t",
        f"--db={folder}/store/runs.duckdb",
    ]
    subprocess.run([sys.executable, "-m", "engine", "run", folder / "fleet", *flags], check=True)
    as_if_idle(folder / "store" / "runs.duckdb")
    return folder / "store"


@pytest.fixture
def db(_evaluated, tmp_path):
    shutil.copytree(_evaluated, tmp_path, dirs_exist_ok=True)
    return tmp_path / "runs.duckdb"


@pytest.fixture(autouse=True)
def _few_defaults_in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "DEFAULTS", ("zscore", "pca", "hbos"))
    monkeypatch.chdir(tmp_path)
