"""PaAno's training terms, and the heads that only they use."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, softplus

PROJECTION_HIDDEN = 256
RANDOM_PARTNERS = 5
_SHARPNESS, _NEAR = 4, 1e-3


class TripletLoss(nn.Module):
    """Draws a patch to a slightly shifted copy, and away from the patch of the batch least like it."""

    def __init__(self, width: int, outputs: int, margin: float) -> None:
        super().__init__()
        self.margin = margin
        self.head = nn.Sequential(
            nn.Linear(width, PROJECTION_HIDDEN), nn.ReLU(), nn.Linear(PROJECTION_HIDDEN, outputs)
        )

    def forward(self, anchors: Tensor, positives: Tensor) -> Tensor:
        anchor, positive = normalize(self.head(anchors)), normalize(self.head(positives))
        negative = (anchor @ anchor.T).gather(1, farthest(anchors)[:, None])[:, 0]
        # With d = 1 − cos, d(a, p) − d(a, n) is cos(a, n) − cos(a, p).
        return torch.relu(negative - (anchor * positive).sum(dim=1) + self.margin).mean()


def farthest(embeddings: Tensor) -> Tensor:
    """For each embedding, the index of the other one at the largest cosine distance."""
    unit = normalize(embeddings.detach())
    # The search is for the least similarity, so the mask must be high: a low one would always win it.
    return (unit @ unit.T).fill_diagonal_(torch.inf).argmin(dim=1)


def splice_loss(anchors: Tensor, positives: Tensor, spliced: Tensor) -> Tensor:
    """Scoring in small: with the other anchors for a bank, a spliced patch should score above a healthy one.

    The triplet term is content with a few directions that tell unlike patches apart, and lets the rest fade.
    A fault may lie in any of them.
    """
    own = 1e6 * torch.eye(len(anchors), device=anchors.device)
    healthy, faulty = (
        ((torch.cdist(each, anchors) + own).amin(1) + _NEAR).log() for each in (positives, spliced)
    )
    return softplus(_SHARPNESS * (healthy - faulty)).mean()


class PretextLoss(nn.Module):
    """Asks of a pair of embeddings whether the second patch came just before the first."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Linear(2 * width, 1)

    def forward(self, anchors: Tensor, earlier: Tensor, batch: Tensor) -> Tensor:
        """`earlier` holds each anchor's true predecessor. The false ones are other patches of `batch`."""
        strangers = [batch.roll(shift, 0)[: len(anchors)] for shift in range(1, RANDOM_PARTNERS + 1)]
        true = self.head(torch.cat([anchors, earlier], dim=1))
        false = self.head(torch.cat([anchors.repeat(RANDOM_PARTNERS, 1), torch.cat(strangers)], dim=1))
        return binary_cross_entropy_with_logits(
            true, torch.ones_like(true)
        ) + binary_cross_entropy_with_logits(false, torch.zeros_like(false))
