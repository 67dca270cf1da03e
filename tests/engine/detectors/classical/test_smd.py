import numpy as np
import pytest

from engine.data.load import load
from engine.data.source import Source
from engine.measure.metrics import quality
from tests.engine.detectors.support import fit_scorer, score_part

# Mean AUC-PR of plain NumPy and scikit-learn versions, over these entities of the Server Machine Dataset.
# That of zscore is smoothed.
EXPECTED = {"zscore": 0.603, "hbos": 0.377, "copod": 0.343, "lof": 0.372, "iforest": 0.357, "pca": 0.532}
MACHINES = ("1-2", "1-5", "1-7", "2-1", "2-2", "2-3", "2-7", "2-8", "3-4", "3-10")


@pytest.fixture(scope="module")
def entities(real_data):
    by_name = {entity.name: entity for entity in load(Source(str(real_data / "smd"))).entities}
    return [by_name[f"machine-{machine}"] for machine in MACHINES]


@pytest.mark.parametrize("name", EXPECTED)
def test_quality_on_smd_is_that_of_a_plain_version(name, entities):
    areas = []
    for entity in entities:
        _, scorer = fit_scorer(name, entity.train, overrides={"smooth": 10} if name == "zscore" else {})
        areas.append(quality(score_part(scorer, entity.test), entity.events).auc_pr)
    assert np.mean(areas) == pytest.approx(EXPECTED[name], abs=0.03)
