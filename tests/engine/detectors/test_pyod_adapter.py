import sys

import numpy as np
import pytest
from pyod.models.knn import KNN
from sklearn.preprocessing import StandardScaler

from engine.data.model import Part
from engine.detectors import pyod_adapter
from engine.detectors.model import Skip
from engine.detectors.pyod_adapter import check, fit_live, verify, warm_up
from engine.runtime.scorer import Scorer
from store.errors import UserError
from tests.engine.detectors.support import assert_equal_scores, stream

ROWS = (np.random.default_rng(0).normal(size=(340, 3)) * [1, 100, 0.01] + 5).astype(np.float32)
TRAIN, TEST = Part(ROWS[:300]), ROWS[300:]


def test_scores_are_the_librarys_own_on_standardised_rows_with_the_users_parameters():
    scaler = StandardScaler().fit(TRAIN.rows.astype(float))
    library = KNN(n_neighbors=9, method="mean").fit(scaler.transform(TRAIN.rows.astype(float)))
    scorer = Scorer(fit_live("KNN", TRAIN, {"n_neighbors": 9, "method": "mean", "smooth": 4}, 0), signals=3)
    expected = library.decision_function(scaler.transform(TEST.astype(float)))
    assert_equal_scores(scorer.batch(TEST), expected)
    assert_equal_scores(stream(scorer, TEST), expected)


@pytest.mark.parametrize(
    ("name", "params"), [("IForest", {"n_estimators": 5}), ("LODA", {"n_random_cuts": 5})]
)
def test_the_seed_decides_the_scores(name, params):
    first, again, other = (fit_live(name, TRAIN, params, seed)(TEST) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("hbos", {}, "no detector 'hbos'.*Did you mean HBOS"),
        ("BaseDetector", {}, "no detector"),
        ("os.path", {}, "no detector"),
        ("DOMINANT", {}, "for rows of numbers"),
        ("KNN", {"n_neighbours": 3}, "no parameter 'n_neighbours'.*Did you mean n_neighbors"),
        ("HBOS", {"alpha": 7}, "rejects its parameters.*alpha"),
        ("LSCP", {}, "detector_list"),
        ("DevNet", {}, "labelled training rows"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(name, params, message):
    with pytest.raises(UserError, match=message):
        check(name, params)


def test_a_missing_dependency_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "pyod.models.xgbod", raising=False)
    monkeypatch.setitem(sys.modules, "xgboost", None)
    monkeypatch.setitem(sys.modules, "xgboost.sklearn", None)
    with pytest.raises(UserError, match=r"not installed.*xgboost"):
        check("XGBOD", {})


@pytest.mark.parametrize("name", ["KNN", "LOF", "PCA", "GMM", "OCSVM"])
def test_detectors_that_score_each_row_by_itself_are_accepted(name):
    check(name, {"smooth": 3})
    duplicated = Part(np.repeat(TRAIN.rows[:40], 8, axis=0))
    for train in (TRAIN, duplicated):
        assert verify(fit_live(name, train, {}, 0), train) is None


@pytest.mark.parametrize("name", ["COPOD", "ECOD"])
def test_detectors_that_refit_on_the_batch_are_skipped_even_after_long_training(name):
    train = Part(np.random.default_rng(0).normal(size=(50_000, 2)).astype(np.float32))
    with pytest.raises(Skip, match="depends on its batch"):
        verify(fit_live(name, train, {}, 0), train)


def test_a_detector_that_remembers_earlier_calls_is_skipped():
    seen = []

    def scores(rows):
        seen.append(len(rows))
        return rows[:, 0] + sum(seen)

    with pytest.raises(Skip, match="depends on earlier calls"):
        verify(scores, TRAIN)


def test_a_detector_that_cannot_score_one_row_is_skipped():
    with pytest.raises(Skip, match="cannot score 1 row at a time"):
        verify(fit_live("COF", TRAIN, {"n_neighbors": 3}, 0), TRAIN)


def test_warming_up_fits_once_and_tolerates_parameters_that_need_more_rows(monkeypatch):
    fits = []
    monkeypatch.setattr(
        pyod_adapter, "fit_live", lambda *args, **named: fits.append(args) or fit_live(*args, **named)
    )
    warm_up("KNN", {"n_neighbors": 5_000})
    assert len(fits) == 1
