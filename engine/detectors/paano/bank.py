"""The memory bank: how it is stored, plain or product-quantised, and how a patch is scored against it."""

import torch
from torch import Tensor, nn

from engine.detectors.paano.coreset import kmeans, nearest

CODEWORDS = 256
SUBVECTOR = 2


class Bank(nn.Module):
    """Unit embeddings `[n, width]` to their mean cosine distance from the nearest entries.

    Between unit vectors that is half the squared distance. Measured from the entries' own centre, it keeps
    the digits that 1 − cos would lose, as all embeddings point much the same way.
    """

    centre: Tensor
    offsets: Tensor

    def __init__(self, size: int, width: int, neighbours: int) -> None:
        super().__init__()
        self.size, self.width, self.neighbours = size, width, min(neighbours, size)
        self.register_buffer("centre", torch.zeros(width))
        self.allocate()

    def allocate(self) -> None:
        self.register_buffer("offsets", torch.zeros(self.size, self.width))

    def fill(self, entries: Tensor) -> None:
        self.centre.copy_(entries.mean(dim=0))
        self.store(entries - self.centre)

    def store(self, offsets: Tensor) -> None:
        self.offsets.copy_(offsets)

    def stored(self) -> Tensor:
        return self.offsets

    def forward(self, embeddings: Tensor) -> Tensor:
        queries, entries = embeddings - self.centre, self.stored()
        closeness = nn.functional.linear(queries, entries, -0.5 * (entries * entries).sum(dim=1))
        best = closeness.topk(self.neighbours, sorted=False).values.mean(dim=1)
        return torch.relu(0.5 * (queries * queries).sum(dim=1) - best)


class QuantisedBank(Bank):
    """Stores each pair of an entry's numbers as one byte, which picks a half-precision codeword."""

    codebook: Tensor
    codes: Tensor

    def allocate(self) -> None:
        pairs = -(-self.width // SUBVECTOR)
        words = min(CODEWORDS, self.size)
        self.register_buffer("codebook", torch.zeros(pairs, words, SUBVECTOR, dtype=torch.float16))
        self.register_buffer("codes", torch.zeros(self.size, pairs, dtype=torch.uint8))

    def store(self, offsets: Tensor) -> None:
        padded = nn.functional.pad(offsets, (0, -self.width % SUBVECTOR))
        for pair, points in enumerate(padded.split(SUBVECTOR, dim=1)):
            words = kmeans(points, torch.ones(self.size), CODEWORDS) if self.size > CODEWORDS else points
            self.codebook[pair] = words
            self.codes[:, pair] = nearest(points, self.codebook[pair].float())

    def stored(self) -> Tensor:
        pairs, words, _ = self.codebook.shape
        index = self.codes.long() + words * torch.arange(pairs, device=self.codes.device)
        return self.codebook.float().flatten(0, 1)[index].flatten(1)[:, : self.width]
