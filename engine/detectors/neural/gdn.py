"""GDN: Deng and Hooi, AAAI 2021. A window here is the history and the row that is forecast from it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.data.model import Part
from engine.detectors.model import Model, Weights
from engine.detectors.neural.network import (
    NetworkWithBlame,
    Range,
    package,
    signals_of,
    windows,
    with_weights,
)
from engine.detectors.neural.training import Sampler, ScheduledAdam, fitting
from engine.detectors.spec import Params

_CHUNK = 64
_HELD_OUT_EVERY = 10  # One block of forecast rows in this many sets the errors' scale and is not trained on.
_BLOCKS = 100
_MOST_HELD_OUT = 2048
_LEAST_IQR = 0.1  # In z-scores. A constant signal's errors have no spread to divide by.


class Gdn(NetworkWithBlame):
    neighbours: Tensor
    median: Tensor
    iqr: Tensor

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__(signals, params["window"] + 1)
        size = params["embedding"]
        self.range = Range(signals)
        self.embeddings = nn.Parameter((2 * torch.rand(signals, size) - 1) / size**0.5)
        self.features = nn.Linear(params["window"], size)
        # The paper's vector a, cut into the parts that meet embeddings and features, at an edge's two ends.
        self.embedding_attention = nn.Parameter(torch.zeros(size, 2))
        self.feature_attention = nn.Parameter(torch.zeros(size, 2))
        self.norm = nn.BatchNorm1d(size)
        self.out = nn.Sequential(nn.BatchNorm1d(size), nn.ReLU(), nn.Linear(size, 1))
        self.register_buffer("neighbours", torch.zeros(signals, params["top_k"] + 1, dtype=torch.int64))
        self.register_buffer("median", torch.zeros(signals))
        self.register_buffer("iqr", torch.ones(signals))

    def link(self) -> None:
        """Gives each signal itself and the k others whose embeddings point most nearly its way."""
        unit = functional.normalize(self.embeddings.detach())
        similarity = (unit @ unit.T).fill_diagonal_(2)
        self.neighbours = similarity.topk(self.neighbours.shape[1]).indices

    def forecast(self, history: Tensor) -> Tensor:
        """`[n, window, signals]` to `[n, signals]`.

        W is linear, so it is applied after the neighbours are mixed, and folded into the attention vector.
        """
        history = history.transpose(1, 2).contiguous()
        ends = history @ (self.features.weight.T @ self.feature_attention)
        ends = ends + self.embeddings @ self.embedding_attention
        # Unlike indexing, a look-up sums its gradient in the same order on any number of threads.
        logits = ends[..., :1] + functional.embedding(self.neighbours, ends[..., 1].T).permute(2, 0, 1)
        attention = functional.leaky_relu(logits, 0.2).softmax(-1)
        mixed = attention[:, :, None] @ history[:, self.neighbours]
        nodes = functional.relu(self.norm(self.features(mixed.view(-1, self.features.in_features))))
        size = self.features.out_features
        gated = nodes.view(-1, self.signals, size) * self.embeddings
        forecast: Tensor = self.out(gated.view(-1, size)).view(-1, self.signals)
        return forecast

    def errors(self, batch: Tensor) -> Tensor:
        return batch[:, -1] - self.forecast(batch[:, :-1])

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        standardised = self.scaler(rows)
        forecast = self.forecast(windows(self.range.clip(standardised[:-1]), self.window - 1))
        errors = torch.abs(standardised[self.window - 1 :] - forecast)
        scaled = (errors - self.median) / self.iqr
        return scaled.amax(1), functional.relu(scaled)


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    with fitting(seed):
        network = Gdn(train.rows.shape[1], params)
        sampler = Sampler(network, train, seed, device, least=_HELD_OUT_EVERY)
        network.range.fit(sampler.rows)
        count = len(sampler.starts)
        held = np.arange(count) * min(_BLOCKS, count) // count % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
        held_out, sampler.starts = sampler.rng.permutation(sampler.starts[held]), sampler.starts[~held]
        optimiser = ScheduledAdam(network.parameters(), params["rate"], params["steps"])
        network.link()
        for _ in range(params["steps"]):
            optimiser.step(network.errors(sampler.draw(params["batch"])).square().mean())
            network.link()
        network.eval()
        with torch.no_grad():
            batches = (
                held_out[at : at + _CHUNK] for at in range(0, min(len(held_out), _MOST_HELD_OUT), _CHUNK)
            )
            errors = torch.cat([network.errors(sampler.at(starts)).abs() for starts in batches])
        low, network.median, high = errors.cpu().quantile(torch.tensor([0.25, 0.5, 0.75]), dim=0)
        network.iqr = high - low + _LEAST_IQR
    return package(network, _CHUNK)


def restore(weights: Weights, params: Params) -> nn.Module:
    return with_weights(Gdn(signals_of(weights), params), weights)
