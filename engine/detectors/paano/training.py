"""Trains the encoder on triplets, on spliced patches and, at first, on the pretext task."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.swa_utils import update_bn

from engine.detectors.neural.training import adam
from engine.detectors.paano.encoder import Encoder
from engine.detectors.paano.losses import PretextLoss, TripletLoss, splice_loss
from engine.detectors.paano.patches import Channels
from engine.detectors.spec import Params

PRETEXT_SHARE = 0.1
WEIGHT_DECAY = 1e-4
_NORM_BATCH, _NORM_BATCHES = 128, 8

Starts = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Batch:
    """The first rows of a step's patches. `earlier` precedes the leading anchors; the others have none."""

    anchors: Starts
    positives: Starts
    earlier: Starts


class Batches:
    """Draws anchors, each with a positive and a predecessor from its own segment."""

    def __init__(self, starts: Starts, patch: int, radius: int, rng: np.random.Generator) -> None:
        self.starts, self.patch, self.radius, self.rng = starts, patch, radius, rng
        # A window has two rows or more, so the starts of two segments are never consecutive.
        breaks = np.flatnonzero(np.diff(starts) > 1)
        self.firsts, self.lasts = starts[np.append(0, breaks + 1)], starts[np.append(breaks, -1)]

    def draw(self, size: int) -> Batch:
        anchors = self.rng.choice(self.starts, size)
        segment = np.searchsorted(self.lasts, anchors)
        first, last = self.firsts[segment], self.lasts[segment]
        low, high = np.maximum(anchors - self.radius, first), np.minimum(anchors + self.radius, last)
        # Any start in reach but the anchor's own, unless the segment holds no other.
        positives = self.rng.integers(low, np.maximum(high, low + 1))
        positives = np.minimum(positives + (positives >= anchors), high)
        preceded = anchors - self.patch >= first
        order = np.argsort(~preceded, kind="stable")
        return Batch(anchors[order], positives[order], anchors[preceded] - self.patch)


def pretext_weight(step: int, steps: int) -> float:
    return max(0.0, 1 - step / (PRETEXT_SHARE * steps))


def train_encoder(
    encoder: Encoder,
    channels: Channels,
    cut: Callable[[Starts], Tensor],
    batches: Batches,
    params: Params,
    device: str,
) -> None:
    """`cut` gives the patches that begin at some rows. The encoder is left in eval mode.

    Its batch norms end with the statistics of healthy patches under the final weights, however few the steps.
    """
    triplet = TripletLoss(encoder.width, params["projection"], params["margin"]).to(device)
    pretext = PretextLoss(encoder.width).to(device)
    weights = [*encoder.parameters(), *triplet.parameters(), *pretext.parameters()]
    optimiser = adam(weights, params["rate"], WEIGHT_DECAY)
    steps = params["steps"]
    encoder.train()
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = params["rate"] * (1 + math.cos(math.pi * step / steps)) / 2
        batch, weight = batches.draw(params["batch"]), pretext_weight(step, steps)
        groups = [batch.anchors, batch.positives, batch.earlier if weight else batch.earlier[:0]]
        patches = [cut(group) for group in groups]
        patches.append(channels.spliced(patches[0]) if params["splices"] else patches[0][:, :0])
        embeddings = encoder(channels.normalise(torch.cat(patches, dim=1)))
        anchors, positives, earlier, spliced = torch.split(embeddings, [each.shape[1] for each in patches])
        loss = triplet(anchors, positives)
        if len(spliced):
            loss = loss + params["splices"] * splice_loss(*map(encoder.shrunk, (anchors, positives, spliced)))
        if len(earlier):
            loss = loss + weight * pretext(anchors[: len(earlier)], earlier, anchors)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    update_bn(
        (channels.normalise(cut(batches.draw(_NORM_BATCH).anchors)) for _ in range(_NORM_BATCHES)), encoder
    )
    encoder.eval()
