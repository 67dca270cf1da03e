"""A store of each released format opens whole. Each holds the demo with `zscore` and `usad` at `cpu-1t`."""

import gzip
from pathlib import Path

import pytest

from store.file import MIGRATIONS
from tests.commands import engine, query

ASSETS = Path(__file__).parents[1] / "assets"


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_released_store_keeps_its_runs_and_takes_new_ones(tmp_path, version):
    db = tmp_path / "runs.duckdb"
    db.write_bytes(gzip.decompress((ASSETS / f"store-{version}.duckdb.gz").read_bytes()))
    stored = query(db, "SELECT detector, status, round(auc_pr, 3), n_scored FROM results ORDER BY ALL")
    assert stored == [("usad", "ok", 0.34, 39_993), ("zscore", "ok", 0.046, 40_000)]
    assert engine("select", "--db", db, "--json").json["recommendation"]["detector"] == "usad"
    assert engine("audit", "--db", db, "--event=ok", "--json").json["total"] == 2
    assert engine("run", "--db", db, "--detectors=hbos", "--tiers=cpu-1t").status == 0
    assert query(db, "SELECT count(*) FROM runs") == [(3,)]
