import numpy as np
import pytest

from engine.data.model import Part
from engine.detectors import registry
from engine.runtime.scorer import Scorer
from engine.runtime.suspects import suspects
from tests.engine.detectors.support import fit_scorer


def coupled(rows, seed):
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(rows)[:, None] / 9 + np.linspace(0, 1, 6))
    return np.float32((waves + rng.normal(0, 0.05, waves.shape)) * [1, 100, 0.1, 10, 1, 1000])


@pytest.mark.parametrize("name", registry.DEFAULTS)
def test_the_first_suspect_is_the_signal_that_went_wrong(name):
    brief = {param.name: 30 for param in registry.find(name).params if param.name == "steps"}
    _, scorer = fit_scorer(name, Part(coupled(1500, 0)), 0.25, overrides=brief)
    first = []
    for signal in range(6):
        rows = coupled(400, 1)
        rows[-8:, signal] += 8 * rows[:, signal].std() * np.linspace(1, 2, 8)
        first.append(suspects(scorer, rows, 1)[0])
    # A forest scores a value far out of range as it does one at the edge. Chance is 1.
    assert np.count_nonzero(np.equal(first, range(6))) >= (4 if name == "iforest" else 5), first


def test_among_hundreds_of_signals_only_a_few_are_put_back():
    rng, scored = np.random.default_rng(0), []
    rows = np.float32(rng.normal(size=(400, 700)) * rng.uniform(0.1, 100, 700))
    spread = rows.std(axis=0)

    def model(rows):
        scored.append(len(rows))
        return np.square(rows / spread).sum(axis=1)

    rows[-1, 555] = 9 * spread[555]
    assert suspects(Scorer(model, 700), rows, 1)[0] == 555
    assert sum(scored) < 400
