import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from torch.nn.functional import normalize

from engine.detectors.paano import coreset
from engine.detectors.paano.bank import Bank
from engine.detectors.paano.coreset import kmeans, running_coreset


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("spread", [1, 1e-3])
def test_a_patch_scores_its_mean_cosine_distance_to_the_nearest_entries(spread):
    """With a small spread the distances are near 1e-7, which 1 − cos in float32 would not resolve."""
    entries, queries = normalize(1 + spread * torch.randn(60, 16)).split([50, 10])
    bank = Bank(50, 16, neighbours=3, quantised=False)
    bank.fill(entries)
    expected = np.sort(cdist(queries.double(), entries.double(), "cosine"))[:, :3].mean(axis=1)
    np.testing.assert_allclose(bank(queries), expected, rtol=1e-4)


def test_kmeans_is_about_as_tight_as_scikit_learns():
    points = torch.randn(2000, 3)
    ours = np.sum(cdist(points, kmeans(points, torch.ones(2000), 200)).min(axis=1) ** 2)
    assert ours < 1.15 * KMeans(200, random_state=0).fit(points.numpy()).inertia_


def test_a_centre_is_the_weighted_mean():
    assert kmeans(torch.tensor([[0.0], [4.0]]), torch.tensor([3.0, 1.0]), 1).item() == 1


@pytest.mark.parametrize(("rows", "size"), [(30, 30), (200, 50), (700, 70), (3000, 100)])
def test_the_bank_is_a_share_of_real_embeddings_within_its_bounds(rows, size):
    points = torch.randn(rows, 4)
    entries = running_coreset(points.split(400), 0.1, least=50, most=100)
    assert len(entries) == size
    assert cdist(entries, points).min(axis=1).max() == 0


def test_the_running_coreset_stays_bounded_and_remembers_rare_early_behaviour(monkeypatch):
    sizes = []
    monkeypatch.setattr(coreset, "kmeans", lambda *args: sizes.append(len(args[0])) or kmeans(*args))
    points = torch.randn(20_000, 4)
    points[:5] += 30
    entries = running_coreset(points.split(500), 0.1, least=1, most=100)
    assert len(sizes) == 40 and max(sizes) == 500 + 100
    assert cdist(points[:5], entries).min(axis=1).max() < 6


def test_a_patch_that_recurs_exactly_fills_all_of_its_neighbours():
    points = torch.randn(3000, 4)
    points[::5] = 7
    assert (running_coreset(points.split(1000), 0.1, 1, 300) == 7).all(dim=1).sum() >= 3
