import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch.nn import functional

from engine.data.model import Part
from engine.detectors.model import Skip
from engine.detectors.paano.detector import restore
from engine.detectors.scaler import MOVED_CONSTANT_Z
from engine.runtime.scorer import OnnxModel
from tests.engine.detectors.support import assert_equal_scores, fit_model, scaled_params

QUICK = {"steps": 3, "batch": 8}
OPTIONS = {"differences": True, "savgol": 7, "pq": True, "leak": 0.1, "kernel2": 4}


def noise(rows, signals=3, seed=0):
    return np.random.default_rng(seed).normal(50, 4, (rows, signals)).astype(np.float32)


def test_the_graph_computes_the_method_as_written():
    train, rows = noise(100), noise(70, seed=1)
    model = fit_model("paano", Part(train), overrides=QUICK)
    weights = {name.removeprefix("encoder.layers."): torch.tensor(w) for name, w in model.weights.items()}

    def embed(table):
        x = torch.tensor((table - train.mean(0)) / train.std(0)).unfold(0, 64, 1)
        x = functional.instance_norm(x, eps=1e-5) * (x.var(2, correction=0, keepdim=True) + 1e-5) ** 0.25
        for at in (0, 3, 6, 9):
            norm = [weights[f"{at + 1}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")]
            x = functional.conv1d(x, weights[f"{at}.weight"][:, : x.shape[1], 0], padding="same")
            x = functional.leaky_relu(functional.batch_norm(x, *norm), 0.1)
        pooled = x.mean(dim=2).double()
        return pooled / pooled.norm(dim=1, keepdim=True).sqrt()

    expected = np.sort(cdist(embed(rows), embed(train), "sqeuclidean"))[:, :3].mean(axis=1) / 2
    np.testing.assert_allclose(OnnxModel(model.export())(rows), expected, rtol=1e-3)
    assert (model.window, model.delay) == (64, 63)
    assert model.parameters == 3 * (3 * 32 + 32 * 64 + 2 * 64 * 64) + 2 * (32 + 3 * 64) + 37 * 64


def test_the_large_one_has_its_authors_size_and_windows():
    sizes = {
        signals: fit_model("paano-large", Part(noise(96, signals)), overrides=QUICK) for signals in (1, 2)
    }
    assert [model.window for model in sizes.values()] == [64, 96]
    assert round(sizes[1].parameters, -5) == 300_000


@pytest.mark.parametrize("options", [{}, OPTIONS], ids=["plain", "options"])
def test_flat_patches_score_alike_at_any_level_alone_and_in_a_batch(options):
    model = fit_model("paano", Part(noise(200)), 0.75, overrides=QUICK | options | {"power": 1.0})
    graph, window = OnnxModel(model.export()), model.window
    rows = np.repeat(np.float32([[50.1] * 3, [-12345.678] * 3]), window + 2, axis=0)
    scores = graph(rows)
    assert_equal_scores(scores, [graph(rows[at : at + window])[0] for at in range(len(scores))])
    assert_equal_scores(scores[-3:], scores[:3])


def test_weights_travel_through_an_npz_file_with_every_option_on(tmp_path):
    train, rows = Part(noise(400)), noise(80, seed=1)
    model = fit_model("paano", train, 0.75, overrides=QUICK | OPTIONS)
    np.savez(tmp_path / "weights.npz", **model.weights)
    module = restore(np.load(tmp_path / "weights.npz"), scaled_params("paano", train, 0.75, QUICK | OPTIONS))
    assert (model.window, model.delay) == (55 + 6 + 1, 54)
    assert_equal_scores(module(torch.from_numpy(rows)), OnnxModel(model.export())(rows))


@pytest.mark.parametrize("options", [{}, OPTIONS], ids=["plain", "options"])
def test_one_patch_is_enough_and_less_is_skipped(options):
    window = 71 if options else 64
    train = noise(window)
    graph = OnnxModel(fit_model("paano", Part(train), overrides=QUICK | options).export())
    assert graph(train)[0] < 1e-6 < graph(noise(window, seed=1))[0]
    with pytest.raises(Skip, match=f"0 unbroken windows of {window} rows"):
        fit_model("paano", Part(train[1:]), overrides=QUICK | options)


def test_nothing_is_learnt_from_the_jump_between_two_segments():
    first, second = np.full((150, 1), 0, np.float32), np.full((150, 1), 9, np.float32)
    overrides = QUICK | {"differences": True, "savgol": 5}
    weights = fit_model("paano", Part.join([first, second]), overrides=overrides).weights
    assert not weights["bank.entries.vectors"].round(5).any()
    assert weights["channels.step_scaler.limit"].tolist() == [MOVED_CONSTANT_Z], "its steps are constant"


def test_the_units_of_a_signal_do_not_matter():
    train, rows = noise(200), noise(70, seed=1)
    plain, scaled = (
        OnnxModel(fit_model("paano", Part(train * unit), overrides=QUICK).export())(rows * unit)
        for unit in (np.float32(1), np.float32([2**-20, 1, 2**20]))
    )
    assert_equal_scores(scaled, plain)
