"""Chooses the training embeddings that make up the bank."""

from collections.abc import Iterable

import torch
from torch import Tensor

ITERATIONS = 6
SEEDING_ROUNDS = 8
_BLOCK = 256  # Points per distance matrix, which then stays in the cache.


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    """The index of each point's nearest centre."""
    lengths = centres.square().sum(dim=1)
    blocks = (torch.addmm(lengths, block, centres.T, alpha=-2) for block in torch.split(points, _BLOCK))
    # NumPy's argmin is vectorised, and many times faster than torch's.
    return torch.cat([torch.from_numpy(block.numpy().argmin(axis=1)) for block in blocks])


def kmeans(points: Tensor, weights: Tensor, count: int) -> Tensor:
    """`count` centres for more than that many weighted points. A centre that loses its points stays put."""
    centres = points[_seeds(points, weights, count)]
    for _ in range(ITERATIONS):
        owner = nearest(points, centres)
        sums = torch.zeros_like(centres).index_add_(0, owner, points * weights[:, None])
        mass = torch.bincount(owner, weights, count)[:, None]
        centres = torch.where(mass > 0, sums / mass, centres)
    return centres


def _seeds(points: Tensor, weights: Tensor, count: int) -> Tensor:
    """k-means++ with many seeds a round (Bahmani et al. 2012), so that rare behaviour gets seeds too.

    The first round is uniform. A patch that recurs exactly, such as a flat one, then gets several
    entries, as it must for all of its nearest neighbours to be near.
    """
    chosen = torch.zeros(len(points), dtype=torch.bool)
    odds, gaps = torch.ones(len(points)), torch.full((len(points),), torch.inf)
    for share in torch.arange(count).tensor_split(min(SEEDING_ROUNDS, count)):
        race = (odds + 1e-20) / torch.empty_like(odds).exponential_()
        fresh = race.masked_fill(chosen, -1).topk(len(share)).indices
        chosen[fresh] = True
        seeds = points[fresh]
        gaps = torch.minimum(gaps, (points - seeds[nearest(points, seeds)]).square().sum(dim=1))
        odds = weights * gaps
    return chosen.nonzero()[:, 0]


def running_coreset(pieces: Iterable[Tensor], share: float, least: int, most: int) -> Tensor:
    """A `share` of all the embeddings, within the bounds: those nearest the centres of k-means.

    Each piece is clustered together with the entries so far, weighted by the patches that they stand
    for. So only one piece is ever in memory, and time is linear in their number.
    """
    entries, weights, seen = torch.empty(0), torch.empty(0), 0
    for piece in pieces:
        seen += len(piece)
        count = min(max(round(share * seen), least), most)
        entries, weights = torch.cat([entries, piece]), torch.cat([weights, torch.ones(len(piece))])
        if count < len(entries):
            # Embeddings crowd around one direction, and distances by matrix product lose digits there.
            points = entries - entries.mean(dim=0)
            kept = nearest(kmeans(points, weights, count), points)
            entries, weights = entries[kept], torch.bincount(nearest(points, points[kept]), weights, count)
    return entries
