"""Every built-in detector passes the suite that plug-ins get, and the suite can fail."""

import importlib

import pytest

from engine.detectors.registry import BUILT_IN
from engine.testing import check_detector
from tests.commands import PLUGIN


@pytest.fixture
def own(monkeypatch):
    monkeypatch.syspath_prepend(PLUGIN)
    return importlib.import_module("own_detectors")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_detector_conforms(name):
    assert check_detector(name) is None


@pytest.mark.parametrize("name", ["observer+paano", "gdn+iforest+observer", "pca+lof"])
def test_an_ensemble_conforms(name):
    assert check_detector(name, scales=[0.5], signals=[2, 7]) is None


def test_a_detector_with_state_conforms(own):
    assert check_detector(own.tracker) is None


@pytest.mark.parametrize(
    ("name", "params", "broken", "kept"),
    [
        ("centres_its_batch", {}, ["ignores rows beyond the delay", "streaming equals batch"], "same seed"),
        ("forgets_its_state", {}, ["streaming equals batch", "chunk size"], "beyond the delay"),
        ("tracker", {"settle": 2}, ["forgotten within the settling rows"], "streaming equals batch"),
    ],
)
def test_each_broken_rule_is_named(own, name, params, broken, kept):
    with pytest.raises(AssertionError) as caught:
        check_detector(getattr(own, name), params, scales=[1], signals=[3])
    assert [rule for rule in broken if rule not in str(caught.value)] == []
    assert kept not in str(caught.value)
