import numpy as np
import pytest

from engine.data.model import Part
from engine.evaluation.scoring import PartScorer
from engine.runtime.scorer import Scorer


@pytest.mark.parametrize(("window", "most_calls"), [(1, 0.5), (3, 1)])
def test_held_rows_are_scored_once_and_change_no_score(window, most_calls):
    rng, windows = np.random.default_rng(0), []
    rows = np.repeat(np.float32(rng.normal(size=(500, 2))), rng.integers(1, 6, 500), axis=0)

    def model(own):
        windows.append(len(own) - window + 1)
        return np.convolve(own @ [1, 2], np.arange(1, window + 1), "valid")

    scorer, part = Scorer(model, 2, window, smooth=4, chunk=16), Part(rows, (0, 700))
    found = PartScorer(scorer, threads=2).score(part).scores
    assert sum(windows) <= most_calls * len(rows)
    np.testing.assert_allclose(found, np.concatenate([scorer.batch(each) for each in part.segments]))
