"""The memory bank: how it is stored, plain or product-quantised, and how a patch is scored against it."""

import torch
from torch import Tensor, nn

from engine.detectors.paano.coreset import kmeans, nearest

CODEWORDS = 256
SUBVECTOR = 2


class PlainEntries(nn.Module):
    """Gives the entries `[size, width]` and their squared lengths."""

    vectors: Tensor
    squares: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(size, width))
        self.register_buffer("squares", torch.zeros(size))

    def fill(self, vectors: Tensor) -> None:
        self.vectors, self.squares = vectors, vectors.square().sum(dim=1)

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.vectors, self.squares


class QuantisedEntries(nn.Module):
    """The same from one byte for each pair of numbers, which picks a half-precision codeword."""

    codebook: Tensor
    codes: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.width = width
        pairs, words = -(-width // SUBVECTOR), min(CODEWORDS, size)
        self.register_buffer("codebook", torch.zeros(words, pairs, SUBVECTOR, dtype=torch.float16))
        self.register_buffer("codes", torch.zeros(size, pairs, 1, dtype=torch.uint8))

    def fill(self, vectors: Tensor) -> None:
        size = len(vectors)
        padded = nn.functional.pad(vectors, (0, -self.width % SUBVECTOR))
        for pair, points in enumerate(torch.split(padded, SUBVECTOR, dim=1)):
            words = kmeans(points, torch.ones(size), CODEWORDS) if size > CODEWORDS else points
            self.codebook[:, pair] = words
            self.codes[:, pair, 0] = nearest(points, self.codebook[:, pair].float())

    def forward(self) -> tuple[Tensor, Tensor]:
        # The exporter leaves this lookup in the graph, and ONNX Runtime does it once, on loading.
        picks = self.codes.repeat(1, 1, SUBVECTOR).long()
        vectors = self.codebook.gather(0, picks).float().flatten(1)[:, : self.width]
        return vectors, (vectors * vectors).sum(dim=1)


class Bank(nn.Module):
    """Embeddings `[n, width]` to half their mean squared distance from the nearest entries.

    Between unit vectors that is the cosine distance. Measured from the entries' own centre, it keeps the
    digits that 1 − cos would lose, as all embeddings point much the same way.
    """

    centre: Tensor

    def __init__(self, size: int, width: int, neighbours: int, quantised: bool) -> None:
        super().__init__()
        self.neighbours = min(neighbours, size)
        self.entries = QuantisedEntries(size, width) if quantised else PlainEntries(size, width)
        self.register_buffer("centre", torch.zeros(width))

    def fill(self, embeddings: Tensor) -> None:
        self.centre = embeddings.mean(dim=0)
        self.entries.fill(embeddings - self.centre)

    def forward(self, embeddings: Tensor) -> Tensor:
        queries = embeddings - self.centre
        vectors, squares = self.entries()
        closeness = nn.functional.linear(queries, vectors, -0.5 * squares)
        best = closeness.topk(self.neighbours).values.mean(dim=1)
        return torch.relu(0.5 * (queries * queries).sum(dim=1) - best)
