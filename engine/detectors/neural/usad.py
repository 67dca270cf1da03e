"""USAD: Audibert, Michiardi, Guyard, Marti and Zuluaga, KDD 2020."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from engine.data.model import Part
from engine.detectors.model import Model, Weights
from engine.detectors.neural.network import (
    NetworkWithBlame,
    Range,
    distance,
    package,
    root_mean,
    signals_of,
    squared_errors,
    windows,
    with_weights,
)
from engine.detectors.neural.training import Sampler, ScheduledAdam, epoch_numbers, fitting
from engine.detectors.spec import Params


def _dense(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Usad(NetworkWithBlame):
    """Works on flat windows `[n, window * signals]`."""

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__(signals, params["window"])
        self.alpha: float = params["alpha"]
        sizes = (self.window * signals, params["hidden"], (params["hidden"] + 1) // 2, params["latent"])
        self.range = Range(sizes[0])
        self.encoder = _dense(*sizes).append(nn.ReLU())
        self.first = _dense(*reversed(sizes))
        self.second = _dense(*reversed(sizes))

    def decode(self, decoder: nn.Module, code: Tensor) -> Tensor:
        return self.range.squash(decoder(code))

    def twice(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """AE1(W) and AE2(AE1(W))."""
        once = self.decode(self.first, code)
        return once, self.decode(self.second, self.encoder(once))

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        flat = windows(self.scaler(rows), self.window).flatten(1)
        once, twice = self.twice(self.encoder(flat))
        squares = squared_errors(flat, once)
        scores = self.alpha * root_mean(squares) + (1 - self.alpha) * distance(flat, twice)
        return scores, squares.view(-1, self.window, self.signals).sum(1)

    def first_loss(self, flat: Tensor, epoch: int) -> Tensor:
        """AE1 reconstructs the window, and tries to pass its reconstruction through AE2 unnoticed."""
        once, twice = self.twice(self.encoder(flat))
        return (distance(flat, once) / epoch + (1 - 1 / epoch) * distance(flat, twice)).mean()

    def second_loss(self, flat: Tensor, epoch: int) -> Tensor:
        """AE2 reconstructs real windows, and tries to spoil those that come from AE1."""
        code = self.encoder(flat)
        # If the encoder helped to spoil them, its two optimisers would pull it apart, and AE1 with it.
        with torch.no_grad():
            second_code = self.encoder(self.decode(self.first, code))
        direct, twice = self.decode(self.second, code), self.decode(self.second, second_code)
        return (distance(flat, direct) / epoch - (1 - 1 / epoch) * distance(flat, twice)).mean()


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    with fitting(seed):
        network = Usad(train.rows.shape[1], params)
        sampler = Sampler(network, train, seed, device)
        network.range.fit(torch.stack(sampler.rows.aminmax(dim=0)).repeat(1, network.window))
        for decoder in (network.first, network.second):
            network.range.centre(decoder[-1])
        first, second = (
            ScheduledAdam(
                [*network.encoder.parameters(), *decoder.parameters()], params["rate"], params["steps"]
            )
            for decoder in (network.first, network.second)
        )
        for epoch in epoch_numbers(params["steps"], params["epochs"]):
            flat = sampler.draw(params["batch"]).flatten(1)
            first.step(network.first_loss(flat, epoch))
            second.step(network.second_loss(flat, epoch))
    return package(network, chunk=128)


def restore(weights: Weights, params: Params) -> nn.Module:
    return with_weights(Usad(signals_of(weights), params), weights)
