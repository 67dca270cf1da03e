"""OmniAnomaly: Su, Zhao, Niu, Liu, Sun and Pei, KDD 2019. Sequences are `[window, n, features]`."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from engine.data.model import Part
from engine.detectors.model import Model, Weights
from engine.detectors.neural.network import (
    NetworkWithBlame,
    Range,
    package,
    signals_of,
    window_index,
    with_weights,
)
from engine.detectors.neural.training import Sampler, ScheduledAdam, fitting
from engine.detectors.spec import Params

_LEAST_LATENT_SPREAD = 1e-4


def connect(inputs: Tensor, transition: Tensor, window: int) -> Tensor:
    """z[t] = inputs[t] + z[t - 1] @ transition, in log2(window) passes that each double the reach."""
    reach = 1
    while reach < window:
        inputs = torch.cat([inputs[:reach], inputs[reach:] + inputs[:-reach] @ transition])
        transition = transition @ transition
        reach *= 2
    return inputs


class Stable(nn.Module):
    """Holds a transition matrix to a norm of at most 1, so that no power of it can overflow."""

    def forward(self, matrix: Tensor) -> Tensor:
        return matrix / matrix.abs().sum(1, keepdim=True).clamp(min=1)


class PlanarFlow(nn.Module):
    """z + u tanh(w z + b), with u constrained to keep it invertible (Rezende and Mohamed 2015)."""

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.w = nn.Parameter(torch.randn(latent, 1) / latent**0.5)
        self.u = nn.Parameter(torch.zeros(1, latent))
        self.b = nn.Parameter(torch.zeros(1))

    def bend(self, z: Tensor) -> Tensor:
        return torch.tanh(torch.addmm(self.b, z, self.w))

    def direction(self) -> Tensor:
        product = self.u @ self.w
        shortfall = functional.softplus(product) - 1 - product
        return self.u + shortfall * self.w.T / (self.w.square().sum() + 1e-8)

    def forward(self, z: Tensor) -> Tensor:
        return torch.addmm(z, self.bend(z), self.direction())

    def log_determinant(self, z: Tensor) -> Tensor:
        slope = 1 - self.bend(z).square()
        return torch.log(1 + slope * (self.direction() @ self.w) + 1e-6)


class OmniAnomaly(NetworkWithBlame):
    def __init__(self, signals: int, params: Params) -> None:
        super().__init__(signals, params["window"])
        hidden, latent = params["hidden"], params["latent"]
        self.least_spread: float = params["least_spread"]
        self.range = Range(signals)
        self.encoder = nn.GRU(signals, hidden)
        self.encoder_dense = nn.Linear(hidden, hidden)
        self.latent_mean, self.latent_spread = nn.Linear(hidden, latent), nn.Linear(hidden, latent)
        self.transition = nn.Parameter(torch.zeros(latent, latent))
        self.flows = nn.Sequential(*(PlanarFlow(latent) for _ in range(params["flows"])))
        self.prior_transition = nn.Parameter(torch.eye(latent))
        self.decoder = nn.GRU(latent, hidden)
        self.decoder_dense = nn.Linear(hidden, hidden)
        self.mean, self.spread = nn.Linear(hidden, signals), nn.Linear(hidden, signals)

    def encode(self, sequence: Tensor) -> Tensor:
        """Features `[window * n, hidden]`: dense layers run fastest on one flat matrix."""
        return functional.relu(self.encoder_dense(self.encoder(sequence)[0].flatten(0, 1)))

    def in_time(self, flat: Tensor, length: int) -> Tensor:
        return flat.view(length, -1, self.latent_mean.out_features)

    def latents(self, inputs: Tensor, length: int) -> Tensor:
        return connect(self.in_time(inputs, length), self.transition, length).flatten(0, 1)

    def surprise(self, state: Tensor, target: Tensor) -> Tensor:
        """Per signal, -log p(target | the decoder's state), less its lowest possible value."""
        features = functional.relu(self.decoder_dense(state))
        spread = functional.softplus(self.spread(features)) + self.least_spread
        error: Tensor = (target - self.mean(features)) / spread
        return error * error / 2 + torch.log(spread / self.least_spread)

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        standardised = self.scaler(rows)
        features = self.encode(self.range.clip(standardised)[window_index(rows, self.window).T])
        z = self.in_time(self.flows(self.latents(self.latent_mean(features), self.window)), self.window)
        terms = self.surprise(self.decoder(z)[1][0], standardised[self.window - 1 :])
        return terms.sum(-1), terms

    def loss(self, sequence: Tensor) -> Tensor:
        """The negative evidence lower bound per row, from one sample, up to a constant."""
        features = self.encode(sequence)
        spread = functional.softplus(self.latent_spread(features)) + _LEAST_LATENT_SPREAD
        noise = torch.randn_like(spread)
        z = self.latents(self.latent_mean(features) + spread * noise, len(sequence))
        log_posterior = -(noise.square() / 2 + spread.log()).sum(-1)
        for flow in cast(Iterable[PlanarFlow], self.flows):
            log_posterior = log_posterior - flow.log_determinant(z)[..., 0]
            z = flow(z)
        z = self.in_time(z, len(sequence))
        innovation = torch.cat([z[:1], z[1:] - z[:-1] @ self.prior_transition])
        log_prior = -innovation.square().sum(-1) / 2
        surprise = self.surprise(self.decoder(z)[0], sequence).sum(-1)
        return surprise.mean() + log_posterior.mean() - log_prior.mean()


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    with fitting(seed):
        network = OmniAnomaly(train.rows.shape[1], params)
        parametrize.register_parametrization(network, "transition", Stable())
        sampler = Sampler(network, train, seed, device)
        network.range.fit(sampler.rows)
        optimiser = ScheduledAdam(network.parameters(), params["rate"], params["steps"])
        length = min(params["piece"], network.window)
        for _ in range(params["steps"]):
            pieces = sampler.draw(params["batch"])[:, network.window % length :].reshape(
                -1, length, network.signals
            )
            optimiser.step(network.loss(pieces.transpose(0, 1)))
        parametrize.remove_parametrizations(network, "transition")
    return package(network, chunk=64)


def restore(weights: Weights, params: Params) -> nn.Module:
    return with_weights(OmniAnomaly(signals_of(weights), params), weights)
