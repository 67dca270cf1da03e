"""Ensembles and smoothed variants, which are made from the fits of others."""

import numpy as np
import pytest

from engine.data.model import Part
from engine.runtime.suspects import suspects
from tests.commands import engine, equal_scores, query, scores_in, write_drive
from tests.engine.detectors.support import fit_scorer
from tests.engine.detectors.test_observer import drive

ENSEMBLE = "observer+paano"
BRIEFLY = ("--tiers=cpu-1t", "--set=paano.steps=8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ensembles")
    detectors = f"--detectors={ENSEMBLE},observer,paano"
    made = engine(
        "run", write_drive(folder / "drive.csv"), detectors, *BRIEFLY, "--db", folder / "runs.duckdb"
    )
    assert made.status == 0, made
    return folder


@pytest.fixture(autouse=True)
def _in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def figure(name, detector, where="params->>'smooth' = '1'"):
    sql = f"SELECT {name} FROM results WHERE detector = '{detector}' AND runtime = 'onnx' AND ({where})"
    return query("runs.duckdb", sql)[0][0]


def test_the_score_is_the_sum_of_the_members_on_one_scale():
    train, test = Part(drive(0)), drive(1, 300)
    terms = []
    for name in ("pca", "gdn"):
        scorer = fit_scorer(name, train, 0.25)[1]
        usual, high = np.nanquantile(scorer.batch(train.rows), [0.5, 0.95])
        terms.append(np.arcsinh((scorer.batch(test) - usual) / (high - usual)))
    scorer = fit_scorer("pca+gdn", train, 0.25)[1]
    np.testing.assert_allclose(scorer.batch(test), sum(terms), atol=1e-4)
    test[-1, 3] += 40
    assert suspects(scorer, test, 1)[0] == 3


def test_it_is_one_run_with_the_longest_delay_and_its_members_fits():
    assert figure("delay", ENSEMBLE) == figure("delay", "paano") > figure("delay", "observer")
    assert figure("params->>'paano.steps'", ENSEMBLE) == figure("params->>'steps'", "paano") == "2"
    members = figure("fit_s", "observer") + figure("fit_s", "paano")
    assert members < figure("fit_s", ENSEMBLE) < members + min(1, members)
    assert figure("model_bytes", ENSEMBLE) > figure("model_bytes", "observer") + figure(
        "model_bytes", "paano"
    )


def test_its_command_gives_the_same_scores_without_the_members_fits(tmp_path):
    shown = engine("show", figure("run_id", ENSEMBLE), "--scores", "--json").json
    assert engine(*shown["command"].split()[1:]).status == 0
    again = engine("show", shown["run_id"], "--scores", "--json", "--db=again.duckdb").json
    assert again["scores"] == equal_scores(shown["scores"])


def test_its_export_scores_a_drive_and_checks_itself():
    assert engine("export", figure("run_id", ENSEMBLE), "--out=model").status == 0
    assert np.isfinite(scores_in(engine("score", "model", "drive.csv").out)[-1])
    assert f'[detectors."{ENSEMBLE}"]' in engine("calibrate", "model").out


def test_it_can_be_quantised():
    assert engine("run", f"--detectors={ENSEMBLE}", "--runtimes=onnx-int8", *BRIEFLY).status == 0
    ((status, auc_pr),) = query(
        "runs.duckdb", "SELECT status, auc_pr FROM results WHERE runtime = 'onnx-int8'"
    )
    assert (status, auc_pr) == ("ok", pytest.approx(figure("auc_pr", ENSEMBLE), abs=0.05))


def test_smooth_alone_reaches_every_detector_and_needs_no_new_fit():
    assert engine("run", "--detectors=observer,paano,pca", *BRIEFLY, "--set=smooth=1,smooth=5").status == 0
    for name in ("observer", "paano", "pca"):
        plain, smoothed = (
            np.array(engine("show", run_id, "--scores", "--json").json["scores"][-100:])
            for run_id in (figure("run_id", name), figure("run_id", name, "params->>'smooth' = '5'"))
        )
        np.testing.assert_allclose(smoothed[4:], np.convolve(plain, np.ones(5) / 5, "valid"), rtol=1e-5)
    assert figure("fit_s", "paano", "params->>'smooth' = '5'") == figure("fit_s", "paano")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("pca+pca", "each once"),
        ("pca+", "Unknown detector"),
        ("pca+pyod:KNN", "no ONNX graph"),
        ("pca+hbso", "hbos"),
    ],
)
def test_what_cannot_be_combined_is_refused(name, words):
    engine("run", f"--detectors={name}").refused(words)


@pytest.mark.parametrize("metric", ["range-f1", "affiliation_f1"])
def test_the_range_metrics_can_rank(metric):
    answer, column = engine("select", f"--rank-by={metric}", "--json").json, metric.replace("-", "_")
    assert (
        answer["recommendation"]["quality"]
        == query("runs.duckdb", f"SELECT max({column}) FROM results")[0][0]
    )
