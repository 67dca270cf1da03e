"""Which trials become finalists, on made-up results."""

import json

import numpy as np
import pytest

from engine.search.ranking import Ranking, merit
from store.records import Trial, TrialOutcome
from tests import handmade

ENTITY = handmade.entity("a")


def trial(number, value, cycles=None, detector="observer", **overrides):
    own = "s", "d", number, detector, json.dumps(overrides), 1.0, "onnx", TrialOutcome.OK
    return Trial(*own, value=value, auc_pr=value, cycles=cycles)


def widths(quality, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return [trial(h, quality(h) + noise * rng.normal(), 1000 * h, hidden=h) for h in range(2, 62)]


def test_the_choice_is_the_cheapest_as_good_as_the_best():
    choice, best = Ranking(widths(lambda h: 0.6 - 0.2 / h), ENTITY).finalists
    assert (choice.number, best.number) == (pytest.approx(22, abs=1), pytest.approx(61, abs=3))


def test_luck_is_taken_out_of_noisy_trials():
    def quality(hidden):
        return 0.6 - 0.4 / hidden

    trials = widths(quality, noise=0.02)
    ranking, truth = Ranking(trials, ENTITY), np.array([1.1 * quality(each.number) for each in trials])
    own, expected = (np.abs([*map(judge, trials)] - truth).mean() for judge in (merit, ranking.expected))
    assert expected < own / 2


def test_a_cheap_match_for_the_best_rung_is_a_finalist_too():
    trials = [
        trial(0, 0.5, 900),
        trial(1, 0.7, 800, hidden=9),
        trial(2, 0.5, 100, hidden=2),
        trial(3, 0.4, 9, hidden=1),
    ]
    assert [each.number for each in Ranking(trials, ENTITY).finalists] == [1, 2]


def test_without_cycles_another_detectors_best_stands_beside_the_choice():
    trials = [
        trial(0, 0.5, detector="pca"),
        trial(1, 0.698),
        trial(2, 0.7, hidden=9),
        trial(3, 0.4, detector="hbos"),
    ]
    assert [each.number for each in Ranking(trials, ENTITY).finalists] == [2, 0]


@pytest.mark.parametrize(("smoothed", "chosen"), [(0.51, 0), (0.55, 1)])
def test_smoothing_is_chosen_only_for_a_clear_gain(smoothed, chosen):
    trials = [trial(0, 0.5, hidden=9), trial(1, smoothed, hidden=9, smooth=4)]
    assert Ranking(trials, ENTITY).finalists[0].number == chosen
