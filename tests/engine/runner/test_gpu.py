"""The `gpu` tier, on a host that has an accelerator."""

from dataclasses import replace

import numpy as np
import pytest

from engine.backends._eager import find_accelerator
from engine.data.stored import load_part
from engine.detectors import registry
from engine.detectors.spec import Runtime
from engine.evaluation.stored_model import StoredModel
from engine.results.runs import scores_of
from store import reader
from store.file import StoreFile
from tests.commands import engine, query, write_drive
from tests.engine.detectors.support import score_part

DEVICE = find_accelerator()
NETWORKS = [name for name, detector in registry.BUILT_IN.items() if Runtime.TORCH in detector.runtimes]
pytestmark = pytest.mark.skipif(not DEVICE, reason="torch finds no accelerator")


def evaluated(folder):
    drive, db = write_drive(folder / "drive.csv"), folder / "runs.duckdb"
    brief = [f"--set={name}.steps=40" for name in NETWORKS]
    called = engine("run", drive, f"--detectors=pca,{','.join(NETWORKS)}", *brief, "--tiers=gpu", "--db", db)
    assert called.status == 0, called
    return db


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return evaluated(tmp_path_factory.mktemp("gpu"))


def test_networks_run_on_the_accelerator_and_others_on_the_cpu(db):
    found = query(db, "SELECT detector, device, runtime, status FROM results")
    expected = [("pca", "cpu", "onnx", "ok"), *((name, DEVICE, "torch", "ok") for name in NETWORKS)]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_accelerator_scores_as_the_graph_does_on_the_cpu(db, name):
    ((run_id,),) = query(db, "SELECT run_id FROM results WHERE detector = ?", name)
    file = StoreFile(db)
    run = reader.find_run(file, run_id)
    graph = replace(StoredModel.of(run), runtime="onnx", artifact=None).scorer(file.blobs)
    expected = score_part(graph, load_part(file.blobs, run.entity.test_blob))
    np.testing.assert_allclose(scores_of(file.blobs, run), expected, rtol=1e-3, atol=1e-5)


def test_the_seed_alone_decides_the_model(db, tmp_path):
    models = "SELECT DISTINCT detector, model_id FROM runs JOIN fits USING (fit_id) ORDER BY detector"
    assert query(evaluated(tmp_path), models) == query(db, models)
